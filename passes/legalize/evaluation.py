"""The last resort for an op on constants that we can neither fold nor lower: TensorFlow's own kernel."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Self

from ...converter.errors import ShapeError, Unsupported
from ...converter.ir import Array, Op, Replacement, Rewriter, Rule, Value
from ...converter.ir.effects import is_pure
from ...converter.ir.folding import MAX_REPEATING_BYTES
from ...converter.ir.rewriter import can_stand_for

if TYPE_CHECKING:
    from ...converter.runtime.worker import Worker

MAX_SECONDS = 120  # for one op, and for the first one's import of TensorFlow


class Evaluator:
    """TensorFlow runs in a process of its own, from the first op that needs it to the end of the block."""

    def __init__(self) -> None:
        self._worker: Worker | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._worker is not None:
            self._worker.close()

    def rule(self, ops: Sequence[Op], wanted: Collection[Value], failures: dict[Op, Unsupported]) -> Rule:
        """Computes the `wanted` values which depend on constants alone, and notes in `failures` why it cannot.

        `ops` are in the order of execution, and include all that those values come from.
        """
        subgraph = _constant_sources(ops, wanted) if wanted else {}

        def evaluate(b: Rewriter, op: Op) -> Replacement:
            if op not in subgraph or any(operand.constant is None for operand in op.operands):
                return None
            from ...converter.runtime.tensorflow import is_self_contained

            if not is_self_contained(op):
                return None
            try:
                values = [b.constant(array, x.dtype) for array, x in zip(self._run(op), op.results, strict=True)]
                if not all(map(can_stand_for, values, op.results)):
                    raise ShapeError("TensorFlow gives results of other shapes than were expected")
            except Unsupported as failure:
                failures.setdefault(op, failure)
                del subgraph[op]
                return None
            return values

        return Rule("evaluate_with_tensorflow", list(dict.fromkeys(op.definition for op in subgraph)), evaluate)

    def _run(self, op: Op) -> list[Array]:
        from ...converter.runtime.tensorflow import Job, Kernels, require_tensorflow
        from ...converter.runtime.worker import Worker, WorkerEnded

        require_tensorflow()
        budget = sum(x.constant.nbytes for x in op.operands if x.constant) + MAX_REPEATING_BYTES
        try:
            if self._worker is None:
                self._worker = Worker()
                self._worker.create(Kernels)
            answer = self._worker.call("run", Job.of(op, with_weights=True), budget, seconds=MAX_SECONDS)
        except WorkerEnded as end:
            self._worker = None
            raise Unsupported(f"on its operands, TensorFlow {end}") from None
        if isinstance(answer, str):
            raise Unsupported(answer)
        return answer


def _constant_sources(ops: Sequence[Op], wanted: Collection[Value]) -> dict[Op, None]:
    constant: set[Op | None] = set()
    for op in ops:
        if not op.regions and is_pure(op) and all(x.constant is not None or x.op in constant for x in op.operands):
            constant.add(op)
    needed = {value.op for value in wanted} & constant
    for op in reversed(ops):
        if op in needed:
            needed.update(operand.op for operand in op.operands)
    return dict.fromkeys(op for op in ops if op in needed and op.definition.dialect == "tf")
