"""The steps of TensorFlow's own quantizer, which marks layers by locations and by calls to composite functions."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from itertools import takewhile
from typing import NamedTuple

from google.protobuf.wrappers_pb2 import BytesValue

from ....converter.formats.mlir import syntax
from ....converter.formats.names import UniqueNames
from ....converter.formats.raw import encoded
from ....converter.ir import YIELD, Block, Builder, Function, Module, Op, SymbolRef, TensorType, Value, tf
from ....converter.ir.written import UNIT, Location
from .ops import build, stated_attributes

_COMPOSITE = "tf_quant.composite_function"
_GATHERS = ("tf.Gather", "tf.GatherV2", "tf.XlaGather")
_XLA_PRODUCTS = ("tf.XlaConvV2", "tf.XlaDotV2")


class _Spot(NamedTuple):
    """An op that upstream outlines."""

    kind: str
    attributes: str  # in the order of its `attr_map`
    weights: int = 1
    is_weight_only: bool = False  # it has no kernel for dynamic ranges


_SPOTS = {
    "tf.Conv2D": _Spot("conv2d", "strides use_cudnn_on_gpu padding explicit_paddings dilations"),
    "tf.DepthwiseConv2dNative": _Spot("depthwise_conv2d", "strides padding explicit_paddings dilations"),
    "tf.Conv3D": _Spot("conv3d", "strides padding dilations", is_weight_only=True),
    "tf.MatMul": _Spot("matmul", "transpose_a transpose_b"),
    "tf.BatchMatMulV2": _Spot("batch_matmul", "adj_x adj_y", is_weight_only=True),
    "tf.GatherV2": _Spot("gather", "batch_dims", weights=0),
}
_UNITS = {*_SPOTS, *_GATHERS, *_XLA_PRODUCTS, "tf.ResourceGather", "tf.Einsum"}

_PLACE_IN_A_FILE = re.compile(r'".*":[0-9]+:[0-9]+')
_SOURCE_OP = re.compile(r'fused\["(\w+):"')


def _is_well_formed(op: Op) -> bool:
    """The reader checks only the ops that we can convert."""
    return len(op.operands) >= 2 and len(op.results) == 1 and not op.regions


def add_unit_locations(function: Function) -> None:
    for op in function.body.walk():
        text = syntax.location(op.location)
        is_named = op.location and not _PLACE_IN_A_FILE.fullmatch(text)
        if op.name in _UNITS and is_named and '"QuantizationUnit(' not in text:
            sources = _SOURCE_OP.findall(text)
            kind = sources[0] if len(sources) == 1 else op.definition.short_name
            node, _, holder = op.location.partition("@")
            fields = kind, node, holder or function.name
            name, unit = syntax.quoted(f"{node}@{fields[2]}"), syntax.quoted(b"QuantizationUnit(%s)" % _message(fields))
            op.location = Location(op.location, f"callsite({name}({syntax.quoted(kind)}) at {unit})")


def _message(fields: tuple[str, ...]) -> bytes:
    """A protobuf message of strings that are numbered from 1. A wrapper has the same bytes, but for its tag."""
    wrapped = [BytesValue(value=encoded(field)).SerializeToString() for field in fields]
    return b"".join(bytes([number << 3 | 2]) + each[1:] for number, each in enumerate(wrapped, 1) if each)


def lift_spots(module: Module, min_elements: int, method: str, opset: str, note: Callable[[str], None]) -> None:
    functions, counts = {}, Counter[str]()
    taken = {*module.functions, *[op.attrs.get("sym_name") for op in module.declarations]}
    for function in module.functions.values():
        lifted = []
        for op in reversed(function.body.walk()) if _COMPOSITE not in function.attrs else ():
            spot = _SPOTS.get(op.name) if _is_well_formed(op) else None
            weights = op.operands[spot.weights].constant if spot else None
            if spot is None or weights is None or op.attrs.get("data_format", "C")[-1] != "C":
                continue
            name = None
            while name is None or name in taken:
                counts[spot.kind] += 1
                name = f"composite_{spot.kind}_fn_{counts[spot.kind]}"
            if weights.size < min_elements:
                obstacle = f"it has {weights.size} elements, which is fewer than the threshold ({min_elements})"
            elif method != "weight_only" and spot.is_weight_only:
                obstacle = "it needs quantization-method=weight_only"
            elif spot.kind == "gather" and opset == "uniform_quantized":
                obstacle = "that target-opset has no gather"
            else:
                obstacle = ""
            if obstacle:
                note(f"quantization is skipped for node {op.location!r}, because {obstacle}")
            lifted.append(_outline(module, op, spot, name, is_quantizable=not obstacle))
        functions |= {each.name: each for each in (function, *reversed(lifted))}
    module.functions = functions


def _outline(module: Module, op: Op, spot: _Spot, name: str, is_quantizable: bool) -> Function:
    attrs = {"config": "", "config_proto": "", "executor_type": "", "f": SymbolRef(name)}
    attrs |= {"_tfl_quant_trait": "fully_quantizable"} if is_quantizable else {}
    call = build(module, Builder.in_front_of(op), "PartitionedCall", op.operands, [op.result.type], attrs)
    op.result.replace_uses(call.result)
    stated = stated_attributes(module, op)
    if mapped := list(takewhile(stated.__contains__, spot.attributes.split())):
        op.attrs["attr_map"] = ",".join(f"{index}:{each}" for index, each in enumerate(mapped))
    body = Block(operand.type for operand in op.operands)
    op.set_operands(body.arguments)
    body.finish(body.insert(op).results)
    return Function(name, body, attrs={_COMPOSITE: UNIT})


def sink_dequantizations(module: Module, note: Callable[[str], None]) -> None:
    names, variants = UniqueNames(module.functions), dict[tuple[str, object], Function]()
    for op in module.walk():
        is_suitable = op.name in (*_GATHERS, *_XLA_PRODUCTS) and _is_well_formed(op)
        if not is_suitable or any(user.definition is YIELD for user in op.result.users):
            continue
        for index, operand in enumerate(op.operands[: 1 if op.name in _GATHERS else 2]):
            call, callee = operand.op, _dequantizer(module, operand)
            if call is None or callee is None:
                continue
            if not _commutes(callee, op):
                note(
                    f"node {op.location!r} would give other results in front of {callee.name!r}, so it stays behind it"
                )
                continue
            operands, declared = list(op.operands), op.result.type
            stored = operands[index] = call.operands[0]
            early = declared._replace(dtype=stored.dtype) if op.name in _GATHERS else declared
            if any(x.type.shape is not None for x in (*callee.body.arguments, *callee.body.results)) or (
                callee.body.arguments[0].dtype is not early.dtype
            ):
                if (key := (callee.name, early.dtype)) not in variants:
                    variants[key] = module.add(_for_any_shape(module, callee, names.claim(callee.name), early))
                callee = variants[key]
            b = Builder.in_front_of(op)
            moved = build(module, b, op.definition.short_name, operands, [early], stated_attributes(module, op))
            b.location, attrs = call.location, stated_attributes(module, call) | {"f": SymbolRef(callee.name)}
            op.result.replace_uses(build(module, b, "PartitionedCall", moved.results, [declared], attrs).result)
            op.erase()
            if not call.result.uses:
                call.erase()
            break


def _dequantizer(module: Module, value: Value) -> Function | None:
    call = value.op
    if call is None or call.definition is not tf.PartitionedCall or (len(call.operands), len(call.results)) != (1, 1):
        return None
    callee = module.functions.get(call.attrs["f"].name)
    is_unary = callee is not None and (len(callee.body.arguments), len(callee.body.results)) == (1, 1)
    return callee if callee and is_unary and callee.name.startswith("composite_dequantize") else None


def _commutes(dequantizer: Function, user: Op) -> bool:
    """Whether the function only casts and scales, or in front of a gather also shifts, the same way afterwards."""
    by_constants = ("tf.Mul", "tf.Add", "tf.AddV2", "tf.Sub") if user.name in _GATHERS else ("tf.Mul",)
    for op in dequantizer.body.ops()[:-1]:
        constants = [operand.constant for operand in op.operands if operand.constant]
        if op.name in ("tf.Cast", "tf.Identity") and not constants:
            if user.name in _XLA_PRODUCTS and not op.result.dtype.is_float:
                return False
        elif op.name not in by_constants or len(constants) != 1 or not _applies_afterwards(constants[0].shape, user):
            return False
    return True


def _applies_afterwards(shape: tuple[int, ...], op: Op) -> bool:
    """Whether a constant of this shape meets the same elements in the op's result as in its operand."""
    return shape in ((), (1,)) or (len(shape) == 1 and _keeps_last_axis(op))


def _keeps_last_axis(op: Op) -> bool:
    axis = {"tf.Gather": (0,)}.get(op.name) or (op.operands[2].ints() if op.name == "tf.GatherV2" else None)
    rank = len(op.operands[0].type.shape or ())
    return axis is not None and len(axis) == 1 and rank > 0 and axis[0] % rank != rank - 1


def _for_any_shape(module: Module, function: Function, name: str, type: TensorType) -> Function:
    """A copy of an elementwise function, for an argument of this dtype."""
    body = Block([TensorType(type.dtype)])
    copies = {function.body.arguments[0]: body.arguments[0]}
    for op in function.body.ops()[:-1]:
        operands, attrs = [copies.get(x, x) for x in op.operands], stated_attributes(module, op)
        b = Builder(body, None, op.location)
        twin = build(module, b, op.definition.short_name, operands, [TensorType(op.result.dtype)], attrs)
        copies[op.result] = twin.result
    body.finish(copies.get(x, x) for x in function.body.results)
    return Function(name, body, attrs=dict(function.attrs))
