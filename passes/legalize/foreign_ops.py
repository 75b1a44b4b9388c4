"""Flex and custom ops: tf ops that stay as they are, for a runtime that links a kernel for each."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any

from ...converter.errors import ShapeError, Unsupported
from ...converter.ir import DType, Effect, Kernel, Op, OpDef, Replacement, Rewriter, Rule, Shape, ShapeAttr, TensorType
from ...converter.ir.inference import infer
from ...converter.ir.types import DTYPES, RESOURCE
from ...schemas.tensorflow import op_defs

_KERNEL = Kernel("CUSTOM", frozenset(DTYPES.values()))


def is_tensorflows(op: Op) -> bool:
    return op.definition.short_name in op_defs()


def carry_over(ops: Iterable[Op], failures: dict[Op, Unsupported], flex: bool, custom: bool) -> Rule:
    """A rule that wraps the kinds of op among `ops`: TensorFlow's as Flex ops, and any other as a custom op."""

    def wrap(b: Rewriter, op: Op) -> Replacement:
        name, is_flex = op.definition.short_name, is_tensorflows(op)
        if op.regions or isinstance(failures.get(op), ShapeError) or not (flex if is_flex else custom):
            return None
        try:
            if any(x.dtype is RESOURCE and x.op and x.op.definition.kernel is not _KERNEL for x in op.operands):
                raise Unsupported("it takes one of LiteRT's variables or tables, which only builtins can use")
            code, options = (f"Flex{name}", _flex_options(op)) if is_flex else (name, _custom_options(op))
        except Unsupported as failure:
            failures[op] = failure
            return None
        shapes = _shapes(op)
        effect = Effect.UNKNOWN if op.definition.effect in (Effect.READ, Effect.WRITE) else op.definition.effect
        record = OpDef("tfl", "custom", shape=lambda *_: shapes, effect=effect, kernel=_KERNEL)
        types = [TensorType(result.dtype) for result in op.results]
        wrapped = b.insert(Op(record, op.operands, types, {"custom_code": code, "custom_option": options}, op.location))
        infer(wrapped)
        return wrapped.results

    return Rule("carry_over", list(dict.fromkeys(op.definition for op in ops)), wrap)


def _shapes(op: Op) -> list[Shape | None]:
    """TensorFlow, if it is installed, is asked only for a rank that nothing else tells."""
    from ...converter.runtime.tensorflow import result_shapes

    shapes = [result.type.shape for result in op.results]
    if None in shapes and is_tensorflows(op):
        with contextlib.suppress(Unsupported):
            return [new if old is None else old for old, new in zip(shapes, result_shapes(op), strict=True)]
    return shapes


def _flex_options(op: Op) -> bytes:
    """The op's name and its NodeDef, both as strings, though the second is no text."""
    from flatbuffers import flexbuffers

    from ...converter.formats.tensorflow.node_defs import node_def

    node = node_def(op)
    builder = flexbuffers.Builder()
    with builder.Vector():
        builder.String(node.op)
        builder.String(_Encoded(node.SerializeToString(deterministic=True)))
    return bytes(builder.Finish())


class _Encoded(bytes):
    """Passes for a `str` with FlexBuffers, whose Python builder takes no bytes for a string."""

    def encode(self, *_: str) -> bytes:
        return bytes(self)


def _custom_options(op: Op) -> bytes:
    """A map of the attributes. Kernels read a list as an untyped vector."""
    from flatbuffers import flexbuffers

    from ...converter.formats.kernels import tensor_type_code
    from ...converter.formats.raw import encoded

    def plain(name: str, value: Any) -> Any:
        if isinstance(value, ShapeAttr) and value.dims is not None:
            return [dim if isinstance(dim, int) else -1 for dim in value.dims]
        if type(value) is tuple:
            return [plain(name, item) for item in value]
        if not isinstance(value, str | float | int | DType):
            raise Unsupported(f"its attribute {name} is of a kind that a custom op's options cannot hold")
        return tensor_type_code(value) if isinstance(value, DType) else value

    def add(value: Any) -> None:
        if isinstance(value, list):
            with builder.Vector():
                for item in value:
                    add(item)
        elif isinstance(value, str):
            builder.String(_Encoded(encoded(value)))
        elif isinstance(value, float):
            builder.Float(value, 4)
        else:
            builder.Add(value)

    # A failure within the builder's block would give way to one of its own.
    options, builder = {name: plain(name, value) for name, value in op.attrs.items()}, flexbuffers.Builder()
    if not all(name.isascii() for name in options):
        raise Unsupported("the names of a custom op's attributes must be ASCII")
    with builder.Map():
        for name, value in options.items():
            builder.Key(name)
            add(value)
    return bytes(builder.Finish())
