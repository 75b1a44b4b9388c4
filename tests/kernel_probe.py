"""Hold what each tfl record claims of its kernel against LiteRT, with and without XNNPACK.

`python -m kernel_probe [NAME...]`, run in tests/, tries every dtype, rank and empty axis, and prints the claims
that fail.
"""

import argparse
import io
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import isolated
import numpy as np
import target_runtimes
from tfl_modules import block_of, module_of, raw, repeat
from tflc.converter.errors import Unsupported
from tflc.converter.formats.tflite import write_tflite
from tflc.converter.ir import TensorType, tfl
from tflc.converter.ir.folding import FOLD_FAILURES, evaluate
from tflc.converter.ir.types import BFLOAT16, BOOL, DTYPES, FLOAT32, INT32, INT64, RESOURCE, STRING, UINT8, dtype_of
from tflc.converter.ops.kernels import MICRO_STORED, STORED
from tflc.converter.targets import LITERT, Target
from tflc.passes.context import Context
from tflc.passes.kernel_limits import fit_kernels
from tflc.passes.kernel_limits.dtypes import missing_dtype
from tflc.passes.kernel_limits.ranks import highest_rank
from tflc.passes.kernel_limits.targets import target_fault

HIGHEST_RANK = 9  # stands for "any"
# LiteRT's Python interface cannot feed the rest.
FEEDABLE = [d for d in DTYPES.values() if d is STRING or (d is not BFLOAT16 and d.numpy.name == d.name)]


class Fed(NamedTuple):
    """An operand that is an input of the model. Any other is a constant."""

    array: np.ndarray


class Data:
    """Makes operands of one dtype, by default of one shape. Integers span their dtype, so that sums wrap around."""

    def __init__(self, dtype, shape):
        self.dtype, self.shape, self.rank = dtype, shape, len(shape)
        self._generator = np.random.default_rng(0)

    def __call__(self, shape=None, low=None, high=None):
        shape, dtype = self.shape if shape is None else shape, self.dtype.numpy
        if self.dtype.is_integer:
            info = np.iinfo(dtype)
            low, high = info.min + 1 if low is None else max(low, info.min), info.max if high is None else high
            return Fed(np.asarray(self._generator.integers(low, high, shape, dtype, endpoint=True)))
        real, imaginary = self._generator.uniform(-2 if low is None else low, high or 2, (2, *shape))
        if self.dtype is STRING:
            return Fed(np.asarray(real.round(), "S4").astype(object))
        return Fed(
            np.asarray(real > 0 if self.dtype is BOOL else real + 1j * imaginary if dtype.kind == "c" else real, dtype)
        )

    def crossing(self, **bounds):
        """Two operands that broadcast along alternate axes, so that no kernel can merge any."""
        return [
            self([1 if axis % 2 == odd else size for axis, size in enumerate(self.shape)], **bounds) for odd in (0, 1)
        ]

    def flags(self, shape):
        return Fed(np.asarray(self._generator.random(shape) < 0.5))


class Probe(NamedTuple):
    name: str
    operands: Callable  # of a Data
    ranks: range
    around: Callable | None  # builds the op with those that it needs, and returns values equal to its first operand
    attrs: dict  # a function among them is called with the Data
    target: Target = LITERT

    @property
    def kernel(self):
        return self.target.kernel(tfl.records[self.name])


def probe(names, operands=lambda x: [x()], ranks=(0, HIGHEST_RANK), around=None, **attrs):
    PROBES.extend(Probe(name, operands, range(ranks[0], ranks[1] + 1), around, attrs) for name in names.split())


PROBES = []
AXES, MATRICES, IMAGE = (1, HIGHEST_RANK), (2, HIGHEST_RANK), (4, 4)
WINDOW = {"padding": "SAME", "stride_h": 1, "stride_w": 2}
DILATION = {"dilation_h_factor": 1, "dilation_w_factor": 1}

probe("abs neg sign square exp sin cos floor ceil round logical_not")
probe("relu relu6 relu_n1_to_1 tanh logistic elu hard_swish")
probe("sqrt rsqrt log", lambda x: [x(low=1)])
probe("gelu", approximate=False)
probe("leaky_relu", alpha=0.1)
probe("softmax log_softmax", ranks=AXES)
probe("dequantize")
probe("real imag complex_abs", dtype=FLOAT32)
probe("atan2", lambda x: [x(), x()])
probe("bitcast", dtype=DTYPES["uint8"])
probe("bucketize", boundaries=(-1.0, 0.5))
probe("rfft2d", lambda x: [x(), [2, 4]], MATRICES)
for pair in (lambda x: [x(), x()], Data.crossing):
    probe("bitwise_xor right_shift", pair)
for dtype in tfl.cast.kernel.dtypes & set(FEEDABLE):
    probe("cast", lambda x: [x(low=0, high=100)], (2, 2) if dtype is not FLOAT32 else (0, HIGHEST_RANK), dtype=dtype)
for pair in (lambda x, **bounds: [x(**bounds), x(**bounds)], Data.crossing):
    probe("add sub mul maximum minimum squared_difference logical_and logical_or", pair)
    probe("equal not_equal less less_equal greater greater_equal", pair)
    probe("div floor_div floor_mod", lambda x, pair=pair: [pair(x)[0], pair(x, low=1, high=100)[1]])
    probe("div floor_div floor_mod", lambda x, pair=pair: [pair(x)[0], pair(x, low=1)[1]])
    probe("pow", lambda x, pair=pair: [pair(x, low=-8, high=8)[0], pair(x, low=1, high=10)[1]])
    probe("bitwise_xor", pair)
    probe("right_shift", lambda x, pair=pair: [pair(x)[0], pair(x, low=0, high=70)[1]])
    probe("select_v2", lambda x, pair=pair: [x.flags(x.shape), *pair(x)])
probe("shape", dtype=INT64)
probe("reshape", lambda x: [x(), np.int32(x.shape[::-1])])
probe("expand_dims", lambda x: [x(), 0])
probe("squeeze", lambda x: [x((1, *x.shape[1:]))], AXES, squeeze_dims=(0,))
probe("transpose", lambda x: [x(), list(range(x.rank))[::-1]], MATRICES)
probe("fill", lambda x: [Fed(np.int32(x.shape) + 1), x(())], AXES)
probe("broadcast_to", lambda x: [x.crossing()[0], list(x.shape)], AXES)
probe("tile", lambda x: [x(), [2] + [1] * (x.rank - 1)], AXES)
probe("range", lambda x: [x((), 1, 2), x((), 20, 30), x((), 2, 3)], (0, 0))
probe("gather", lambda x: [x(), Fed(np.int32([1, 0]))], AXES, axis=0)
probe("gather", lambda x: [x(), Fed(np.int64([1, 0]))], AXES, axis=lambda x: x.rank - 1)
probe("embedding_lookup", lambda x: [Fed(np.int32([1, 0])), x()], MATRICES)
probe("gather_nd", lambda x: [x(), Fed(np.int32([[1], [0]]))], AXES)
probe("concatenation", lambda x: [x(), x()], AXES, axis=lambda x: x.rank // 2)
probe("pack", lambda x: [x(), x()], axis=lambda x: x.rank // 2)
probe("unpack", ranks=AXES, axis=0, num=2)
probe("split", lambda x: [0, x()], AXES, num_splits=2)
probe("split_v", lambda x: [x(), [1, 1], 0], AXES, num_splits=2)
probe("slice", lambda x: [x(), [1] + [0] * (x.rank - 1), [-1] * x.rank], AXES)
probe("strided_slice", lambda x: [x(), [1] * x.rank, [9] * x.rank, [1] * x.rank], AXES)
probe("strided_slice", lambda x: [x(), [0] * x.rank, [9] * x.rank, [2] * x.rank], AXES, shrink_axis_mask=1)
probe("pad", lambda x: [x(), [[1, 0]] * x.rank], AXES)
probe("padv2", lambda x: [x(), [[1, 0]] * x.rank, x(())], AXES)
probe("mirror_pad", lambda x: [x(), [[1, 0]] + [[0, 0]] * (x.rank - 1)], AXES, mode="SYMMETRIC")
for keep in (False, True):
    probe(
        "sum reduce_prod reduce_max reduce_min reduce_any reduce_all",
        lambda x: [x(), list(range(x.rank))[::-2]], AXES, keep_dims=keep,
    )  # fmt: skip
    probe("mean", lambda x: [x(low=-40, high=40), list(range(x.rank))[::-2]], AXES, keep_dims=keep)
probe("arg_max arg_min", lambda x: [x(), 0], AXES, dtype=INT32)
probe("arg_max arg_min", lambda x: [x(), x.rank - 1], AXES, dtype=INT64)
probe("reverse_v2", lambda x: [x(), [0]], AXES)
probe("reverse_sequence", lambda x: [x(), Fed(np.int64([x.shape[1]] * x.shape[0]))], MATRICES, seq_dim=1, batch_dim=0)
probe("topk_v2", lambda x: [x(), 1], AXES)
probe("unique", lambda x: [x((9,), 0, 4)], (1, 1))
probe("where", ranks=AXES)
probe("one_hot", lambda x: [Fed(np.ones(x.shape[1:], np.int64)), 3, x(()), x(())], AXES, axis=0)
probe("cumsum", lambda x: [x(), 0], AXES, exclusive=True, reverse=True)
probe("scatter_nd", lambda x: [Fed(np.ones((x.shape[0], 1), np.int32)), x(), [3, *x.shape[1:]]], AXES)
probe("dynamic_update_slice", lambda x: [x(), x([size // 2 for size in x.shape]), [1] * x.rank], AXES)
probe("broadcast_args", lambda x: [x((2,), 1, 1), x((3,), 2, 5)], (1, 1))
for kind in ("sum", "prod", "max", "min"):
    probe(f"unsorted_segment_{kind}", lambda x: [x(), Fed(np.ones(x.shape[0], np.int32)), 2], AXES)
probe("batch_matmul", lambda x: [x(), x()], MATRICES, adj_y=True)
probe("fully_connected", lambda x: [x(), x((3, x.shape[-1] or 1)).array, x((3,)).array], AXES, keep_num_dims=True)
probe("conv_2d", lambda x: [x(), x((2, 3, 3, x.shape[3])).array, x((2,)).array], IMAGE, **WINDOW, **DILATION)
probe(
    "depthwise_conv_2d", lambda x: [x(), x((1, 3, 3, x.shape[3])).array, x(x.shape[3:]).array], IMAGE,
    depth_multiplier=1, **WINDOW, **DILATION,
)  # fmt: skip
probe("max_pool_2d average_pool_2d", ranks=IMAGE, filter_height=2, filter_width=2, **WINDOW)
probe("depth_to_space space_to_depth", lambda x: [x([4 * size for size in x.shape])], IMAGE, block_size=2)
probe(
    "resize_bilinear resize_nearest_neighbor",
    lambda x: [x(), [5, 6]],
    IMAGE,
    align_corners=False,
    half_pixel_centers=True,
)
probe("space_to_batch_nd", lambda x: [x(), [2] * (x.rank - 2), [[1, 0], [1, 1]][: x.rank - 2]], (3, 4))
probe("batch_to_space_nd", lambda x: [x(), [2, 1][: x.rank - 2], [[1, 0], [0, 1]][: x.rank - 2]], (3, 4))
VOLUME = {**WINDOW, **DILATION, "stride_d": 1, "dilation_d_factor": 1}
probe("conv_3d", lambda x: [x((*x.shape[:4], 2)), x((2, 2, 2, 2, 3)).array, x((3,)).array], (5, 5), **VOLUME)
probe("transpose_conv", lambda x: [[2, 3, 4, 5], x((5, 2, 2, 2)).array, x((2, 3, 2, 2))], IMAGE, **WINDOW)
probe("conv_3d_transpose", lambda x: [[2, 3, 2, 4, 5], x((2, 2, 2, 5, 2)).array, x((2, 3, 2, 2, 2))], (5, 5), **VOLUME)
probe("local_response_normalization", ranks=IMAGE, radius=1, bias=1.0, alpha=0.5, beta=0.75)
probe("l2_normalization", ranks=AXES)
probe("prelu", lambda x: [x(), x(x.shape[-1:]).array], AXES)
probe("atan2", lambda x: [x(), x()])
probe("real imag complex_abs", dtype=FLOAT32)
probe("rfft2d", lambda x: [x(), [2, 4]], MATRICES)
probe("bitcast", ranks=(0, HIGHEST_RANK - 1), dtype=UINT8)
probe("where", ranks=AXES)
probe("one_hot", lambda x: [Fed(np.ones(x.shape, np.int64)), 3, x(()), x(())], (0, HIGHEST_RANK - 1), axis=-1)
probe("reverse_v2", lambda x: [x(), [x.rank // 2]], AXES)
probe("reverse_sequence", lambda x: [x(), Fed(np.ones(x.shape[1], np.int32) * 2)], MATRICES, seq_dim=0, batch_dim=1)
probe("cumsum", lambda x: [x(), x.rank // 2], AXES, exclusive=True)
probe("broadcast_args", lambda x: [x((3,), 4, 4), x((2,), 1, 1)], (1, 1))
probe(
    "unsorted_segment_sum unsorted_segment_prod unsorted_segment_max unsorted_segment_min",
    lambda x: [x(), Fed(np.zeros(x.shape[0], np.int32)), 1], AXES,
)  # fmt: skip
probe("unique", lambda x: [x((9,), 1, 3)], (1, 1))
probe("topk_v2", lambda x: [x(), 2], AXES)
probe("bucketize", lambda x: [x(low=-3, high=3)], boundaries=(-1.0, 0.5))
probe("scatter_nd", lambda x: [Fed(np.int32([[2], [0]])), x((2, *x.shape[1:])), [3, *x.shape[1:]]], AXES)
probe("dynamic_update_slice", lambda x: [x(), x((1, *x.shape[1:])), Fed(np.int32([1] + [0] * (x.rank - 1)))], AXES)
probe("non_max_suppression_v4", lambda x: [x((5, 4)), x((5,)), 3, x((), 0, 1), x(())], (2, 2))
probe("random_uniform random_standard_normal", lambda x: [Fed(np.int32(x.shape) + 1)], AXES, seed=1, seed2=2)
probe("multinomial", lambda x: [x((2, 3)), 4], (2, 2), dtype=INT64, seed=1, seed2=2)


def _through_branch(b, x):
    branches = [block_of([], lambda b: x) for _ in range(2)]
    return raw(b, tfl.records["if"], [b.constant(True)], [x.type], branches)


def _through_loop(b, x):
    return repeat(b, 2, [x], lambda b, x: raw(b, tfl.reshape, [x, b.constant(x.shape, INT32)], [x.type]))


def _through_variable(b, x):
    [handle] = raw(b, tfl.var_handle, [], [TensorType(RESOURCE, ())], container="", shared_name="probe")
    raw(b, tfl.assign_variable, [handle, x])
    return raw(b, tfl.read_variable, [handle], [x.type])


def _through_table(b, x):
    dtypes = {"key_dtype": STRING if x.dtype is INT64 else INT64, "value_dtype": x.dtype}
    keys = b.constant([b"a", b"b"] if x.dtype is INT64 else [7, 8], dtypes["key_dtype"])
    [table] = raw(b, tfl.hashtable, [], [TensorType(RESOURCE, (1,))], table_id=1, **dtypes)
    raw(b, tfl.hashtable_import, [table, keys, x])
    return raw(b, tfl.hashtable_find, [table, keys, b.slice(x, [0], [1])], [x.type])


probe("if", around=_through_branch)
probe("while", around=_through_loop)
probe("assign_variable", around=_through_variable)
probe("hashtable_import hashtable_find", lambda x: [x((2,))], (1, 1), around=_through_table)

PROBED_ELSEWHERE = {
    "unidirectional_sequence_lstm": "it has one dtype and one rank, which the tests of --rnn run",
    "var_handle": "with assign_variable",
    "read_variable": "with assign_variable",
    "hashtable": "with hashtable_find",
    "quantize": "its result is quantized, and the tests of quantization run it",
    "detection_postprocess": "it has one dtype and one rank, which its case runs",
}


def _shape_of_rank(rank, empty_axis=None):
    return tuple(0 if axis == empty_axis else 3 if axis == 1 else 2 for axis in range(rank))


def _trials(probe, thorough):
    """Each dtype at the highest rank that is claimed, and if `thorough`, at every other and with an empty axis."""
    ranks = [rank for rank in probe.ranks if rank <= (probe.kernel.max_rank or HIGHEST_RANK)]
    dtypes = [dtype for dtype in FEEDABLE if dtype in probe.kernel.dtypes] or [INT32]
    if probe.target != LITERT:  # their Python packages pass fewer dtypes
        dtypes = [dtype for dtype in dtypes if dtype in (MICRO_STORED if probe.target.is_micro else STORED)]
    shapes = [_shape_of_rank(rank) for rank in (ranks if thorough else ranks[-1:])]
    if thorough and not probe.around:
        middle = min(max(3, ranks[0]), ranks[-1])
        shapes += [_shape_of_rank(middle, axis) for axis in range(middle)]
    return [(dtype, shape) for dtype in dtypes for shape in shapes]


def _fault(probe, dtype, shape):
    """How LiteRT goes wrong on this op, if it does."""
    data = Data(dtype, shape)
    operands = probe.operands(data)
    attrs = {name: value(data) if callable(value) else value for name, value in probe.attrs.items()}
    inputs = {f"x{index}": operand.array for index, operand in enumerate(operands) if isinstance(operand, Fed)}

    def create(b, *arguments):
        fed = iter(arguments)
        values = [next(fed) if isinstance(operand, Fed) else operand for operand in operands]
        return probe.around(b, *values) if probe.around else b.create(tfl.records[probe.name], *values, **attrs)

    module = module_of(create, **{name: TensorType(_dtype(x), x.shape) for name, x in inputs.items()})
    op = next((op for op in module.walk() if op.definition.short_name == probe.name), None)
    if op is None or missing_dtype(op, probe.kernel) or highest_rank(op) > (probe.kernel.max_rank or HIGHEST_RANK + 1):
        return None  # it folded away, or the record does not claim it after all
    if probe.target != LITERT and target_fault(op, probe.target):
        return None
    expected = [inputs["x0"]] if probe.around else _by_numpy(op, inputs)
    if 0 in shape:  # no kernel is trusted with an empty tensor: the pass must keep it away
        fit_kernels(module, Context())
    return _fault_at_run_time(module, inputs, expected, probe.target)


def _dtype(array):
    return STRING if array.dtype == object else dtype_of(array)


def _by_numpy(op, inputs):
    fed = iter(inputs.values())
    arrays = [next(fed) if operand.constant is None else operand.array() for operand in op.operands]
    return evaluate(op, arrays) if op.definition.fold else None


def _fault_at_run_time(module, inputs, expected, target):
    """With nothing expected, LiteRT's two sets of kernels must agree, and the target's with them."""
    file = io.BytesIO()
    write_tflite(module, file, lambda done, total: None)
    feed = {name: array.astype("S") if array.dtype == object else array for name, array in inputs.items()}
    runs = [(isolated.run, False), (isolated.run, True)]
    if target != LITERT:
        run = partial(target_runtimes.run, target_runtimes.MICRO if target.is_micro else target_runtimes.OLD)
        runs = [*runs[: not expected], (run, False), *[(run, True)] * (not target.is_micro)]
    for run, xnnpack in runs:
        try:
            [outputs] = run(file.getvalue(), [feed], xnnpack)
        except isolated.RuntimeFailure as failure:
            return str(failure)
        got = [outputs[f"y{index}"] for index in range(len(outputs))]
        expected = expected or got
        if not all(map(_agree, got, expected)):
            return f"wrong values ({'with' if xnnpack else 'without'} XNNPACK)"
    return None


def _agree(got, want):
    if got.shape != want.shape or want.dtype.kind not in "fc":
        return got.shape == want.shape and got.tolist() == want.tolist()
    return np.allclose(got, want, rtol=1e-4, atol=1e-5, equal_nan=True)


def faults_of(name, thorough=False, target=LITERT):
    """The claims of this record that fail, by how they fail."""
    faults = {}
    for probe in (each._replace(target=target) for each in PROBES if each.name == name):
        for dtype, shape in _trials(probe, thorough) if probe.kernel else ():
            try:
                fault = _fault(probe, dtype, shape)
            except (Unsupported, *FOLD_FAILURES):
                if 0 not in shape:
                    raise
                continue  # the op means nothing on this empty tensor
            if fault:
                faults.setdefault(fault, []).append(str(TensorType(dtype, shape)))
    return faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m kernel_probe", description=__doc__)
    parser.add_argument("names", nargs="*", default=list(tfl.records))
    failed = False
    for name in parser.parse_args().names:
        for fault, types in faults_of(name, thorough=True).items():
            print(f"{name} on {' '.join(dict.fromkeys(types))}: {fault}", flush=True)
            failed = True
    sys.exit(failed)
