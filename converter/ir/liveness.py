"""How much memory a block's tensors need at once."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .dims import Shape, at_ones
from .graph import Block, Op, Value


def element_count(shape: Shape) -> int:
    """With each unknown size of the model's inputs at 1."""
    return math.prod(map(at_ones, shape))


def size_in_bytes(value: Value, unknown_size: int = 1) -> int:
    """An unknown batch counts as 1, and any other unknown size as `unknown_size`."""
    size = value.dtype.itemsize
    for axis, dim in enumerate(value.type.shape or ()):
        size *= dim if isinstance(dim, int) else at_ones(dim) * (unknown_size if axis else 1)
    return size


class Liveness:
    """The activations of one block: its arguments, and results that are not just weights in another form."""

    def __init__(self, block: Block, unknown_size: int = 1) -> None:
        self.ops = block.ops()
        self.sizes = {argument: size_in_bytes(argument, unknown_size) for argument in block.arguments}
        self.reads: dict[Op, list[Value]] = {}
        self.allocated: dict[Op, int] = {}  # by the op's results
        self.scratch: dict[Op, int] = {}  # by its regions, while it runs
        for op in self.ops:
            captured = [value for region in op.regions for value in region.captures()]
            self.reads[op] = [value for value in dict.fromkeys(op.operands + captured) if value in self.sizes]
            is_weights = op.definition.short_name == "dequantize" and op.operands[0].constant is not None
            for result in op.results:
                self.sizes[result] = 0 if is_weights else size_in_bytes(result, unknown_size)
            self.allocated[op] = sum(self.sizes[result] for result in op.results)
            self.scratch[op] = max((peak_bytes(region, unknown_size) for region in op.regions), default=0)
        self._arguments = block.arguments

    def profile(self, order: Sequence[Op]) -> list[int]:
        """The bytes that are live while each op runs. Inputs stay live throughout, as LiteRT keeps them."""
        last_use = {value: op for op in order for value in (*op.results, *self.reads[op])}
        live = sum(self.sizes[argument] for argument in self._arguments)
        profile = []
        for op in order:
            live += self.allocated[op]
            profile.append(live + self.scratch[op])
            for value in (*op.results, *self.reads[op]):
                if value.op is not None and last_use[value] is op:
                    live -= self.sizes[value]
        return profile


def peak_bytes(block: Block, unknown_size: int = 1) -> int:
    liveness = Liveness(block, unknown_size)
    return max(liveness.profile(liveness.ops))
