"""Constant tensors. A large one is a recipe, so that weights pass through memory one at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from .types import Array, DType, dtype_of

EAGER_ELEMENTS = 4096
"""Up to this size, keeping a constant's data costs less than keeping its recipe."""

_MAX_STEPS = 48  # bounds the depth of a recipe, and the work repeated where two share a step


class Constant:
    """A dtype, a shape and immutable data: either an array, or a function that produces it."""

    __slots__ = ("_array", "_origin", "_produce", "_steps", "_unshaped", "dtype", "is_exact", "shape", "size")

    def __init__(self, dtype: DType, shape: tuple[int, ...], data: Array | Callable[[], Array], steps: int = 1) -> None:
        self.dtype = dtype
        self.shape = shape
        self.size = math.prod(shape)
        self._array, self._produce = (None, data) if callable(data) else (data, None)
        self._steps = 0 if self._produce is None else steps
        self._origin: Constant | None = None
        self._unshaped: Constant | None = None  # of which this is only a reshape
        self.is_exact = False  # part of an algorithm, such as a DFT matrix: unlike weights, it is never quantized

    @classmethod
    def of(cls, data: object, dtype: DType | None = None) -> Constant:
        array = np.asarray(data, dtype and dtype.numpy)
        return cls(dtype or dtype_of(array), array.shape, array)

    @classmethod
    def derived(
        cls, dtype: DType, shape: tuple[int, ...], compute: Callable[..., Array], *sources: Constant
    ) -> Constant:
        """`compute(*arrays of sources)`, put off until the data is needed."""

        def produce() -> Array:
            return compute(*[source.load() for source in sources])

        steps = 1 + sum(source._steps for source in sources)
        constant = cls(dtype, shape, produce() if steps > _MAX_STEPS else produce, steps)
        constant.is_exact = any(source.is_exact for source in sources)
        if sources and constant._produce is not None:
            constant._origin = max(sources, key=lambda source: source.size).origin
        return constant

    def reshaped(self, shape: tuple[int, ...]) -> Constant:
        """Reshaping back gives the very constant again, so that tied weights are still known to be one."""
        source = self._unshaped or self
        if shape == source.shape:
            return source
        constant = Constant.derived(self.dtype, shape, lambda array: array.reshape(shape), source)
        constant._unshaped = source
        return constant

    @property
    def origin(self) -> Constant:
        """The constant that this one is mainly derived from, or else itself."""
        return self._origin or self

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def is_small(self) -> bool:
        return self.size <= EAGER_ELEMENTS

    def load(self) -> Array:
        """The data, which the caller must not modify. A large constant computes it anew on each call."""
        if self._array is not None:
            return self._array
        assert self._produce is not None
        array = self._produce()
        if self.is_small:
            self._array, self._produce, self._steps = array, None, 0
        return array

    def identity(self) -> Sequence[object]:
        """A hashable key. Constants with equal keys are equal; equal small constants have equal keys."""
        if not self.is_small:
            return (self,)
        array = self.load()
        return self.dtype, self.shape, tuple(array.flat) if array.dtype == object else array.tobytes()
