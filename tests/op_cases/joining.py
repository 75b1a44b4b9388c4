import tensorflow as tf

from . import case, floats, integers, raw

CASES = [
    case("ConcatV2", lambda *parts: tf.concat(parts, -1), floats(2, 3), floats(2, 0), floats(2, 1)),
    case("ConcatV2", lambda *parts: tf.concat(parts, 0), integers(2, 3), integers(1, 3)),
    case("Concat", lambda *parts: tf.raw_ops.Concat(concat_dim=1, values=parts), floats(2, 3), floats(2, 1)),
    *[case("Pack", lambda x, y, axis=axis: tf.stack([x, y], axis), floats(2, 3), -floats(2, 3)) for axis in (0, -1)],
    case("Pack", lambda x: tf.stack([x], 1), floats(2, 3)),
    *[raw("Unpack", floats(3, 3, 1), num=num, axis=axis) for num, axis in ((3, 0), (3, -2), (1, 2))],
    *[raw("Split", floats(2, 6), axis=-1, num_split=count) for count in (1, 3)],
    raw("SplitV", floats(2, 6), size_splits=[1, -1, 2], axis=1, num_split=3),
    case(
        "ParallelConcat",
        tf.function(lambda x, y: tf.parallel_stack([x, y])),
        floats(3),
        floats(3, seed=1),
        unknown=None,
    ),
]
