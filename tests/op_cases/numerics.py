from . import floats, raw

CASES = [raw(op, floats(5, 9, low=-0.9, high=3), atol=0) for op in ["Log1p", "Expm1"]]
