"""Sizing a list's tensor where the list is made, before anything has been written to it."""

from __future__ import annotations

from ...converter.ir import UNKNOWN, Block, Builder, Dim, Op, Shape, Symbolic, Value
from ...converter.ops.sizes import Size, element, size_of
from .families import declared_shape, is_creator, operand


def delay_creation(body: Block) -> None:
    """Make each list just before its first use, where the most is known."""
    ops = body.walk()
    order = {op: index for index, op in enumerate(ops)}
    for creator in reversed(ops):
        if is_creator(creator) and creator.result.uses and creator.block is not None:
            user = min(creator.result.users, key=order.__getitem__)
            while user.block is not creator.block:
                assert user.block is not None and user.block.parent is not None
                user = user.block.parent
            creator.block.insert(creator, user)


class Witnesses:
    """For each op that makes a list, tensors in its scope from which the unknown sizes can be read."""

    def __init__(self, body: Block, shapes: dict[Op, Shape]) -> None:
        self._shapes = shapes
        self._found: dict[tuple[Op, Dim], tuple[Value, int]] = {}
        self._visit(body, {})

    def _visit(self, block: Block, visible: dict[Dim, tuple[Value, int]]) -> None:
        outer = len(visible)

        def note(values: list[Value]) -> None:
            for value in values:
                for axis, dim in enumerate(value.type.shape or ()):
                    if isinstance(dim, Symbolic):
                        visible.setdefault(dim, (value, axis))

        note(block.arguments)
        for op in block.ops():
            self._found.update(((op, dim), visible[dim]) for dim in self._shapes.get(op, ()) if dim in visible)
            for region in op.regions:
                self._visit(region, visible)
            note(op.results)
        while len(visible) > outer:
            visible.popitem()

    def knows(self, creator: Op, axis: int, dim: Dim) -> bool:
        declared = declared_shape(creator)
        return isinstance(dim, int) or (creator, dim) in self._found or (declared is not None and declared[axis] == dim)

    def sizes(self, creator: Op, shape: Shape) -> list[Size]:
        """The sizes of an element that is not set. One that is not declared starts at 0, and grows with the writes."""
        b, declared = Builder.in_front_of(creator), operand(creator, "element_shape")

        def size(axis: int, dim: Dim) -> Size:
            if isinstance(dim, int):
                return dim
            if (creator, dim) in self._found:
                return size_of(b, *self._found[creator, dim])
            if declared is None or declared_shape(creator) is None:
                return 0
            given = element(b, declared, axis)
            return b.maximum(given, 0) if dim is UNKNOWN else given

        return [size(axis, dim) for axis, dim in enumerate(shape)]
