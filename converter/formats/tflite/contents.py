"""The types of a file's tensors, and the data of its constants, which is read only when it is needed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from mmap import mmap
from pathlib import Path

import numpy as np

from ....schemas import tflite as schema
from ...errors import ModelError
from ...ir import UNKNOWN, Array, Constant, DType, Quantization, Shape, TensorType, Value, tensor_type
from ...ir.limits import MAX_ELEMENTS, MAX_RANK
from ...ir.types import BOOL, FLOAT16, INT4, STRING
from ..kernels import dtype_named
from .decoding import Damage, Extent, Table, outside, pick


class Contents:
    def __init__(self, path: Path, data: mmap, model: Table) -> None:
        self._path = path
        self._data = data
        self._buffers: list[Table] = model.get("buffers", [])
        self._constants: dict[tuple[object, ...], Constant] = {}
        subgraphs = model.get("subgraphs", [])
        # In a file from before that field, an empty shape is that of a scalar.
        self._states_ranks = any(tensor["has_rank"] for each in subgraphs for tensor in each.get("tensors", []))

    def type_of(self, tensor: Table) -> TensorType:
        dtype, shape = dtype_named(tensor["type"]), self.shape_of(tensor)
        return tensor_type(dtype, shape)._replace(quantization=_quantization(tensor) if dtype.is_integer else None)

    def shape_of(self, tensor: Table) -> Shape | None:
        sizes = sizes_of(tensor)
        signature = tensor.get("shape_signature") or sizes
        if len(signature) != len(sizes):
            return None
        if not sizes and not tensor["has_rank"] and self._states_ranks:
            return None
        return tuple(UNKNOWN if stated < 0 else size for size, stated in zip(sizes, signature, strict=True))

    def extent(self, buffer_index: int) -> Extent:
        if buffer_index == 0 and not self._buffers:
            return Extent(0, 0)
        buffer = pick(self._buffers, buffer_index, "buffer")
        return self.within(buffer["offset"], buffer["size"]) or buffer.get("data", Extent(0, 0))

    def within(self, offset: int, size: int) -> Extent | None:
        """Data behind the flatbuffer, if the offset is one: 0 and 1 stand for none."""
        if offset > 1 and offset + size > len(self._data):
            raise outside(offset + size, len(self._data))
        return Extent(offset, size) if offset > 1 else None

    def bytes_at(self, extent: Extent) -> bytes:
        return self._data[extent.start : extent.start + extent.size]

    def constant(self, tensor: Table) -> Constant:
        return self.constant_at(self.extent(tensor["buffer"]), dtype_named(tensor["type"]), sizes_of(tensor), tensor)

    def constant_at(self, extent: Extent, dtype: DType, shape: tuple[int, ...], tensor: Table) -> Constant:
        key = extent, dtype, shape
        if key not in self._constants:
            self._constants[key] = self._constant(extent, dtype, shape, name_of(tensor))
        return self._constants[key]

    def _constant(self, extent: Extent, dtype: DType, shape: tuple[int, ...], name: str) -> Constant:
        count = math.prod(shape)
        if dtype is STRING:
            return Constant(dtype, shape, _strings(self.bytes_at(extent), count, name).reshape(shape))
        needed = (count + 1) // 2 if dtype is INT4 else count * dtype.itemsize
        if extent.size != needed or dtype.numpy.kind == "O":
            raise Damage(f"the tensor {name} is {TensorType(dtype, shape)}, but has {extent.size:,} bytes of data")
        path = self._path

        def load() -> Array:
            try:
                data = np.fromfile(path, np.uint8, needed, offset=extent.start)
            except OSError as error:
                raise ModelError(f"cannot read {str(path)!r}: {error.strerror}") from None
            if data.size != needed:
                raise ModelError(f"{str(path)!r} changed while it was read; run the command again")
            return _elements(data, dtype, count).reshape(shape)

        constant = Constant(dtype, shape, load)
        if constant.is_small:
            return Constant(
                dtype, shape, _elements(np.frombuffer(self.bytes_at(extent), np.uint8), dtype, count).reshape(shape)
            )
        return constant


def name_of(tensor: Table) -> str:
    """For a message."""
    return repr(tensor.get("name", "")[:200])


def sizes_of(tensor: Table) -> tuple[int, ...]:
    sizes = tuple(tensor.get("shape", ()))
    if len(sizes) > MAX_RANK:
        raise Damage(f"the tensor {name_of(tensor)} has {len(sizes)} dimensions, and the limit is {MAX_RANK}")
    if min(sizes, default=0) < 0 or math.prod(filter(None, sizes)) > MAX_ELEMENTS:
        raise Damage(f"the tensor {name_of(tensor)} has the shape {list(sizes)}")
    return sizes


def _quantization(tensor: Table) -> Quantization | None:
    parameters = tensor.get("quantization", {})
    scales, zero_points = parameters.get("scale"), parameters.get("zero_point") or [0]
    if not scales:
        return None
    if len(zero_points) not in (1, len(scales)):
        raise Damage(f"the tensor {name_of(tensor)} has {len(scales)} scales and {len(zero_points)} zero points")
    if len(scales) == 1:
        return Quantization(scales, zero_points)
    sizes = sizes_of(tensor)
    axis = 0 if len(sizes) == 1 else parameters["quantized_dimension"]  # early files give a bias its filter's axis
    if not 0 <= axis < len(sizes) or sizes[axis] != len(scales):
        raise Damage(f"the tensor {name_of(tensor)} has {len(scales)} scales for axis {axis} of {list(sizes)}")
    return Quantization(scales, zero_points, axis)


def blockwise(tensor: Table, parameters: Sequence[Value]) -> Quantization | None:
    """The form of blockwise quantization that the IR has: a matrix, float16 scales and no zero points."""
    sizes, table = sizes_of(tensor), tensor["quantization"]
    block_size = table["details"].get("block_size", 0)
    if table["details_type"] != schema.UNIONS["QuantizationDetails"]["BlockwiseQuantization"]:
        return None
    if len(sizes) != 2 or block_size <= 0 or table["details"].get("block_shape") or table["quantized_dimension"]:
        return None
    scales = parameters[0].constant if len(parameters) == 1 and table["details"]["scales"] >= 0 else None
    if (
        scales is None
        or scales.dtype is not FLOAT16
        or not scales.size
        or scales.shape != (sizes[0], sizes[1] / block_size)
    ):
        return None
    return Quantization(scales.load(), block_size=block_size)


def _elements(data: Array, dtype: DType, count: int) -> Array:
    if dtype is INT4:
        return np.stack([data << 4, data], axis=1).view(np.int8).reshape(-1)[:count] >> 4
    return data != 0 if dtype is BOOL else data.view(dtype.numpy)


def _strings(data: bytes, count: int, name: str) -> Array:
    if count == 0:
        return np.empty(0, object)
    header_size = 4 * (count + 2)
    stated, *bounds = np.frombuffer(data, "<i4", count + 2).tolist() if header_size <= len(data) else [-1]
    if stated != count or bounds != sorted(bounds) or bounds[0] < header_size or bounds[-1] > len(data):
        raise Damage(f"the tensor {name} does not hold its {count:,} strings")
    return np.array([data[start:end] for start, end in pairwise(bounds)], object)
