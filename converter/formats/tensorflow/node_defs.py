"""tf ops as NodeDefs, which is how TensorFlow's kernels take them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ....schemas.tensorflow import Proto, message_class, op_defs, pool
from ...errors import Unsupported
from ...ir import Constant, DType, Op, ShapeAttr, SymbolRef, Value
from ...ir.types import STRING
from ..raw import encoded

_TYPE_NAMES = {"float16": "half", "float32": "float", "float64": "double"}
_FIELDS = {"string": "s", "int": "i", "float": "f", "bool": "b"}
_KINDS = {
    str: "string", bytes: "string", int: "int", float: "float", bool: "bool", DType: "type", ShapeAttr: "shape",
    Constant: "tensor", SymbolRef: "func",
}  # fmt: skip


def dtype_number(dtype: DType) -> int:
    name = f"DT_{_TYPE_NAMES.get(dtype.name, dtype.name).upper()}"
    return pool().FindEnumTypeByName("tensorflow.DataType").values_by_name[name].number


def node_def(op: Op, may_call: bool = False) -> Proto:
    """A node with no name, and an empty name for each input. TensorFlow must have a definition of the op."""
    definition = op_defs()[op.definition.short_name]
    node = message_class("tensorflow.NodeDef")(op=definition.name, input=[""] * len(op.operands))
    node.experimental_debug_info.original_node_names.append(op.location)
    attrs = dict(op.attrs)
    _derive_types(attrs, definition.input_arg, op.operands)
    _derive_types(attrs, definition.output_arg, op.results)
    for attr in definition.attr:
        if attr.name in attrs:
            if "func" in attr.type and not may_call:
                raise Unsupported("it calls a function, which a Flex op cannot carry")
            try:
                _write(node.attr[attr.name], attr.type, attrs[attr.name])
            except (TypeError, ValueError):  # MLIR text may give an attribute any value
                raise Unsupported(f"its attribute {attr.name} is not of the type {attr.type}") from None
        else:
            node.attr[attr.name].CopyFrom(attr.default_value)
    return node


def write_attributes(node: Proto, attrs: Mapping[str, Any]) -> None:
    """Those that no definition declares, whose values tell their types."""
    for name, value in attrs.items():
        is_list = type(value) is tuple
        kind = _KINDS.get(type(next(iter(value), 0) if is_list else value))
        if kind is None:
            raise Unsupported(f"its attribute {name} is of a kind that TensorFlow does not have")
        node.attr[name].Clear()
        _write(node.attr[name], f"list({kind})" if is_list else kind, value)


def result_arguments(node: Proto) -> Iterator[tuple[str, int]]:
    """For each result, the name of its argument in the op's definition, and its index within that."""
    for argument in op_defs()[node.op].output_arg:
        count = node.attr[argument.number_attr].i if argument.number_attr else 1
        count = len(node.attr[argument.type_list_attr].list.type) if argument.type_list_attr else count
        yield from ((argument.name, index) for index in range(count))


def _derive_types(attrs: dict[str, Any], arguments: Proto, values: list[Value]) -> None:
    """Passes build ops without the attributes that restate types, and change types without changing those."""
    start = 0
    for argument in arguments:
        count = 1
        if argument.type_list_attr:
            count = len(attrs[argument.type_list_attr])
            attrs[argument.type_list_attr] = tuple(value.dtype for value in values[start : start + count])
        elif argument.number_attr:
            count = attrs.setdefault(argument.number_attr, len(values) - len(arguments) + 1)
        if argument.type_attr and count:
            attrs[argument.type_attr] = values[start].dtype
        start += count


def _write(target: Proto, declared: str, value: Any) -> None:
    kind = declared.removeprefix("list(").removesuffix(")")
    field = _FIELDS.get(kind, kind)
    if kind == declared:
        target.MergeFrom(type(target)(**{field: _stored(value)}))
    else:
        target.list.SetInParent()
        getattr(target.list, field).extend(map(_stored, value))


def _stored(value: Any) -> Any:
    match value:
        case str():
            return encoded(value)
        case DType():
            return dtype_number(value)
        case SymbolRef(name):
            return message_class("tensorflow.NameAttrList")(name=name)
        case ShapeAttr(dims):
            sizes = [{"size": dim if isinstance(dim, int) else -1} for dim in dims or ()]
            return message_class("tensorflow.TensorShapeProto")(dim=sizes, unknown_rank=dims is None)
        case Constant(dtype=dtype):
            array = value.load()
            data = {"string_val": list(array.flat)} if dtype is STRING else {"tensor_content": array.tobytes()}
            shape = _stored(ShapeAttr(value.shape))
            return message_class("tensorflow.TensorProto")(dtype=dtype_number(dtype), tensor_shape=shape, **data)
    return value
