"""The forms of a recurrent layer other than a loop."""

from __future__ import annotations

from ...converter.errors import ModelError, Unsupported
from ...converter.ir import Module, rewrite
from ...converter.ops.control import WHILE
from .. import control_flow
from ..context import Observer
from .counting import counter_of
from .fusing import fuse, lstm_in
from .unrolling import unroll

MAX_UNROLLED_OPS = 200_000


def unroll_loops(module: Module, observer: Observer) -> None:
    """Outer loops go first, since an inner one may count up to the outer's index."""
    ops_left, kept = MAX_UNROLLED_OPS, []
    while loops := [op for op in module.walk() if op.definition is WHILE and op not in kept]:
        for loop in loops:
            if any(outer.regions[1].encloses(loop.block) for outer in loops if outer.block) or loop.block is None:
                continue
            counter = counter_of(loop)
            if counter is None:
                kept.append(loop)
                continue
            if not isinstance(counter.end, int):
                raise ModelError(
                    f"--rnn unroll needs to know how many steps {loop.location!r} takes; "
                    "give the length with --input-tensor NAME=1,STEPS,..., or use --rnn loop"
                )
            ops_left -= max(counter.end - counter.start, 0) * len(loop.regions[1].walk())
            if ops_left < 0:
                raise ModelError(
                    f"unrolling the {counter.end - counter.start} steps of {loop.location!r} would make more than "
                    f"{MAX_UNROLLED_OPS} ops; use --rnn loop"
                )
            unroll(loop, counter, counter.end)
        rewrite(module, control_flow.RULES)
    for loop in kept:
        observer.note(f"{loop.location!r} stays a loop: its data decides when it ends")


def fuse_loops(module: Module, observer: Observer) -> None:
    has_fused = False
    for loop in [op for op in module.walk() if op.definition is WHILE]:
        lstm = lstm_in(loop)
        try:
            if lstm is None:
                raise Unsupported("only an LSTM with the default activations and no mask has a fused kernel")
            if not module.entry_points[0].body.encloses(loop.block):
                raise Unsupported("the interpreter can reset the state of the first signature only")
            if not isinstance(lstm.sequence.shape[1], int):
                raise ModelError(f"--rnn fused needs a batch size for the state of {loop.location!r}; add --batch-size")
            fuse(lstm)
            has_fused = True
        except Unsupported as reason:
            observer.note(f"{loop.location!r} stays a loop: {reason}")
    if has_fused:
        rewrite(module)
        observer.note("a fused LSTM keeps its state between calls; reset the interpreter's variables after each")
