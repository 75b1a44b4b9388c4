"""Lowering StableHLO, in the order of execution: each op's lowering depends on all that is known of its operands."""

from __future__ import annotations

from collections.abc import Sequence

from ...converter.errors import ModelError, ShapeError, UnknownRank, Unsupported
from ...converter.ir import YIELD, Block, Builder, Module, Op, OpDef, TensorType, Value, rewrite, tf, tfl
from ...converter.ir.dims import spell
from ...converter.ir.folding import fold
from ...converter.ir.inference import infer, may_equal, try_infer
from ...converter.ir.types import BOOL
from ...converter.ir.written import OpaqueType
from ...converter.ops import control
from ...converter.ops.sizes import reshape, size_of
from ...converter.ops.stablehlo import families as families
from ...converter.ops.stablehlo.dialect import lower, name_of
from ..control_flow import are_equal, drop_slots
from ..refusals.report import refusal
from . import DIALECTS, ranges, shapes, spellings
from .equal_sizes import EqualSizes
from .quantized import QuantizedTypes


def legalize(module: Module) -> bool:
    """Returns whether any of it was quantized."""
    failures: dict[Op, Unsupported] = {}
    is_quantized = False
    for function in module.functions.values():
        try:
            types = QuantizedTypes(function.body)
            _Lowering(types, failures).run(function.body)
            types.finish()
        except Unsupported as failure:
            raise ModelError(
                f"the function {function.name!r} has a quantized type that TFLite lacks: {failure}"
            ) from None
        is_quantized |= bool(types)
    rewrite(module, [*shapes.RULES, *ranges.RULES, *spellings.RULES])
    failures = {op: failure for op, failure in failures.items() if op.block is not None}
    if failures:
        raise refusal({op: x for op, x in failures.items() if not isinstance(x, UnknownRank)} or failures)
    return is_quantized


class _Lowering:
    def __init__(self, types: QuantizedTypes, failures: dict[Op, Unsupported]) -> None:
        self._types = types
        self._failures = failures
        self._sizes = EqualSizes()

    def run(self, block: Block) -> None:
        for op in block.ops():
            if op.definition.dialect in DIALECTS:
                self._lower(op)
            elif op.definition is not YIELD:
                self._pass_over(op)

    def _pass_over(self, op: Op) -> None:
        """An op of another dialect may compute an operand, or hold StableHLO in a region."""
        try:
            infer(op)
        except Unsupported as failure:
            op.stale = True
            if op.definition is tf.EnsureShape:  # an input is not of the size that the code was exported for
                self._failures[op] = failure
        if op.regions:
            for region in op.regions:
                self.run(region)
            try_infer(op)
        elif not op.stale and (folded := fold(op)) is not None:
            _replace(op, folded)

    def _lower(self, op: Op) -> None:
        b = Builder.in_front_of(op)
        try:
            match op.definition.short_name:
                case "while":
                    self._loop(op)
                case "case" | "if":
                    self._branch(op)
                case "tuple":  # it goes with the last op that reads it
                    op.definition = OpDef(op.definition.dialect, "tuple")
                    raise Unsupported("TFLite has no tuples")
                case "get_tuple_element" if name_of(op.operands[0]) == "tuple" and (source := op.operands[0].op):
                    _replace(op, [source.operands[op.attrs["index"].number]])
                case _:
                    _check_dtypes(op)
                    self._sizes.learn_from(op)
                    results = self._types.lower(b, op, lambda operands: lower(b, op, list(operands)))
                    if len(results) != len(op.results):
                        raise ShapeError(f"it has {len(op.results)} results, where {len(results)} are expected")
                    _replace(op, [_as_declared(b, new, old.type) for old, new in zip(op.results, results, strict=True)])
        except Unsupported as failure:
            self._failures[op] = failure

    def _loop(self, op: Op) -> None:
        """JAX carries all that the body reads, weights and sizes too. XLA's loops keep their shapes."""
        if len(op.regions) != 2 or {len(op.regions[1].results), len(op.results)} != {len(op.operands)}:
            raise ShapeError("it needs a condition, and a body that returns all that it carries")
        body, fixed = op.regions[1], set()
        for position, initial in enumerate(op.operands):
            following = body.results[position]
            outlets = [op.results[position], *[region.arguments[position] for region in op.regions]]
            if following is outlets[-1] or are_equal(following, initial):
                fixed.add(position)
            for outlet in outlets:
                outlet.type = initial.type
                if position in fixed:
                    outlet.replace_uses(initial)
        op.definition, op.attrs = control.WHILE, {}
        drop_slots(op, fixed)
        for region in op.regions:
            self.run(region)
        for initial, following in zip(op.operands, body.results, strict=True):
            _check_shape(following, initial.type)

    def _branch(self, op: Op) -> None:
        """Only the branch that is taken needs a lowering: the others may be for other platforms."""
        [selector], regions, is_case = op.operands, list(op.regions), op.definition.short_name == "case"
        if (known := selector.ints()) is not None and op.block is not None:
            index = known[0] if is_case else not known[0]
            taken = regions[index if 0 <= index < len(regions) else -1]
            self.run(taken)
            for nested in taken.ops()[:-1]:
                op.block.insert(nested, op)
            _replace(op, list(taken.results))
            return
        source = selector.op
        if is_case and len(regions) == 2 and source and source.definition is tfl.cast and source.data.dtype is BOOL:
            op.set_operand(0, source.data)
            op.regions, is_case = regions[::-1], False
        op.definition, op.attrs = control.CASE_REGION if is_case else control.IF_REGION, {}
        for region in regions:
            self.run(region)
        try_infer(op)


def _replace(op: Op, values: Sequence[Value]) -> None:
    for old, new in zip(op.results, values, strict=True):
        old.replace_uses(new)
    op.erase()


def _check_dtypes(op: Op) -> None:
    for value in (*op.operands, *op.results):
        if isinstance(value.dtype, OpaqueType):
            raise Unsupported(f"TFLite has no type {value.dtype.name[:200]}")


def _check_shape(value: Value, declared: TensorType) -> None:
    shape, expected = value.type.shape, declared.shape
    if value.dtype is not declared.dtype:
        raise ShapeError(f"its result is {value.dtype}, where {declared.dtype} is declared")
    if shape is not None and expected is not None:  # noqa: SIM102
        if len(shape) != len(expected) or not all(map(may_equal, shape, expected)):
            raise ShapeError(f"its result has shape {spell(shape)}, where {spell(expected)} is declared")


def _as_declared(b: Builder, value: Value, declared: TensorType) -> Value:
    """Later lowerings may need a size that the text declares and that inference cannot follow."""
    _check_shape(value, declared)
    if declared.shape is None or value.type.static_shape is not None:
        return value
    pairs = list(zip(declared.shape, value.shape, strict=True))
    if all(isinstance(own, int) or not isinstance(dim, int) for dim, own in pairs):
        return value
    return reshape(
        b, value, [dim if isinstance(dim, int) else size_of(b, value, axis) for axis, (dim, _) in enumerate(pairs)]
    )
