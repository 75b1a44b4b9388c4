"""What is known of the numbers in a float tensor, by channel. The channels are the last axis."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...converter.ir import Array, Value


def channels_of(value: Value) -> int:
    """A tensor whose last size is unknown counts as one channel."""
    last = (value.type.shape or (1,))[-1]
    return last if isinstance(last, int) and last > 0 else 1


@dataclass(frozen=True)
class Statistics:
    """Tensors of one shape have their `rows` from the same places, so elementwise ops hold between them."""

    lows: Array  # [groups of runs, channels]
    highs: Array
    rows: Array  # [rows, channels], drawn at random from every run in turn; none if the range was given
    rows_per_run: float  # that the tensor has, in the mean
    # Its readers cannot tell values beyond these bounds from the bounds.
    floor: Array | float = -np.inf
    ceiling: Array | float = np.inf

    @classmethod
    def of_range(cls, low: float, high: float, channels: int) -> Statistics:
        lows, highs = (np.full((1, channels), end, np.float32) for end in (low, high))
        return cls(lows, highs, np.empty((0, channels), np.float32), 1)

    @property
    def low(self) -> Array:
        """The least value that matters, in each channel."""
        return self.trimmed(self.lows.min(0))

    @property
    def high(self) -> Array:
        return self.trimmed(self.highs.max(0))

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.low).all() and np.isfinite(self.high).all())

    def trimmed(self, numbers: Array) -> Array:
        return np.minimum(np.maximum(numbers, self.floor), self.ceiling)

    def some_rows(self, most: int) -> Array:
        """An even choice of the rows."""
        return self.rows[:: -(-len(self.rows) // most) or 1]

    def scaled(self, factors: Array) -> Statistics:
        """Of the tensor times a positive factor for each channel."""
        fields = ("lows", "highs", "rows", "floor", "ceiling")
        return replace(self, **{name: getattr(self, name) * factors for name in fields})
