from . import floats, raw

CASES = [
    *[raw(op, floats(4, 5, low=-5, high=5)) for op in ["Atan", "Tan", "Sinh", "Cosh", "Asinh"]],
    *[raw(op, floats(4, 5, low=-1, high=1)) for op in ["Asin", "Acos", "Atanh"]],
    raw("Acosh", floats(4, 5, low=1, high=9)),
    raw("Atan2", floats(4, 5), floats(4, 5, seed=1)),
    raw("Atan2", floats(4, 1), floats(2, 1, 5)),
    raw("Atan2", floats(), floats(5)),
]
