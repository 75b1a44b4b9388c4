"""Finding where a converted graph parts from its source.

Names alone would mislead: a fused op bears the name of one of its parts, and a folded scale changes a tensor and
leaves its name. So a tensor counts as right if the source has its values anywhere, in either channel order.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from ...ir import Array
from .differences import difference, errors, is_inexact
from .graph_edits import unwrapped
from .in_litert import Step
from .interfaces import Arrays
from .parts import parts_of
from .results import Divergence, Measure

_GLIMPSE = 256  # elements that are compared before all are
_COMPARED_IN_FULL = 4
_RESEMBLANCE = 0.6  # unrelated tensors are further apart


def first_divergence(
    steps: Sequence[Step], output: int, source: Arrays, measure: Measure, tolerance: float, by_parts: bool
) -> Divergence | None:
    """Walk up from the wrong output to the tensors that are right, and take the first op below those."""
    by_size: dict[int, list[Array]] = {}
    for array in source.values():
        by_size.setdefault(array.size, []).append(array)

    def error(got: Array, expected: Array) -> float:
        return errors([difference(got, expected)], measure if is_inexact(got) else "share")[0]

    def full_error(flat: Array, layout: Array) -> float:
        parts = [part.of(layout) for part in parts_of([layout], least_values=1)] if by_parts else [layout]
        return max(error(flat, part.ravel()) for part in parts)

    def distance(got: Array) -> float:
        """To the source's nearest tensor."""
        flat, stride = got.ravel(), max(1, got.size // _GLIMPSE)
        layouts = [layout for expected in by_size.get(got.size, ()) for layout in _layouts(expected, got.shape)]
        layouts.sort(key=lambda layout: error(flat[::stride], layout.flat[::stride]))
        return min((full_error(flat, layout) for layout in layouts[:_COMPARED_IN_FULL]), default=math.inf)

    producers = {tensor: position for position, step in enumerate(steps) for tensor in step.results}
    suspects: dict[int, tuple[str, Array, float]] = {}  # by the op's position
    seen, pending = {output}, [output]
    while pending:
        if (position := producers.get(tensor := pending.pop())) is None:
            continue
        name, array = steps[position].results[tensor]
        if array is not None and ((off := distance(array)) > tolerance or tensor == output):
            suspects[position] = name, array, off
            pending += set(steps[position].operands) - seen
            seen.update(steps[position].operands)

    # A step inside a lowering has nothing like it in the source, though it is right. So prefer an op whose result
    # resembles a tensor there, or is the last to bear a node's name.
    found, nodes = {}, {}
    for position, (name, array, off) in sorted(suspects.items()):
        node = _node_for(name, array, source)
        found[position] = Divergence(node or name, steps[position].op, position, off if off < _RESEMBLANCE else None)
        nodes[node] = position
    likely = [position for position, each in found.items() if each.error is not None]
    if measure == "max" or not likely:  # quantization may rescale a tensor's channels, and undo that later
        likely += [position for node, position in nodes.items() if node]
    computed = [position for position, each in found.items() if each.op != "dequantize"]
    return found[min(likely or computed)] if likely or computed else None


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
