"""Finding where a converted graph parts from its source.

Names alone would mislead: a fused op bears the name of one of its parts, and a folded scale changes a tensor and
leaves its name. So a tensor counts as right if the source has its values anywhere, in either channel order.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import numpy as np

from ...ir import Array
from .differences import difference, errors, is_inexact
from .graph_edits import unwrapped
from .in_litert import Step
from .interfaces import Arrays
from .results import Divergence, Measure

_GLIMPSE = 256  # elements that are compared before all are


def first_divergence(
    steps: Sequence[Step], output: int, source: Arrays, measure: Measure, tolerance: float
) -> Divergence | None:
    """Walk up from the wrong output to the tensors that are right, and take the first op below those."""
    by_size: dict[int, list[Array]] = {}
    for array in source.values():
        by_size.setdefault(array.size, []).append(array)

    def error(got: Array, expected: Array) -> float:
        return errors([difference(got, expected)], measure if is_inexact(got) else "share")[0]

    def is_right(got: Array) -> bool:
        flat, stride = got.ravel(), max(1, got.size // _GLIMPSE)
        return any(
            error(flat[::stride], layout.flat[::stride]) <= 10 * tolerance and error(flat, layout.ravel()) <= tolerance
            for expected in by_size.get(got.size, ())
            for layout in _layouts(expected, got.shape)
        )

    producers = {tensor: position for position, step in enumerate(steps) for tensor in step.results}
    suspects: dict[int, int] = {}  # the tensor in doubt, by its op's position
    seen, pending = {output}, [output]
    while pending:
        position = producers.get(tensor := pending.pop())
        array = None if position is None else steps[position].results[tensor][1]
        if position is not None and array is not None and (tensor == output or not is_right(array)):
            suspects[position] = tensor
            pending += set(steps[position].operands) - seen
            seen.update(steps[position].operands)

    named = {}
    for position, tensor in sorted(suspects.items()):
        name, array = steps[position].results[tensor]
        if array is not None and (node := _node_for(name, array, source)):
            error_there = min(error(array.ravel(), each.ravel()) for each in _layouts(source[node], array.shape))
            named[node] = Divergence(node, steps[position].op, position, error_there)  # the last op of the node
    if named:
        return min(named.values(), key=lambda found: found.position)
    # Ops that only prepare weights have nothing like them in the source.
    computed = [position for position in sorted(suspects) if steps[position].op != "dequantize"]
    if not computed:
        return None
    step = steps[computed[0]]
    return Divergence(step.results[suspects[computed[0]]][0], step.op, computed[0], None)


def _layouts(expected: Array, shape: tuple[int, ...]) -> Iterator[Array]:
    yield expected
    if expected.ndim > 2 and (channels_last := np.moveaxis(expected, 1, -1)).shape == shape:
        yield channels_last


def _node_for(tensor: str, array: Array, source: Arrays) -> str | None:
    """Converters join the names of fused nodes with semicolons, and number a name that they use again."""
    parts = [unwrapped(part) for part in tensor.split(";")]
    for name in (*parts, *(re.sub(r"_?\d+$", "", part) for part in parts)):
        if name in source and source[name].size == array.size:
            return name
    return None
