"""The tensors of one subgraph."""

from __future__ import annotations

from collections.abc import Iterable

from ....schemas import tflite as schema
from ...errors import ModelError
from ...ir import VARIABLE, Constant, Quantization, Value
from ...ir.types import FLOAT16, STRING
from ..names import UniqueNames
from .buffers import PLACEHOLDER, Buffers
from .tables import Tables

ABSENT = -1

_MAX_DIMENSION = 2**31 - 1


class Tensors:
    def __init__(self, tables: Tables, buffers: Buffers, public_names: Iterable[str]) -> None:
        self.positions: list[int] = []
        self._tables = tables
        self._buffers = buffers
        self._names = UniqueNames(public_names)
        self._indices: dict[Value, int] = {}
        self._constants: dict[tuple[object, Quantization | None], int] = {}

    def define(self, value: Value, name: str, is_public: bool = False) -> int:
        """The index of the tensor for `value`, made under this name or one like it unless there is one already."""
        index = self._indices.get(value)
        if index is None:
            position = self._build(value, name if is_public else self._names.claim(name), is_public)
            index = self._indices[value] = len(self.positions)
            self.positions.append(position)
        return index

    def use(self, value: Value) -> int:
        """The index of an operand's tensor. A constant gets one on first use, which equal constants share."""
        if value.is_absent:
            return ABSENT
        index = self._indices.get(value)
        if index is None:
            assert value.constant is not None, "an operand is used before it is defined"
            key = value.constant.identity(), value.type.quantization
            index = self._constants.get(key)
            if index is None:
                index = self._constants[key] = self.define(value, value.name or "constant")
        return index

    def _build(self, value: Value, name: str, is_public: bool) -> int:
        dtype, shape, quantization = value.type
        sizes = value.type.static_shape
        signature = None
        if sizes is None:
            sizes = tuple(dim if isinstance(dim, int) else 1 for dim in shape or ())
            signature = shape and tuple(dim if isinstance(dim, int) else -1 for dim in shape)
            if value.op and value.op.name == "tfl.read_variable":  # it resizes only a result that has no dimensions
                sizes, shape, signature = (), None, None
        if max(sizes, default=0) > _MAX_DIMENSION:
            raise ModelError(f"'{name}' is {value.type}, but no dimension in TFLite can exceed {_MAX_DIMENSION}")
        # LiteRT's Python API will not return a tensor that has a buffer and no bytes.
        constant = None if is_public and 0 in sizes and dtype is not STRING else value.constant
        position = self._tables.add(
            "Tensor",
            {
                "shape": sizes,
                "shape_signature": signature,
                "name": name,
                "quantization": quantization and self._build_quantization(quantization, sizes, name),
                "buffer": constant and PLACEHOLDER,
                "type": dtype,
                "is_variable": value.op is not None and value.op.definition is VARIABLE,
                "has_rank": shape is not None,
            },
        )
        if constant is not None:
            self._buffers.attach(constant.identity(), constant, position)
        return position

    def _build_quantization(self, quantization: Quantization, sizes: tuple[int, ...], name: str) -> int:
        if quantization.block_size:  # its scales are a tensor of their own
            scales = Value.of(Constant.of(quantization.scales.reshape(sizes[0], -1), FLOAT16), f"{name}_scales")
            blockwise = {"scales": self.use(scales), "zero_points": -1, "block_size": quantization.block_size}
            details = self._tables.add("BlockwiseQuantization", blockwise)
            tag = schema.UNIONS["QuantizationDetails"]["BlockwiseQuantization"]
            return self._tables.add("QuantizationParameters", {"details": details, "details_type": tag})
        return self._tables.add(
            "QuantizationParameters",
            {
                "scale": quantization.scales,
                "zero_point": quantization.zero_points,
                "quantized_dimension": quantization.axis,
            },
        )
