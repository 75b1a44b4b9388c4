from . import floats, raw

CASES = [
    *[raw(op, floats(5, 9, low=-5, high=5)) for op in ["Erf", "Erfc", "Lgamma"]],
    raw("Digamma", floats(5, 9, low=-5, high=5), rtol=1e-4),
    raw("Erfinv", floats(5, 9, low=-1, high=1)),
    raw("Ndtri", floats(5, 9, low=0, high=1)),
]
