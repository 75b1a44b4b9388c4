"""Passes that know nothing of any particular op."""

from __future__ import annotations

from fnmatch import fnmatchcase

from ..converter.ir import UNKNOWN, Attributes, Block, Effect, Module, Op, Value, rewrite
from ..converter.ir.effects import is_dead, is_pure, ordering_constraints
from ..converter.ir.inference import infer_block
from . import control_flow
from .inline import remove_unused_functions
from .registry import Option, register


@register("strip-attributes", keep=Option("", "a wildcard pattern for the names of attributes to keep"))
def strip_attributes(module: Module, keep: str) -> None:
    """Remove attributes that do not change what is computed: devices, colocation, and notes on functions."""

    def kept(attrs: Attributes) -> Attributes:
        patterns = (keep, "sym_name", "tf.entry_function", "tf_saved_model.*")  # in MLIR text, these are the interface
        return {name: value for name, value in attrs.items() if any(fnmatchcase(name, each) for each in patterns)}

    module.attrs = kept(module.attrs)
    for function in module.functions.values():
        function.attrs = kept(function.attrs)
    for op in module.walk():
        hints = {name for name in op.attrs if name[:1] == "_" or name == "device"}
        if hints:
            op.attrs = {name: value for name, value in op.attrs.items() if name not in hints or fnmatchcase(name, keep)}


@register("infer-shapes")
def infer_shapes(module: Module) -> None:
    """Work out the shape of every tensor, following unknown sizes as symbols."""
    for function in module.functions.values():
        infer_block(function.body)


@register("fold-constants")
def fold_constants(module: Module) -> None:
    """Compute what does not depend on the inputs, and drop identities and branches that are never taken."""
    rewrite(module, control_flow.RULES)


@register("dce")
def eliminate_dead_code(module: Module) -> None:
    """Remove ops and functions that neither an output nor a side effect needs."""
    for op in reversed(module.walk()):
        if is_dead(op):
            op.erase()
    remove_unused_functions(module)


@register("cse")
def eliminate_common_subexpressions(module: Module) -> None:
    """Merge ops that compute the same thing."""
    for function in module.functions.values():
        _merge_duplicates(function.body, {})


def _merge_duplicates(block: Block, available: dict[object, Op]) -> None:
    added, ops = [], block.ops()
    earlier = ordering_constraints(block) if any(op.definition.effect is Effect.READ for op in ops) else {}
    for op in ops:
        for region in op.regions:
            _merge_duplicates(region, available)
        is_read = op.definition.effect is Effect.READ
        if op.regions or not op.results or not (is_read or is_pure(op)):
            continue
        key = _sizes_key(op) or _computation_key(op)
        if is_read:  # two reads agree if the same write comes last before both
            key = (*key, block, *earlier[op])
        first = available.setdefault(key, op)
        if first is op:
            added.append(key)
            continue
        for old, new in zip(op.results, first.results, strict=True):
            for user, _ in old.uses:
                user.stale |= old.type != new.type  # the two may have named one size by two symbols
            old.replace_uses(new)
        op.erase()
    for key in added:
        del available[key]


def _sizes_key(op: Op) -> tuple[object, ...] | None:
    """Shape arithmetic that inference can follow is known by its value, whichever tensor it was read from."""
    contents = op.result.contents
    if contents is None or contents.dtype != object or len(op.results) > 1:
        return None
    sizes = tuple(contents.flat)
    return None if any(size is UNKNOWN for size in sizes) else (op.result.type, sizes)


def _computation_key(op: Op) -> tuple[object, ...]:
    dtype, _, quantization = op.result.type
    return op.definition, dtype, quantization, frozenset(op.attrs.items()), *map(_operand_key, op.operands)


def _operand_key(value: Value) -> object:
    return value if value.constant is None else (value.constant.identity(), value.type.quantization)
