"""Passes that let the optimizer, which is written for what our lowerings build, run on tfl ops from any source."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from ..converter.errors import ShapeError
from ..converter.ir import Block, Dim, Module, Op, Value, tfl
from ..converter.ir.dims import symbol
from ..converter.ir.inference import infer, infer_block
from ..converter.ir.types import FLOAT16, FLOAT32, INT8
from ..converter.ops.carried import INFERENCE_FAILURES, Carried, carry, is_modelled, is_quantized
from ..converter.ops.control import Checkpoint
from .context import Context
from .registry import register

_Axis: TypeAlias = tuple[Value, int]

_MAX_TRIALS = 32  # for one function; any axes that are left count as resizable


@register("seal-ops")
def seal_ops(module: Module) -> None:
    """Hide from every rule the tfl ops that a model brings quantized, or in a form that our records do not describe."""
    _seal(module.walk())


@contextmanager
def sealed(module: Module, among: Container[Op] | None = None) -> Iterator[None]:
    """Hide such ops from the rules, which are algebra over real numbers, and leave them just as they were."""
    before = {op: (op.definition, op.attrs) for op in module.walk() if among is None or op in among}
    _seal(before)
    hidden = [op for op, (record, _) in before.items() if op.definition is not record]
    yield
    for op in hidden:
        op.definition, op.attrs = before[op]


def _seal(ops: Iterable[Op]) -> None:
    for op in ops:
        record = op.definition
        if record.dialect != "tfl" or op.regions or tfl.records.get(record.short_name) is not record:
            continue
        from ..converter.formats.usual_form import put_in_usual_form  # a TensorFlow model has no such op

        is_usual = put_in_usual_form(op)
        if not (is_usual and is_modelled(op)) or (is_quantized(op) and not _is_plain_conversion(op)):
            assert record.kernel is not None
            declared = [result.type.shape for result in op.results]
            carry(op, record.kernel.builtin, declared, is_inferred=is_usual, is_for_now=is_usual and is_modelled(op))


@register("unseal-ops")
def unseal_ops(module: Module) -> None:
    """Give the quantized ops that seal-ops hid their records again."""
    for op in module.walk():
        if isinstance(op.definition, Carried) and op.definition.original:
            op.definition, op.attrs = op.definition.original


def _is_plain_conversion(op: Op) -> bool:
    """Fake quantization lowers to such ops, so the rules know them."""
    if op.definition not in (tfl.quantize, tfl.dequantize):
        return False
    real, stored = (op.data, op.result) if op.definition is tfl.quantize else (op.result, op.data)
    is_blockwise = stored.type.quantization is not None and stored.type.quantization.block_size > 0
    return real.dtype is FLOAT32 and stored.dtype in (INT8, FLOAT16) and not is_blockwise


@register("open-sizes")
def open_sizes(module: Module, context: Context) -> None:
    """Treat as unknown each size of a TFLite file's inputs that a program could change with resize_tensor_input."""
    stored = module.stored
    devices = context.devices.listed if context.devices else ()
    if stored is None or context.target.is_micro or any(device.needs_static_shapes for device in devices):
        return
    for function in module.entry_points:
        body = function.body
        axes = _resizable_axes(body, [value for value in body.arguments if value in stored.resizable])
        symbols = {axis: symbol() for axis in axes}
        stored.opened.update({symbols[value, axis]: value.shape[axis] for value, axis in axes})
        if axes:
            _resize(body, symbols)
            infer_block(body)


@register("close-sizes")
def close_sizes(module: Module) -> None:
    """State the sizes again that open-sizes made unknown."""
    opened = module.stored.opened if module.stored else {}
    for function in module.entry_points if opened else ():
        for value in function.body.arguments:
            value.type = value.type._replace(shape=value.type.shape and tuple(opened.get(n, n) for n in value.shape))
        infer_block(function.body)


def _resizable_axes(body: Block, inputs: Sequence[Value]) -> list[_Axis]:
    """Those that can be doubled without breaking an op: alone, or along with others of the same size."""
    resizable: dict[_Axis, None] = {}
    for trial, group in enumerate(_groups(inputs)):
        if not all(axis in resizable for axis in group) and (trial >= _MAX_TRIALS or _can_double(body, group)):
            resizable.update(dict.fromkeys(group))
    return list(resizable)


def _groups(inputs: Sequence[Value]) -> Iterator[tuple[_Axis, ...]]:
    groups: dict[object, list[_Axis]] = defaultdict(list)
    for value in inputs:
        for axis, size in enumerate(value.shape):
            if isinstance(size, int):
                for key in ((0, axis, size), (1, size), (2, value, axis)):
                    groups[key].append((value, axis))
    yield from dict.fromkeys(map(tuple, groups.values()))


def _can_double(body: Block, axes: Sequence[_Axis]) -> bool:
    ops, types = body.walk(), [value.type for value in body.arguments]
    known, depths = Checkpoint(ops), [_depth(op) for op in ops]
    _resize(body, {(value, axis): 2 * value.shape[axis] for value, axis in axes})
    try:
        for op in body.ops():
            infer(op)
        return all(_depth(op) == depth or not isinstance(depth, int) for op, depth in zip(ops, depths, strict=True))
    except INFERENCE_FAILURES as failure:
        return not isinstance(failure, ShapeError)
    finally:
        known.restore()
        for value, type in zip(body.arguments, types, strict=True):
            value.type = type


def _depth(op: Op) -> Dim | None:
    """The channels that an op's weights were trained for. More would pass for groups, or for further rows."""
    weights = op.definition.weights
    shape = op.operands[weights.input].type.shape if weights else None
    return shape[-1] if shape else None


def _resize(body: Block, sizes: Mapping[_Axis, Dim]) -> None:
    """Change sizes of the arguments, and forget what was inferred from them."""
    for value in dict.fromkeys(value for value, _ in sizes):
        shape = tuple(sizes.get((value, axis), dim) for axis, dim in enumerate(value.shape))
        value.type = value.type._replace(shape=shape)
    for op in body.walk():
        if op.definition.shape is not None and op.definition is not tfl.read_variable:
            for value in (*op.results, *(argument for region in op.regions for argument in region.arguments)):
                value.type, value.contents = value.type.without_sizes(), None
