"""How large a tensor may be. These are far above what runs on a device, and keep a damaged size from costing memory."""

from __future__ import annotations

from collections.abc import Sequence

from ..errors import ShapeError, Unsupported
from .dims import Dim, spell

MAX_RANK = 32
MAX_SIZE = 2**31 - 1  # of one axis: a TFLite file holds it as an int32
MAX_ELEMENTS = 2**40
MAX_PARTS = 1_000_000  # of the operands or results of one op

MAX_TABLE_ELEMENTS = 2**24
"""Of a constant that a lowering makes up, such as a window function or a list of indices."""


def check_shape(shape: Sequence[Dim]) -> None:
    if len(shape) > MAX_RANK:
        raise Unsupported(f"a rank of {len(shape)} is past the limit of {MAX_RANK}")
    count = 1
    for size in shape:
        if isinstance(size, int):
            if size < 0:
                raise ShapeError(f"the shape {spell(tuple(shape))} has a negative size")
            count *= size or 1
            if size > MAX_SIZE or count > MAX_ELEMENTS:
                limit = "2^31 - 1 on an axis" if size > MAX_SIZE else "2^40 elements"
                raise Unsupported(f"the shape {spell(tuple(shape))} is past the limit of {limit}")


def check_parts(count: int, limit: int = MAX_PARTS) -> None:
    if count > limit:
        raise Unsupported(f"it comes in {count:,} parts, past the limit of {limit:,}")


def check_table(elements: int) -> None:
    if elements > MAX_TABLE_ELEMENTS:
        raise Unsupported(f"it needs a table of {elements:,} numbers, past the limit of {MAX_TABLE_ELEMENTS:,}")
