"""Element types and tensor types."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .dims import UNKNOWN, Dim, Shape, is_static, spell, symbol

Array: TypeAlias = np.ndarray[Any, Any]

DTYPES: dict[str, DType] = {}
"""Every element type, by the name that TensorFlow gives it."""


class DType:
    """An element type. There is one object for each, so `is` compares them."""

    __slots__ = ("_storage", "is_float", "is_integer", "itemsize", "name")

    def __init__(self, name: str, itemsize: int, storage: str | None = None) -> None:
        self.name = name
        self.itemsize = itemsize
        self.is_float = "float" in name
        self.is_integer = name.startswith(("int", "uint"))
        self._storage = storage or name
        DTYPES[name] = self

    def __repr__(self) -> str:
        return self.name

    @property
    def numpy(self) -> np.dtype[Any]:
        """How arrays hold it. Strings are `bytes` objects."""
        if self is BFLOAT16:
            import ml_dtypes  # slow to import, and few models need it

            return np.dtype(ml_dtypes.bfloat16)
        return np.dtype(self._storage)


BOOL = DType("bool", 1)
INT8, INT16, INT32, INT64 = (DType(f"int{bits}", bits // 8) for bits in (8, 16, 32, 64))
INT4 = DType("int4", 1, "int8")  # only files pack two to a byte
UINT8, UINT16, UINT32, UINT64 = (DType(f"uint{bits}", bits // 8) for bits in (8, 16, 32, 64))
FLOAT16, FLOAT32, FLOAT64 = (DType(f"float{bits}", bits // 8) for bits in (16, 32, 64))
BFLOAT16 = DType("bfloat16", 2)
COMPLEX64, COMPLEX128 = DType("complex64", 8), DType("complex128", 16)
QINT8, QINT16, QINT32 = (DType(f"qint{bits}", bits // 8, f"int{bits}") for bits in (8, 16, 32))
QUINT8, QUINT16 = (DType(f"quint{bits}", bits // 8, f"uint{bits}") for bits in (8, 16))
STRING, RESOURCE, VARIANT = (DType(name, 8, "object") for name in ("string", "resource", "variant"))
NONE = DTYPES.pop(DType("none", 1, "uint8").name)  # of an absent operand; no tensor has it

_BY_NUMPY = {dtype.numpy: dtype for dtype in reversed(DTYPES.values()) if dtype is not BFLOAT16}


def dtype_of(array: Array) -> DType:
    return _BY_NUMPY.get(array.dtype) or DTYPES[array.dtype.name]


class Quantization:
    """real = scale * (stored - zero point), with one pair for the tensor or one for each index along `axis`.

    With a `block_size`, the tensor is a matrix, and there is a pair for each run of that many elements in a row.
    """

    __slots__ = ("axis", "block_size", "narrow_range", "scales", "zero_points")

    def __init__(
        self, scales: Any, zero_points: Any = 0, axis: int | None = None,
        narrow_range: bool = False, block_size: int = 0,
    ) -> None:  # fmt: skip
        self.scales: Array = np.asarray(scales, np.float32).reshape(-1)
        self.zero_points: Array = np.broadcast_to(np.asarray(zero_points, np.int64), self.scales.shape)
        self.axis = axis
        self.narrow_range = narrow_range
        self.block_size = block_size

    def _key(self) -> tuple[object, ...]:
        return self.scales.tobytes(), self.zero_points.tobytes(), self.axis, self.narrow_range, self.block_size

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Quantization) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())


class TensorType(NamedTuple):
    dtype: DType
    shape: Shape | None = None  # None when even the rank is unknown; never holds UNKNOWN
    quantization: Quantization | None = None

    def __str__(self) -> str:
        text, quantization = f"{self.dtype}{spell(self.shape)}", self.quantization
        if quantization is None or quantization.scales.size != 1:
            return text
        return f"{text}, scale {quantization.scales[0]!s}, zero point {quantization.zero_points[0]}"

    def without_sizes(self) -> TensorType:
        """With the same rank, and a fresh symbol for each size."""
        return self._replace(shape=self.shape and tuple(symbol() for _ in self.shape))

    @property
    def static_shape(self) -> tuple[int, ...] | None:
        return self.shape if self.shape is not None and is_static(self.shape) else None  # pyright: ignore[reportReturnType]


def tensor_type(dtype: DType, shape: Iterable[Dim] | None) -> TensorType:
    """A type with a fresh symbol for each UNKNOWN in `shape`."""
    return TensorType(dtype, None if shape is None else tuple(symbol() if dim is UNKNOWN else dim for dim in shape))
