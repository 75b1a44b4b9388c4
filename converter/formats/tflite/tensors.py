"""The tensors of one subgraph."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

from ....schemas import tflite as schema
from ...errors import ModelError
from ...ir import VARIABLE, Constant, Op, Quantization, Value
from ...ir.limits import MAX_SIZE
from ...ir.stored import StoredTensor, known_sizes
from ...ir.types import FLOAT16, STRING
from ...ops.carried import ENCODED, FILLS_VARIABLES, Carried
from ..kernels import options_of
from ..names import UniqueNames
from .buffers import PLACEHOLDER, Buffers
from .tables import Tables

ABSENT = -1

TENSOR_REFERENCES = ("scales", "zero_points")
"""The fields in the details of a quantization that hold the index of a tensor."""


def _gives_variables(op: Op) -> bool:
    return op.definition is VARIABLE or (isinstance(op.definition, Carried) and FILLS_VARIABLES in options_of(op))


class Tensors:
    def __init__(
        self, tables: Tables, buffers: Buffers, public_names: Iterable[str], stored: Mapping[Value, StoredTensor]
    ) -> None:
        self.positions: list[int] = []
        self._tables = tables
        self._buffers = buffers
        self._stored = stored
        self._names = UniqueNames(public_names)
        self._indices: dict[Value, int] = {}
        self._constants: dict[tuple[object, ...], int] = {}

    def define(self, value: Value, name: str, is_public: bool = False) -> int:
        """The index of the tensor for `value`, made under this name or one like it unless there is one already."""
        index = self._indices.get(value)
        if index is None:
            if not is_public:
                stored = self._stored.get(value)
                name = stored.fields.get("name", "") if stored else name
                name = name and self._names.claim(name)
            index = self._indices[value] = self._append(self._build(value, name, is_public))
        return index

    def use(self, value: Value, user: str = "") -> int:
        """The index of an operand's tensor. A constant gets one on first use, which equal constants share."""
        if value.is_absent:
            return ABSENT
        index = self._indices.get(value)
        if index is None:
            assert value.constant is not None, "an operand is used before it is defined"
            key = value.constant.identity(), value.type.quantization, value in self._stored and value.name
            index = self._constants.get(key)
            if index is None:
                # Folded weights bear the name of the node that uses them, which belongs to its result.
                name = f"{user}/const" if user and value.name == user else value.name or "constant"
                index = self._constants[key] = self.define(value, name)
        return index

    def add_intermediates(self, text: str) -> list[int]:
        return [self._append(self._tables.add("Tensor", fields)) for fields in json.loads(text)]

    def _append(self, position: int) -> int:
        self.positions.append(position)
        return len(self.positions) - 1

    def _build(self, value: Value, name: str, is_public: bool) -> int:
        stored, constant = self._stored.get(value), value.constant
        if value.op is not None and value.op.definition is ENCODED:
            fields, constant = self._encoded_fields(value), value.op.attrs["data"]
            constant = constant if constant.size else None
        elif stored and stored.describes(value.type) and "details" not in stored.fields.get("quantization", {}):
            fields = stored.fields
        else:
            fields = self._fields(value, name)
        # LiteRT's Python API will not return a tensor that has a buffer and no bytes.
        if is_public and 0 in fields.get("shape", ()) and value.dtype is not STRING:
            constant = None
        position = self._tables.add("Tensor", {**fields, "name": name, "buffer": constant and PLACEHOLDER})
        if constant is not None:
            self._buffers.attach(constant.identity(), constant, position)
        return position

    def _fields(self, value: Value, name: str) -> dict[str, Any]:
        (dtype, shape, quantization), op = value.type, value.op
        sizes = value.type.static_shape
        signature = None
        if sizes is None:
            sizes, signature = tuple(dim if isinstance(dim, int) else 1 for dim in shape or ()), known_sizes(shape)
            if op and op.name == "tfl.read_variable":  # it resizes only a result that has no dimensions
                sizes, shape, signature = (), None, None
        if max(sizes, default=0) > MAX_SIZE:
            raise ModelError(f"{name!r} is {value.type}, but no dimension in TFLite can exceed {MAX_SIZE}")
        return {
            "shape": sizes,
            "shape_signature": signature,
            "quantization": quantization and self._build_quantization(quantization, sizes, name),
            "type": dtype,
            "is_variable": op is not None and _gives_variables(op),
            "has_rank": shape is not None,
        }

    def _encoded_fields(self, value: Value) -> dict[str, Any]:
        assert value.op is not None
        fields = json.loads(value.op.attrs["fields"])
        details = fields.get("quantization", {}).get("details", {})
        references = [name for name in TENSOR_REFERENCES if details.get(name, ABSENT) >= 0]
        details.update(zip(references, map(self.use, value.op.operands), strict=True))
        return fields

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
