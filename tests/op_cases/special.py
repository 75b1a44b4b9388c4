from . import floats, raw

CASES = [raw(op, floats(5, 9, low=-5, high=5)) for op in ["Erf", "Erfc"]]
