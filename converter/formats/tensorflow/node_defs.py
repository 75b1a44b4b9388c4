"""tf ops as NodeDefs, which is how TensorFlow's kernels take them."""

from __future__ import annotations

from typing import Any

from ....schemas.tensorflow import Proto, message_class, op_defs, pool
from ...errors import Unsupported
from ...ir import Constant, DType, Op, ShapeAttr, Value
from ...ir.types import STRING
from ..raw import encoded

_TYPE_NAMES = {"float16": "half", "float32": "float", "float64": "double"}
_FIELDS = {"string": "s", "int": "i", "float": "f", "bool": "b"}


def dtype_number(dtype: DType) -> int:
    name = f"DT_{_TYPE_NAMES.get(dtype.name, dtype.name).upper()}"
    return pool().FindEnumTypeByName("tensorflow.DataType").values_by_name[name].number


def node_def(op: Op) -> Proto:
    """A node with no name, and an empty name for each input. TensorFlow must have a definition of the op."""
    definition = op_defs()[op.definition.short_name]
    node = message_class("tensorflow.NodeDef")(op=definition.name, input=[""] * len(op.operands))
    node.experimental_debug_info.original_node_names.append(op.location)
    attrs = dict(op.attrs)
    _derive_types(attrs, definition.input_arg, op.operands)
    _derive_types(attrs, definition.output_arg, op.results)
    for attr in definition.attr:
        if attr.name in attrs:
            _write(node.attr[attr.name], attr.type, attrs[attr.name])
        else:
            node.attr[attr.name].CopyFrom(attr.default_value)
    return node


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
    if kind == "func":
        raise Unsupported("it calls a function, which a Flex op cannot carry")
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
        case ShapeAttr(dims):
            sizes = [{"size": dim if isinstance(dim, int) else -1} for dim in dims or ()]
            return message_class("tensorflow.TensorShapeProto")(dim=sizes, unknown_rank=dims is None)
        case Constant(dtype=dtype):
            array = value.load()
            data = {"string_val": list(array.flat)} if dtype is STRING else {"tensor_content": array.tobytes()}
            shape = _stored(ShapeAttr(value.shape))
            return message_class("tensorflow.TensorProto")(dtype=dtype_number(dtype), tensor_shape=shape, **data)
    return value
