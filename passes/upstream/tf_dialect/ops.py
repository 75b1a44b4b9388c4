"""Making and changing ops of a verbatim module, so that they print as upstream's would: with no defaults spelt out."""

from __future__ import annotations

from collections.abc import Iterable

from ....converter.formats.mlir.binding import bind_tf
from ....converter.formats.tf_definitions import definition_of
from ....converter.ir import Attributes, Builder, Module, Op, TensorType, Value, tf
from ....converter.ir.written import WrittenOp


def stated_attributes(module: Module, op: Op) -> Attributes:
    """Those that the text gave a tf op or a pass has set, but for those that only restate types."""
    written, definition = module.written.ops.get(op), definition_of(op.definition.short_name)
    derived = definition.derivable() if definition else set()
    attrs = {name: value for name, value in op.attrs.items() if name not in derived}
    if written is None:
        return attrs
    changed = {name: value for name, value in attrs.items() if written.understood.get(name) is not value}
    return {name: written.attrs[name] for name in attrs if name in written.attrs} | changed


def build(
    module: Module, b: Builder, name: str, operands: Iterable[Value], types: Iterable[TensorType], attrs: Attributes
) -> Op:
    """Insert the op `tf.<name>` as if the text had it, with these attributes."""
    op = Op(tf.opaque(name), operands, types, attrs, b.location)
    bind_tf(op, ())
    module.written.ops[op] = WrittenOp(op.name, attrs, (), op.definition, op.attrs)
    op.attrs = dict(op.attrs)
    return b.insert(op)
