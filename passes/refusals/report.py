"""The report on ops that cannot be converted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...converter.errors import ModelError, ShapeError, Unsupported
from ...converter.ir import Op

_KINDS_SHOWN = 20


class Fault(NamedTuple):
    op: str
    node: str
    reason: str | None  # None if there is no lowering at all
    is_misfit: bool  # TensorFlow could not run it on these shapes either


class Refusal(ModelError):
    def __init__(
        self, faults: Sequence[Fault], python_lines: Mapping[str, str] | None = None, advice: Sequence[str] = ()
    ) -> None:
        self.faults = faults
        groups: dict[tuple[str, str | None], list[str]] = {}
        for fault in faults:
            groups.setdefault((fault.op, fault.reason), []).append(fault.node)
        lines = [f"{len(faults)} {'op' if len(faults) == 1 else 'ops'} cannot be converted:"]
        for (op, reason), nodes in list(groups.items())[:_KINDS_SHOWN]:
            count = f" ({len(nodes)} nodes), first" if len(nodes) > 1 else ""
            source = f" ({python_lines[nodes[0]]})" if python_lines and nodes[0] in python_lines else ""
            lines.append(f"  {op}{count} at {nodes[0]!r}{source}: {reason or 'no TFLite builtins express it'}")
        if len(groups) > _KINDS_SHOWN:
            lines.append(f"  and more of: {', '.join(dict.fromkeys(op for op, _ in list(groups)[_KINDS_SHOWN:]))}")
        super().__init__("\n".join([*lines, *advice]))


def refusal(reasons: Mapping[Op, Unsupported | str | None]) -> Refusal:
    """One error for all these ops. A node that several signatures share counts once."""
    faults = [
        Fault(op.name.removeprefix("tf."), op.location, str(reason or "") or None, isinstance(reason, ShapeError))
        for op, reason in reasons.items()
    ]
    return Refusal(list(dict.fromkeys(faults)))
