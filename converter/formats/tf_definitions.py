"""TensorFlow's definitions of its ops, for a reader whose files leave out what the definitions imply."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from ...schemas.tensorflow import Proto, op_defs
from ..errors import Unsupported
from ..ir import Attributes, DType
from .tensorflow.attributes import read_attribute, read_dtype


class Argument(NamedTuple):
    """An input or an output, which may stand for several tensors."""

    type: int
    type_attr: str
    number_attr: str
    type_list_attr: str

    @property
    def counter(self) -> str:
        """The attribute that tells how many tensors it stands for."""
        return self.number_attr or self.type_list_attr


class Definition(NamedTuple):
    inputs: list[Argument]
    outputs: list[Argument]
    kinds: dict[str, str]  # of the attributes, such as "list(int)"
    defaults: Attributes
    is_stateful: bool

    def derivable(self) -> set[str]:
        """The attributes that only restate the types or the number of operands and results."""
        names: set[str] = set()
        for arguments in (self.inputs, self.outputs):
            is_ambiguous = len({each.counter for each in arguments} - {""}) > 1
            for each in arguments:
                names |= {each.type_attr, each.type_list_attr, "" if is_ambiguous else each.number_attr}
        return names


@cache
def definition_of(name: str) -> Definition | None:
    proto = op_defs().get(name)
    if proto is None:
        return None
    defaults = {
        attr.name: read_attribute(attr.name, attr.default_value, attr.type)
        for attr in proto.attr
        if attr.HasField("default_value")
    }
    kinds = {attr.name: attr.type for attr in proto.attr}
    return Definition(_arguments(proto.input_arg), _arguments(proto.output_arg), kinds, defaults, proto.is_stateful)


def _arguments(protos: Proto) -> list[Argument]:
    return [Argument(*[getattr(each, field) for field in Argument._fields]) for each in protos]


def derive(attrs: Attributes, arguments: Sequence[Argument], dtypes: Sequence[DType], role: str) -> None:
    """Add the attributes that the types of an op's operands or results imply. `role` is "operand" or "result"."""
    start = 0
    for argument, count in zip(arguments, _counts(attrs, arguments, len(dtypes), role), strict=True):
        own = dtypes[start : start + count]
        if argument.type_list_attr:
            attrs[argument.type_list_attr] = tuple(own)
        elif own:
            expected = attrs.setdefault(argument.type_attr, own[0]) if argument.type_attr else read_dtype(argument.type)
            for index, dtype in enumerate(own, start):
                # An old table's handle is a string. A type that only text describes is left to whoever runs it.
                if dtype is not expected and type(dtype) is type(expected) is DType and dtype.name != "resource":
                    raise Unsupported(f"{role} {index} is {dtype}, where {expected} is expected")
        if argument.number_attr:
            attrs[argument.number_attr] = count
        start += count


def _counts(attrs: Attributes, arguments: Sequence[Argument], total: int, role: str) -> list[int]:
    def stated(argument: Argument) -> int | None:
        value = attrs.get(argument.counter) if argument.counter else 1
        return len(value) if type(value) is tuple else value if type(value) is int and value >= 0 else None

    counts = list(map(stated, arguments))
    known, open_count = sum(filter(None, counts)), counts.count(None)
    if len({each.counter for each, count in zip(arguments, counts, strict=True) if count is None}) > 1:
        raise Unsupported(f"does not say how its {role}s are grouped")
    share, rest = divmod(total - known, open_count) if open_count else (0, total - known)
    if share < 0 or rest:
        raise Unsupported(f"expected {known}{' or more' if open_count else ''} {role}s, but found {total}")
    return [share if count is None else count for count in counts]
