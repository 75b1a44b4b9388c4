"""TensorLists and TensorArrays become dense tensors, which loops and branches can carry."""

from __future__ import annotations

from ...converter.errors import Unsupported
from ...converter.ir import UNKNOWN, Block, Constant, Module, Op, Shape, TensorType, Value, rewrite, tensor_type, tf
from ...converter.ir.inference import infer_block
from ...converter.ir.types import INT32
from ...converter.ops.control import HOLDERS, Checkpoint
from ...converter.ops.lists import ARRAY_VERBS, LIST_OPS
from .. import control_flow
from ..control_flow import Slot, add_slot, are_equal, drop_slots, feeders, slots
from ..refusals.report import refusal
from ..registry import register
from .allocation import Witnesses, delay_creation
from .arrays import arrays_to_lists, stack_whole_list
from .dense import DenseList, ListBuilder
from .families import Family, find_families, is_creator, is_list_op, learn_shapes, list_of, operand


@register("lower-tensor-lists")
def lower_tensor_lists(module: Module) -> None:
    """Hold each TensorList or TensorArray in a tensor with one more axis than its elements."""
    bodies = [
        function.body
        for function in module.functions.values()
        if any(op.definition in LIST_OPS or op.definition in ARRAY_VERBS for op in function.body.walk())
    ]
    if not bodies:
        return
    for body in bodies:
        arrays_to_lists(body)
    # This also removes the lists that nothing reads, which may have no dense form.
    rewrite(module, [*control_flow.RULES, stack_whole_list])
    for body in bodies:
        _lower_lists(body)


def _lower_lists(body: Block) -> None:
    """Lists that cannot be lowered stay, and `legalize` reports them or the op that hides their shapes."""
    families = find_families(body)
    if not families:
        return
    distinct = list(dict.fromkeys(families.values()))
    for family in distinct:
        _repeat_declared_shape(family)
    delay_creation(body)
    proven = Checkpoint(body.walk())
    learn_shapes(body, families)
    if all(family.is_understood for family in distinct):
        _Lowering(body, families).run()
        infer_block(body)
    else:
        proven.restore()


def _repeat_declared_shape(family: Family) -> None:
    """TensorListElementShape gives what the list was made with, however little that says."""
    declared = [operand(op, "element_shape") for op in family.ops if is_creator(op)]
    first = declared[0] if declared else None
    if first is None or first.constant is None or not all(each and are_equal(first, each) for each in declared):
        return
    for op in family.ops:
        if op.definition is tf.TensorListElementShape:
            op.result.replace_uses(Value.of(Constant.of(first.array(), op.result.dtype), op.location))


class _Lowering:
    def __init__(self, body: Block, families: dict[Value, Family]) -> None:
        self._body = body
        self._families = families
        self._dense: dict[Value, DenseList] = {}
        learnt = {family: family.element or () for family in dict.fromkeys(families.values())}
        creators = {family: list(filter(is_creator, family.ops)) for family in learnt}
        witnesses = Witnesses(body, {op: learnt[family] for family in learnt for op in creators[family]})
        # A size that cannot be known where the list is made is treated like one that varies.
        self._shapes: dict[Family, Shape] = {
            family: tuple(
                dim if all(witnesses.knows(op, axis, dim) for op in creators[family]) else UNKNOWN
                for axis, dim in enumerate(shape)
            )
            for family, shape in learnt.items()
        }
        self._dtypes = {family: dtype for family in learnt if (dtype := family.dtype)}
        self._sizes = {op: witnesses.sizes(op, self._shapes[family]) for family in learnt for op in creators[family]}

    def run(self) -> None:
        ops = self._body.walk()
        widened: list[tuple[Slot, list[Slot]]] = []
        for op in ops:
            if is_list_op(op):
                self._lower(op)
            elif op.definition in HOLDERS:
                widened += [(slot, self._widen(slot)) for slot in slots(op) if slot.outlets[0] in self._families]
        replaced: dict[Op, set[int]] = {}
        for old, parts in widened:
            replaced.setdefault(old.holder, set()).add(old.position)
            for feeder, inlet in zip(feeders(old.holder), old.inlets, strict=True):
                for part, tensor in zip(parts, filter(None, self._dense[inlet]), strict=True):
                    feeder.set_operand(part.position, tensor)
        for holder, positions in replaced.items():
            drop_slots(holder, positions)
        for op in filter(is_list_op, ops):
            op.erase()

    def _lower(self, op: Op) -> None:
        family = self._families[list_of(op)]
        builder = ListBuilder(op, self._dtypes[family], self._shapes[family], self._sizes.get(op, ()))
        try:
            results = builder.build(*[self._dense.get(value, value) for value in op.operands])
        except Unsupported as failure:
            raise refusal({op: str(failure)}) from None
        for old, new in zip(op.results, results, strict=True):
            if isinstance(new, DenseList):
                self._dense[old] = new
            else:
                old.replace_uses(new)

    def _widen(self, slot: Slot) -> list[Slot]:
        """New slots for a list's tensors. They are fed later, once the regions have been lowered."""
        family = self._families[slot.outlets[0]]
        shape = self._shapes[family]
        forms = [(self._dtypes[family], shape)]
        if any(dim is UNKNOWN for dim in shape):
            forms.append((INT32, (len(shape),)))
        parts = [add_slot(slot.holder, TensorType(dtype), slot.inlets) for dtype, _ in forms]
        for part, (dtype, dims) in zip(parts, forms, strict=True):
            for outlet in part.outlets:
                outlet.type = tensor_type(dtype, (UNKNOWN, *dims))
        for old, *tensors in zip(slot.outlets, *[part.outlets for part in parts], strict=True):
            self._dense[old] = DenseList(*tensors)
        return parts
