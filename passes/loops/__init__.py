"""Making loops cheaper. The rules look for what `legalize` leaves, so the pass runs straight after it."""

from __future__ import annotations

from ...converter.ir import Module, rewrite
from ...converter.ops.control import WHILE
from .. import control_flow
from ..context import Context
from ..registry import Option, register
from . import blocking, counting, hoisting, stacks

_COUNTING_RULES = [counting.merge_counters, counting.merge_limits, hoisting.hoist_invariants]
_RULES = [
    counting.inline_single_iteration,
    hoisting.project_whole_sequence,
    hoisting.separate_input_from_state,
    hoisting.bias_whole_sequence,
    stacks.keep_only_last_step,
    stacks.merge_repeated_slots,
]


@register("optimize-loops")
def optimize_loops(module: Module) -> None:
    """Merge counters, move invariant ops and input projections out of loops, and carry no more than is needed."""
    if any(op.definition is WHILE for op in module.walk()):
        # The later rules must see each loop's counter in its simplest form.
        rewrite(module, [*control_flow.RULES, *_COUNTING_RULES])
        rewrite(module, [*control_flow.RULES, *_COUNTING_RULES, *_RULES])


@register("choose-rnn-form", form=Option("loop", "--rnn sets it", ("loop", "unroll", "fused")))
def choose_rnn_form(module: Module, form: str, context: Context) -> None:
    """Unroll loops of known length, or replace each LSTM's loop by the fused kernel."""
    if form != "loop":
        from .forms import fuse_loops, unroll_loops

        (unroll_loops if form == "unroll" else fuse_loops)(module, context.observer)


@register("block-loops")
def block_loops(module: Module) -> None:
    """Run each loop that fills a long stack in blocks of steps, so that LiteRT seldom copies the stack."""
    for op in module.walk():
        if op.definition is WHILE:
            blocking.run_in_blocks(op)
