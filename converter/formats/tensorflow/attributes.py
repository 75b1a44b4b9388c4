"""Attribute values, shapes and tensors, from their protobuf form to the IR's."""

import math
from functools import cache
from typing import Any

import numpy as np

from ....schemas.tensorflow import Proto, pool
from ...errors import Unsupported
from ...ir import UNKNOWN, Array, Constant, DType, ShapeAttr, SymbolRef
from ...ir.limits import MAX_RANK
from ...ir.types import BFLOAT16, DTYPES, FLOAT16, INT4, RESOURCE, STRING, VARIANT
from .nodes import damaged

MAX_CONSTANT_BYTES = 2**31
"""No GraphDef can hold more, so a larger constant is a few values under a huge declared shape."""

_FLOAT_NAMES = {"half": "float16", "float": "float32", "double": "float64"}
_VALUE_FIELDS = {
    "bool": "bool_val", "float16": "half_val", "bfloat16": "half_val", "float32": "float_val", "float64": "double_val",
    "int64": "int64_val", "uint32": "uint32_val", "uint64": "uint64_val", "complex64": "scomplex_val",
    "complex128": "dcomplex_val", "string": "string_val",
}  # fmt: skip


@cache
def read_dtype(number: int) -> DType:
    """A reference type reads as the type that it refers to."""
    known = pool().FindEnumTypeByName("tensorflow.DataType").values_by_number.get(number)
    name = known.name.removeprefix("DT_").removesuffix("_REF").lower() if known else str(number)
    dtype = DTYPES.get(_FLOAT_NAMES.get(name, name))
    if dtype is None or dtype is INT4:  # ours stands only for quantized weights
        raise Unsupported(f"the element type {name} is not supported")
    return dtype


def read_data_dtype(number: int) -> DType:
    """The type of a stored tensor."""
    dtype = read_dtype(number)
    if dtype in (RESOURCE, VARIANT):
        raise Unsupported(f"a constant of type {dtype} is not supported")
    return dtype


def read_shape(shape: Proto) -> ShapeAttr:
    if shape.unknown_rank:
        return ShapeAttr(None)
    return ShapeAttr(tuple([UNKNOWN if dim.size < 0 else dim.size for dim in shape.dim]))


def read_tensor(tensor: Proto, owner: str) -> Constant:
    """A large tensor stays in its message until it is loaded. `owner` names it in a failure of that load."""
    dtype = read_data_dtype(tensor.dtype)
    shape = tuple([dim.size for dim in tensor.tensor_shape.dim])
    if len(shape) > MAX_RANK or min(shape, default=0) < 0:
        raise Unsupported(f"a constant has the impossible shape {list(shape)}")
    if math.prod(filter(None, shape)) * dtype.itemsize > MAX_CONSTANT_BYTES:
        raise Unsupported(f"a constant of shape {list(shape)} is past the limit of {MAX_CONSTANT_BYTES >> 30} GiB")
    return Constant(dtype, shape, lambda: _elements(tensor, dtype, math.prod(shape), owner).reshape(shape))


def _elements(tensor: Proto, dtype: DType, count: int, owner: str) -> Array:
    content = tensor.tensor_content
    if content and count:
        if dtype is STRING or len(content) != count * dtype.itemsize:
            raise damaged(f"the {len(content)} bytes of constant {owner!r} do not hold {count} {dtype} values")
        return np.frombuffer(content, dtype.numpy)
    listed = list(getattr(tensor, _VALUE_FIELDS.get(dtype.name, "int_val")))
    if dtype in (FLOAT16, BFLOAT16):
        values = np.array(listed, np.int32).astype(np.uint16).view(dtype.numpy)
    elif dtype.numpy.kind == "c":
        values = np.array(listed[: len(listed) // 2 * 2], np.finfo(dtype.numpy).dtype).view(dtype.numpy)
    elif dtype.name in _VALUE_FIELDS:
        values = np.array(listed, dtype.numpy)
    else:
        values = np.array(listed, np.int32).astype(dtype.numpy)
    if len(values) >= count:
        return values[:count]
    # A short list repeats its last value, and an empty one means zeros.
    array = np.empty(count, dtype.numpy)
    array[len(values) :] = values[-1:] if len(values) else b"" if dtype is STRING else 0
    array[: len(values)] = values
    return array


def read_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def string_constant(text: str) -> Constant:
    return Constant.of(text.encode(errors="surrogateescape"), STRING)


# For each field of an AttrValue: the name that an OpDef gives its type, and how to read one.
_FIELDS: dict[str, tuple[str, Any]] = {
    "s": ("string", read_text),
    "i": ("int", int),
    "f": ("float", float),
    "b": ("bool", bool),
    "type": ("type", read_dtype),
    "shape": ("shape", read_shape),
    "tensor": ("tensor", lambda tensor: read_tensor(tensor, "in an attribute")),
    "func": ("func", lambda function: SymbolRef(function.name)),
}


def read_attribute(name: str, value: Proto, declared: str | None = None) -> Any:
    """`declared` is the attribute's type in the op's definition, such as "list(int)"."""
    field = value.WhichOneof("value")
    if field == "placeholder":
        raise Unsupported(f"attribute {name!r} is a template parameter, which is not supported")
    if field in _FIELDS:
        kind, read = _FIELDS[field]
        result = read(getattr(value, field))
    elif filled := value.list.ListFields():
        descriptor, items = filled[0]
        kind, read = _FIELDS[descriptor.name]
        kind, result = f"list({kind})", tuple(map(read, items))
    else:
        kind, result = declared if declared and declared.startswith("list") else "an empty list", ()
    if declared and kind != declared:
        raise Unsupported(f"attribute {name!r} is {kind}, where {declared} is expected")
    return result
