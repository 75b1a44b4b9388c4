"""The namespaces of records, and what their lowerings share.

In the IR, an op keeps its attributes as MLIR text gave them, so that it can be printed again. A lowering gets them
decoded. The result types that the text declares are trusted only where they are static.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from inspect import CO_VARARGS
from typing import Any

from ...errors import ShapeError, Unsupported
from ...ir import Attributes, Block, Builder, Op, OpDef, Shape, Value, tf
from ...ir.records import Dialect, Hook
from .attributes import decoded


def attributes_of(lowering: Hook) -> Sequence[str]:
    code = lowering.__code__
    return code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]


def check_call(lowering: Hook, operands: Sequence[Value], attrs: Attributes) -> None:
    """A lowering's parameters say what its op must have."""
    extra = len(operands) - (lowering.__code__.co_argcount - 1)
    if extra < 0 or (extra and not lowering.__code__.co_flags & CO_VARARGS):
        raise ShapeError(f"it cannot take {len(operands)} operands")
    for name in attributes_of(lowering):
        if name not in attrs and name not in (lowering.__kwdefaults__ or ()):
            raise ShapeError(f"it lacks the attribute {name!r}")


class _Decoding(Dialect):
    def define(self, name: str, signature: str = "", **facts: Any) -> OpDef:
        lower = facts.pop("lower")

        def decode_and_lower(b: Builder, *operands: Value, op: Op) -> Value | Sequence[Value]:
            attrs = decoded(op.attrs) | {"op": op}
            check_call(lower, operands, attrs)
            try:
                return lower(b, *operands, **{key: attrs[key] for key in attributes_of(lower) if key in attrs})
            except IndexError:
                raise ShapeError("it names an axis, an operand or a region that it does not have") from None
            except OverflowError:
                raise ShapeError("one of its sizes does not fit in 32 bits") from None

        return super().define(name, signature, shape=_as_declared, lower=decode_and_lower, **facts)


def _as_declared(*_: Value, op: Op) -> list[Shape | None]:
    return [result.type.shape for result in op.results]


stablehlo, chlo, sdy = _Decoding("stablehlo"), _Decoding("chlo"), _Decoding("sdy")

_DIALECTS = {"stablehlo": stablehlo, "mhlo": stablehlo, "chlo": chlo, "sdy": sdy}


def record_named(name: str) -> OpDef | None:
    """MHLO's ops are StableHLO's under another prefix, with a few of CHLO's."""
    prefix, _, short_name = name.partition(".")
    records = _DIALECTS[prefix].records if prefix in _DIALECTS else {}
    return records.get(short_name) or (chlo.records.get(short_name) if prefix == "mhlo" else None)


def name_of(value: Value) -> str:
    """The op behind a value, without its dialect."""
    return "" if value.op is None else value.op.definition.short_name


def lower(b: Builder, op: Op, operands: Sequence[Value], record: OpDef | None = None) -> Sequence[Value]:
    """Build what `op` computes from these operands, and leave it as it is."""
    record = record or record_named(op.name)
    if record is None or record.lower is None:
        raise Unsupported
    results = record.lower(op, b, *operands)
    return [results] if isinstance(results, Value) else results


def like_tf(name: str) -> Callable[..., Value]:
    """The lowering of a TensorFlow op that means the same, with all its care for the kernels' faults."""
    lowering = tf.records[name].lower
    assert lowering is not None

    def build(b: Builder, *operands: Value, **attrs: object) -> Value:
        result = lowering.function(b, *operands, **attrs)
        return result if isinstance(result, Value) else result[0]

    return build


def declared_shape(op: Op) -> tuple[int, ...]:
    shape = op.result.type.static_shape
    if shape is None:
        raise ShapeError("its result must have a static shape")
    return shape


def apply_region(b: Builder, region: Block, arguments: Sequence[Value], wanted: Sequence[Value] = ()) -> list[Value]:
    """Run a region that is written for scalars on whole tensors: its results, or else the `wanted` values in it."""
    known = dict(zip(region.arguments, arguments, strict=True))
    for op in region.ops()[:-1]:
        record, operands = record_named(op.name), [known.get(operand, operand) for operand in op.operands]
        if record is not None and record.elementwise:
            known.update(zip(op.results, lower(b, op, operands), strict=True))
        elif op.definition.short_name in ("broadcast_in_dim", "reshape") and op.result.type.shape == ():
            known[op.result] = operands[0]
        else:
            raise Unsupported(f"its region has {op.name}, which is not elementwise")
    return [known.get(value, value) for value in wanted or region.results]


def combiner(region: Block) -> str | None:
    """The op's name, if the region is just one op on its two arguments."""
    source = region.results[0].op
    if source is None or len(region.arguments) != 2 or set(source.operands) != set(region.arguments):
        return None
    name = source.definition.short_name
    if region.results[0].dtype.name == "bool":
        return {"add": "or", "maximum": "or", "multiply": "and", "minimum": "and"}.get(name, name)
    return name
