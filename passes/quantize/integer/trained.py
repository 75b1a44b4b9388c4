"""Models that were trained with quantization in them."""

from __future__ import annotations

from ....converter.ir import Module, Op, Replacement, Rewriter, Value, rewrite, rule_on, tfl
from ....converter.ir.folding import lower
from ....converter.ops.fake_quant import AS_PAIR, ROUND_TRIPS
from ..weights.uses import known_floats


def convert_to_pairs(module: Module) -> None:
    @rule_on(ROUND_TRIPS)
    def to_pair(b: Rewriter, op: Op) -> Replacement:
        op.attrs = {**op.attrs, AS_PAIR: True}
        return None if op.stale else lower(b, op, op.operands)[0]

    rewrite(module, [to_pair])


def expand_stored_weights(module: Module) -> None:
    @rule_on([tfl.dequantize])
    def expand(b: Rewriter, op: Op) -> Replacement:
        constant = known_floats(op.result)
        return constant and Value.of(constant, op.data.name)

    rewrite(module, [expand])
