"""What records claim of LiteRT's kernels, and the rewrites around what they do not."""

import kernel_probe
import numpy as np
import pytest
import tensorflow as tf
from flows import check_calls
from oracle import assert_converts, check_function, convert_function, random
from tflc.converter.errors import ModelError
from tflc.converter.ir import tfl
from tflc.converter.targets import Target

PROBED = sorted({probe.name for probe in kernel_probe.PROBES})


def test_every_record_has_a_probe():
    with_kernels = {name for name, record in tfl.records.items() if record.kernel}
    assert sorted(with_kernels - {*PROBED, *kernel_probe.PROBED_ELSEWHERE}) == []


@pytest.mark.parametrize("name", PROBED)
def test_kernels_run_what_their_records_claim(name):
    assert kernel_probe.faults_of(name) == {}


def crossing(rank, odd):
    """Two of these broadcast along alternate pairs of axes. TensorFlow takes no more than five alternations."""
    return random(*[1 if axis // 2 % 2 == odd else 2 for axis in range(rank)])


X = random(2, 3, 1, 2, 2, 1, 2, 3, 2)
HIGH_RANKS = {
    "equal shapes": (lambda x: x * x + 1, X),
    "bias": (lambda x, y: x - y, X, random(3, 2)),
    "alternating broadcast": (lambda x, y: (x * y, x < y), crossing(9, 0), crossing(9, 1)),
    "select": (lambda x, y: tf.where(x > 0, y, 2.0), crossing(8, 0), crossing(8, 1)),  # TensorFlow stops at 8
    "transpose of blocks": (lambda x: tf.transpose(x, [6, 7, 8, 2, 3, 4, 5, 0, 1]), X),
    "reversed axes": (lambda x: tf.transpose(x), random(*[2] * 9)),
    "sum": (lambda x: tf.reduce_sum(x, [1, 2, -1], keepdims=True), X),
    "integer mean": (lambda x: tf.reduce_mean(x, [0, 2, 4, 6]), random(*[2] * 7, dtype=np.int32, low=-99, high=99)),
    "pad": (lambda x: tf.pad(x, [[1, 0], [0, 2], [1, 1], [0, 1], [1, 0], [0, 1]], constant_values=3), X[0, 0, 0]),
    "computed pad": (lambda x: tf.pad(x, [[0, tf.shape(x)[1]], *[[0, 0]] * 4, [1, 0]]), X[0, 0, 0]),
    "mirror pad": (lambda x: tf.pad(x, [[1, 0], [0, 0], [0, 1], [0, 0], [1, 1]], "SYMMETRIC"), X[0, 0, 0, 0]),
    "slice": (lambda x: tf.slice(x, [1, 0, 0, 0, 1, 0, 0], [1, 2, -1, -1, 1, 1, 1]), X[..., 0, 0]),
    "subscript": (lambda x: x[-1, ::-1, :, 1:, 0, :, :, ::2], X[..., 0]),
    "tile": (lambda x: tf.tile(x, [2, 1, 2, 1, 2, 2]), X[0, 0, 0]),
    "broadcast": (lambda x: tf.sin(tf.broadcast_to(x, [2] * 9)), crossing(8, 0)),
    "reverse": (lambda x: tf.reverse(x, [1, 2, 6]), X[0]),
    "concat": (lambda x: tf.concat([x, x * x], 3), X),
    "split": (lambda x: (tf.split(x, 3, 1), tf.split(x, [1, 2], -2)), X),
    "softmax": (lambda x: (tf.exp(x) / tf.reduce_sum(tf.exp(x), -1, True), tf.nn.log_softmax(x)), X),
    "squeeze": (lambda x: tf.squeeze(x, [2]), X),
    "dense": (lambda x: x @ random(2, 5), X),
    "matmul": (lambda x: tf.matmul(x, x, transpose_b=True), X),
    "broadcast matmul": (lambda x, y: x @ y, random(2, 1, 2, 1, 3, 4), random(3, 1, 2, 4, 2)),
}


def rank_4(target, record):
    """Tighter than any runtime. RESHAPE, and the ops that only help to build one, take any rank everywhere."""
    is_free = record in (tfl.reshape, tfl.shape, tfl.expand_dims) or record.kernel is None
    return record.kernel if is_free else record.kernel._replace(max_rank=4)


@pytest.mark.parametrize("unknown", [(), (0, 3), "all"])
@pytest.mark.parametrize("name", HIGH_RANKS)
def test_high_ranks(name, unknown):
    assert_converts(*HIGH_RANKS[name], unknown=unknown)


@pytest.mark.parametrize("unknown", [(), "all"])
@pytest.mark.parametrize("name", HIGH_RANKS)
def test_tighter_limits(name, unknown, monkeypatch):
    monkeypatch.setattr(Target, "kernel", rank_4)
    assert_converts(*HIGH_RANKS[name], unknown=unknown)


def test_an_unknown_size_may_broadcast():
    converted = convert_function(tf.add, X, X, unknown=(1, 7))
    check_function(converted, tf.add, X[:, :1], X[..., :1, :])


def test_merging_axes_adds_only_reshapes():
    assert assert_converts(lambda x, y: x - y, X, random(3, 2), unknown=[(0, 0)]).ops.keys() == {"RESHAPE", "SUB"}


def spanning(dtype, *shape, seed=0):
    return random(*shape, dtype=dtype, low=np.iinfo(dtype).min + 1, high=np.iinfo(dtype).max, seed=seed)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16, np.uint32, np.int32, np.int64])
def test_integers_wrap_around_as_in_tensorflow(dtype):
    def function(x, y):
        return (
            (x + y) // (y | 1), x * y > x, (x - y) % (y | 1), tf.square(x), tf.maximum(x, y), tf.reduce_sum(x, 0),
            tf.reduce_mean(x, 1), tf.argmax(x, 1), tf.argmin(y, 0), tf.cumsum(x), tf.unstack(x), tf.transpose(x),
            tf.gather(x, [1, 0]), tf.math.unsorted_segment_max(x, [2, 0, 2], 4),
            tf.math.unsorted_segment_min(x, [2, 0, 2], 4), tf.math.unsorted_segment_sum(x, [2, -1, 2], 4),
        )  # fmt: skip

    assert_converts(function, spanning(dtype, 3, 4), spanning(dtype, 3, 4, seed=1))


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_signed_arithmetic_without_kernels(dtype):
    def function(x, y):
        return tf.abs(x), tf.sign(x), tf.math.squared_difference(x, y), tf.matmul(x, y, transpose_a=True)

    assert_converts(function, spanning(dtype, 2, 3, 4), spanning(dtype, 3, 4), unknown="all")


def test_int64_division_keeps_every_bit():
    edges = [2**bits + offset for bits in range(1, 63) for offset in (-1, 0, 1)] + [2**63 - 1]
    numbers = np.concatenate([edges, spanning(np.int64, 126) >> np.arange(126) // 2 | 1])
    numbers = np.concatenate([numbers, -numbers])
    assert_converts(lambda x, y: (x // y, tf.truncatediv(x, y)), np.append(numbers, 0)[:, None], numbers)
    assert_converts(lambda x, y: (x // y, y // x), np.int64([-(2**63)]), numbers[numbers != -1])


def test_int64_sizes_divide_in_int32():
    converted = assert_converts(lambda x: tf.shape(x, tf.int64)[0] // 2, random(5), unknown="all")
    assert converted.ops["FLOOR_DIV"] == 1


@pytest.mark.parametrize("dtype", [np.int8, np.int64])
def test_integer_powers(dtype):
    bases, exponents = np.array([[0], [1], [-1], [2], [-3], [101]], dtype), np.array([0, 1, 2, 7, 39, 64, 127], dtype)
    assert_converts(lambda x, y: (x**y, x**exponents, x**5, x**0), bases, exponents, unknown="all")


def test_indices_of_any_width():
    def function(x, indices):
        return tf.gather(x, indices), tf.one_hot(tf.cast(indices, tf.uint8), 3), tf.argmax(x, output_type=tf.uint16)

    assert_converts(function, random(4, 2), np.int16([3, 0]))


def test_booleans_and_strings_move():
    def function(x):
        return tf.transpose(x), tf.split(x, 2), tf.unstack(x, axis=1), tf.gather(x, [2, 0], axis=1)

    assert_converts(function, random(2, 3, dtype=bool))
    assert_converts(function, np.array([[b"a", b"", b"ccc"], [b"d", b"ee", b"f"]]), unknown=[0])


def test_empty_tensors_reach_no_kernel():
    def function(x, nothing):
        return (
            tf.nn.softmax(nothing),
            tf.reduce_max(nothing, 1),
            x + nothing @ tf.transpose(nothing),
            tf.unstack(nothing),
        )

    assert_converts(function, random(2, 2), random(2, 0))


def test_a_selection_may_come_out_empty():
    def function(boxes):
        left, right = tf.unstack(tf.boolean_mask(boxes, boxes[:, 0] > 9), axis=1)
        return tf.reduce_sum(right - left)

    assert_converts(function, random(3, 2))


def test_what_cannot_be_exact_is_refused():
    with pytest.raises(ModelError, match="no uint64 kernel"):
        convert_function(lambda x: x // x, np.uint64([1]))
    with pytest.raises(ModelError, match="ranks up to 5, not 9"):
        convert_function(lambda x: x @ tf.linalg.matrix_transpose(x), X, skip_pass=["fit-kernels"])


@pytest.mark.parametrize("unknown", [(), [0]])
@pytest.mark.parametrize("writer", [lambda x: x * 3, lambda x: x + 3, lambda x: 3 - x, lambda x: 3 / x, tf.nn.softmax])
def test_a_tensor_that_is_read_again_is_not_overwritten_through_a_reshape(writer, unknown):
    def function(x, is_read_again=True):
        shared = tf.exp(x) + 1
        written = tf.reshape(writer(tf.reshape(shared, [-1, 2])), [-1, 6])
        return tf.maximum(written, shared) if is_read_again else written

    assert assert_converts(function, random(2, 6), unknown=unknown).ops["SLICE"] == 1
    assert assert_converts(lambda x: function(x, False), random(2, 6), unknown=unknown).ops["SLICE"] == 0


def test_an_empty_tensor_is_no_leaky_relu():
    assert_converts(lambda x: tf.abs(x) * np.float32([]) + x * 0.5, random(0))


def test_a_depthwise_convolution_of_no_channels():
    assert_converts(lambda x: tf.nn.depthwise_conv2d(x, random(3, 3, 0, 1), [1] * 4, "SAME"), random(2, 4, 4, 0))


def test_unknown_channels_set_the_groups_of_a_convolution():
    def convolve(x):
        return tf.nn.conv2d(x, random(3, 3, 1, 4), 1, [[0, 0], [1, 2], [1, 0], [0, 0]])

    check_calls(convolve, *[(random(1, 5, 5, channels),) for channels in (2, 4, 1)], unknown=[3])


def test_strings_are_gathered_along_any_axis():
    words = np.array([b"a", b"bb", b"", b"c", b"dd", b"e"], object).reshape(2, 3, 1)

    def gather(x, k):
        return tf.gather(x, k), tf.gather(x, k, axis=1), tf.gather(x, k, batch_dims=1)

    assert_converts(gather, words, np.int32([1, 0]))
