import numpy as np
import tensorflow as tf

from . import case, floats, raw

CASES = [
    raw("ToBool", np.float32(0)),
    raw("ToBool", np.int32(3)),
    raw("ToBool", np.zeros((2, 1), np.float32)),
    raw("ToBool", np.zeros((2, 0), np.float32), folds=False),
    case("PartitionedCall", tf.function(lambda x: x * 2), floats(2, 3)),
]

_ARRAY_VERBS = ["", "Write", "Scatter", "Split", "Read", "Gather", "Concat", "Size", "Close"]
_LIST_VERBS = [
    "Reserve", "FromTensor", "Scatter", "ScatterV2", "ScatterIntoExistingList", "Split", "SetItem", "PushBack",
    "Resize", "PopBack", "GetItem", "Gather", "Stack", "Concat", "ConcatV2", "Length", "ElementShape",
]  # fmt: skip

TESTED_ELSEWHERE = [
    # test_inline.py
    "StatefulPartitionedCall",
    # test_control_flow.py
    *(f"{prefix}{name}" for name in ("If", "Case", "While") for prefix in ("", "Stateless")),
    *(f"{name}Region" for name in ("If", "Case", "While")),
    *(f"Optional{name}" for name in ("FromValue", "None", "GetValue", "HasValue")),
    "FakeParam",
    # test_tensor_lists.py
    "EmptyTensorList",
    *(f"TensorList{verb}" for verb in _LIST_VERBS),
    *(f"TensorArray{verb}{version}" for verb in _ARRAY_VERBS for version in ("V2", "V3")),
]
