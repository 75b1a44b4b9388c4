import numpy as np
import tensorflow as tf

from . import case, floats, integers, raw

LENGTHS = np.int64([2, 0, 3, 1, 0])


def padded(**options):
    return lambda values, lengths: tf.RaggedTensor.from_row_lengths(values, lengths).to_tensor(**options)


def nested(values, inner, outer):
    return tf.RaggedTensor.from_nested_row_lengths(values, [outer, inner]).to_tensor(-1)


def by_ids(values, ids):
    return tf.RaggedTensor.from_value_rowids(values, ids, 5).to_tensor()


def masked(x):
    return tf.ragged.boolean_mask(x, x > 0).to_tensor()


def ranges(*bounds):
    return tf.raw_ops.RaggedRange(**dict(zip(("starts", "limits", "deltas"), bounds, strict=True)))


CASES = [
    case("RaggedTensorToTensor", padded(), floats(6), LENGTHS),
    case("RaggedTensorToTensor", padded(default_value=[7, 8], shape=[7, 2, 2]), floats(6, 2), LENGTHS, unknown=[0]),
    case("RaggedTensorToTensor", padded(shape=[3, None, None]), integers(6, 2), LENGTHS),
    case("RaggedTensorToTensor", nested, floats(6), LENGTHS, np.int64([3, 0, 2])),
    case("RaggedTensorToTensor", by_ids, floats(4), np.int64([1, 1, 1, 3])),
    case("RaggedTensorToTensor", masked, floats(3, 4)),
    case("RaggedTensorToTensor", masked, -np.ones((3, 4), np.float32)),
    case("RaggedRange", ranges, np.int32([2, 5, 8, 9]), np.int32([3, 5, 1, 14]), np.int32([1, 1, -3, 2])),
    case("RaggedRange", ranges, np.int64(0), LENGTHS, np.int64(1)),
    raw("CTCGreedyDecoder", floats(9, 3, 3), np.int32([9, 0, 6]), merge_repeated=True),
    raw("CTCGreedyDecoder", floats(9, 2, 3), np.int32([9, 6]), merge_repeated=False, blank_index=0),
    raw("CTCGreedyDecoder", np.zeros((4, 1, 3), np.float32), np.int32([4]), blank_index=0),
]
