"""Copies of a module, to probe or to quantize on trial."""

from __future__ import annotations

from ...converter.ir import Function, Module, Op, Value


class Twin:
    """A copy that shares nothing with its original but the data of constants."""

    def __init__(self, original: Module) -> None:
        ops = original.walk()
        self.values: dict[Value, Value] = {x: x.stand_in() for op in ops for x in op.operands if x.constant}
        self.module = Module()
        for function in original.functions.values():
            body = function.body.clone(self.values)
            self.module.add(Function(function.name, body, function.signature, function.attrs, function.is_initializer))
        self.ops: dict[Op, Op] = dict(zip(ops, self.module.walk(), strict=True))
        # A clone forgets what depends on the sizes that it sees, but this one sees the same.
        for value, copy in self.values.items():
            copy.type, copy.contents = value.type, value.contents
        for op, copy in self.ops.items():
            copy.stale = op.stale
