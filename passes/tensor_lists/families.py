"""Finding what lists hold.

Lists that flow into each other form a family, and share one dense form. Few lists declare the shape of their
elements, so it is learnt from what is written to them, which may in turn depend on what is read from lists.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

import numpy as np

from ...converter.ir import UNKNOWN, Block, Dim, DType, Op, Shape, Value, tensor_type, tf
from ...converter.ir.dims import is_nonnegative, is_static
from ...converter.ir.inference import try_infer
from ...converter.ir.types import VARIANT
from ...converter.ops.control import HOLDERS, Checkpoint, infer_first_iteration, join, nest
from ...converter.ops.lists import LIST_OPS
from ..control_flow import slots


def is_list_op(op: Op) -> bool:
    return op.definition in LIST_OPS or (op.definition in (tf.AddN, tf.ZerosLike) and op.result.dtype is VARIANT)


def is_creator(op: Op) -> bool:
    return op.definition in LIST_OPS and op.definition.operands[0].name != "list"


def operand(op: Op, name: str) -> Value | None:
    return next(
        (value for spec, value in zip(op.definition.operands, op.operands, strict=False) if spec.name == name), None
    )


def declared_shape(op: Op) -> Shape | None:
    """What an op says of the elements' shape."""
    given = operand(op, "element_shape")
    if given is None:
        dims = op.attrs["element_shape"].dims if "element_shape" in op.attrs else None
    else:
        dims = given.dims() if given.type.shape else None  # the scalar -1 leaves even the rank open
    return None if dims is None else tuple(dim if is_nonnegative(dim) else UNKNOWN for dim in dims)


def counts_from_zero(indices: Value) -> bool:
    """Whether these are 0, 1, 2 and so on."""
    if (numbers := indices.ints()) is not None:
        return numbers == tuple(range(len(numbers)))
    source = indices.op
    return (
        source is not None
        and source.definition is tf.Range
        and [x.ints() for x in source.operands[::2]] == [(0,), (1,)]
    )


def equal_length(lengths: Value) -> int | None:
    """The one length that a split gives all its parts."""
    distinct = set(lengths.ints() or ())
    return distinct.pop() if len(distinct) == 1 else None


def _first_dim(value: Value) -> Dim:
    return value.shape[0] if value.type.shape else UNKNOWN


def _written(op: Op) -> list[Shape | None]:
    """The shape of the elements that an op writes, if it writes any."""
    if item := operand(op, "item"):
        return [item.type.shape]
    if stack := operand(op, "stack"):
        return [stack.shape[1:] if stack.type.shape else None]
    if joined := operand(op, "joined"):
        length = equal_length(op.operands[2])
        return [(UNKNOWN if length is None else length, *joined.shape[1:]) if joined.type.shape else None]
    return []


def _lengths(op: Op) -> list[Dim]:
    """The length that an op may give a list. An operand that has not been inferred yet says nothing."""
    if any(value.type.shape is None for value in map(partial(operand, op), ("count", "stack")) if value):
        return []
    match op.definition.short_name:
        case "EmptyTensorList":
            return [0]
        case "TensorListReserve" | "TensorListResize":
            dims = op.operands[1].dims() if op.operands[1].type.shape == () else None
            return [dims[0] if dims and is_nonnegative(dims[0]) else UNKNOWN]
        case "TensorListFromTensor":
            return [_first_dim(op.operands[0])]
        case "TensorListScatterIntoExistingList" if counts_from_zero(op.operands[2]):
            return [_first_dim(op.operands[1])]
        case "TensorListSetItem" if not op.attrs["resize_if_index_out_of_bounds"]:
            return []
    return [UNKNOWN] if op.definition in LIST_OPS and op.result.dtype is VARIANT else []


def _common(dims: Iterable[Dim]) -> Dim:
    distinct = set(dims)
    return distinct.pop() if len(distinct) == 1 else UNKNOWN


class Family:
    def __init__(self) -> None:
        self.values: list[Value] = []
        self.ops: list[Op] = []
        # What has been seen so far. UNKNOWN is a size that may differ between elements, or between lists.
        self.length: Dim | None = None
        self._written: Shape | None = None
        self._declared: dict[Op, Shape | None] = {}  # by the op that makes a list, and checks each write against it
        self._expected: Shape | None = None  # by an op that reads; it counts only while nothing has been written
        self._has_mixed_ranks = False

    @property
    def dtype(self) -> DType | None:
        dtypes = {op.attrs["element_dtype"] for op in self.ops if "element_dtype" in op.attrs}
        return dtypes.pop() if len(dtypes) == 1 else None

    @property
    def element(self) -> Shape | None:
        seen = self._expected if self._written is None else self._written
        shapes = [shape for shape in (seen, *self._declared.values()) if shape is not None]
        if self._has_mixed_ranks or len(set(map(len, shapes))) != 1:
            return None
        dims = []
        for axis, candidates in enumerate(zip(*shapes, strict=True)):
            promised = [UNKNOWN if shape is None else shape[axis] for shape in self._declared.values()]
            if (dim := _common(promised)) is UNKNOWN and seen is not None:
                dim = _common([seen[axis], *(each for each in candidates if each is not UNKNOWN)])
            dims.append(dim)
        return tuple(dims)

    @property
    def is_understood(self) -> bool:
        writes = [shape for op in self.ops for shape in _written(op)]
        return self.dtype not in (None, VARIANT) and self.element is not None and None not in writes

    def observe(self, op: Op) -> None:
        for length in _lengths(op):
            self.length = length if self.length is None else _common([self.length, length])
        declared = declared_shape(op)
        if is_creator(op):
            earlier = self._declared.get(op)
            self._declared[op] = declared if earlier is None else join(earlier, declared) or earlier
        elif self._expected is None and declared is not None:
            self._expected = tuple(dim if isinstance(dim, int) else UNKNOWN for dim in declared)
        for shape in _written(op):
            if shape is not None:
                self._has_mixed_ranks |= self._written is not None and len(shape) != len(self._written)
                self._written = shape if self._written is None else join(self._written, shape)

    def predict(self, op: Op) -> None:
        """Give the results of an op that reads the shapes that are known so far."""
        length, element = self.length, self.element
        if length is None:
            return
        if op.definition is tf.TensorListLength:
            op.result.type = tensor_type(op.result.dtype, ())
            op.result.contents = np.array(length, np.int32 if is_static([length]) else object)
        if element is None:
            return
        match op.definition.short_name:
            case "TensorListGetItem":
                shapes = [element]
            case "TensorListPopBack":
                shapes = [None, element]
            case "TensorListStack":
                shapes = [(length, *element)]
            case "TensorListGather":
                indices = op.operands[1]
                shapes = [(UNKNOWN if indices.constant is None else indices.constant.size, *element)]
            case "TensorListConcat" | "TensorListConcatV2" if element:
                shapes = [(length * element[0], *element[1:]), (length,)]
            case "TensorListElementShape":
                shapes = [(len(element),)]
            case _:
                return
        for result, shape in zip(op.results, shapes, strict=True):
            result.type = tensor_type(result.dtype, shape)


def find_families(body: Block) -> dict[Value, Family] | None:
    """The family of each list; None if any is made or used by an op that is not about lists."""
    families: dict[Value, Family] = {}
    links: dict[Value, list[list[Value]]] = {}
    made: set[Value] = set()
    uses = 0
    list_ops = []
    for op in body.walk():
        if is_list_op(op):
            list_ops.append(op)
            groups = [(op.results, op.operands)]
        else:
            groups = [(slot.outlets, slot.inlets) for slot in slots(op)] if op.definition in HOLDERS else []
        for outputs, inputs in groups:
            group = [value for value in (*outputs, *inputs) if value.dtype is VARIANT]
            made.update(outputs)
            uses += sum(value.dtype is VARIANT for value in inputs)
            for value in group:
                links.setdefault(value, []).append(group)
    if not made.issuperset(links) or uses != sum(len(value.uses) for value in links):
        return None
    for op in list_ops:
        start = list_of(op)
        if start.dtype is not VARIANT:
            return None
        if start not in families:
            family = families[start] = Family()
            family.values.append(start)
            for value in family.values:  # which grows meanwhile
                for linked in (linked for group in links[value] for linked in group if linked not in families):
                    families[linked] = family
                    family.values.append(linked)
        families[start].ops.append(op)
    return families


def list_of(op: Op) -> Value:
    return op.result if is_creator(op) else op.operands[0]


def learn_shapes(body: Block, families: dict[Value, Family]) -> None:
    """Infer the block, going over each loop or branch again until it shows nothing new about its lists.

    A loop may carry what it read from one list into the next, so that neither's shape can be proven first. Its first
    iteration gives both a start. A size that is made inside a loop gets a new symbol on each round, and so comes out
    as one that may differ.
    """
    for outer in body.ops():
        ops = nest(outer)
        accesses = [(op, families[list_of(op)]) for op in ops if is_list_op(op)]
        if not accesses:
            try_infer(outer)
            continue
        proven = Checkpoint(ops)
        for infer in (infer_first_iteration, try_infer):
            before, after = None, _knowledge(accesses)
            while before != after:
                proven.restore()
                for op, family in accesses:
                    family.predict(op)
                infer(outer)
                for op, family in accesses:
                    family.observe(op)
                before, after = after, _knowledge(accesses)


def _knowledge(accesses: list[tuple[Op, Family]]) -> list[object]:
    return [(family.length, family.element) for _, family in accesses]
