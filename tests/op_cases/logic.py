from . import bools, floats, integers, raw

COMPARISONS = ["Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual"]

CASES = [
    *[raw(op, integers(4, 5, low=-1, high=1), integers(5, low=-1, high=1)) for op in COMPARISONS],
    *[raw(op, floats(4, 1), floats(5)) for op in COMPARISONS],
    *[raw(op, bools(4, 1), bools(5)) for op in ["LogicalAnd", "LogicalOr", "Equal"]],
    raw("LogicalNot", bools(7)),
    raw("SelectV2", bools(3), floats(3, 3), floats()),
    raw("Select", bools(3), floats(3, 3), floats(3, 3, seed=1)),
    raw("Select", bools(3, 2), integers(3, 2), integers(3, 2, seed=1)),
]
