"""A placement on devices, in words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ..converter.devices.placement import PlacedOp, Placement
from .terminal import printable, say

_KINDS_SHOWN = 4


def spell_time(microseconds: float) -> str:
    return f"{microseconds / 1e3:,.2f} ms" if microseconds >= 999.5 else f"{microseconds:.0f} us"


def spell_estimate(placement: Placement) -> str:
    parts = {"compute": placement.compute, "transfer": placement.transfer, "requantization": placement.requantization}
    detail = ", ".join(f"{name} {spell_time(time)}" for name, time in parts.items() if time)
    total = f"{spell_time(placement.microseconds)}{f' ({detail})' if placement.transfer else ''}"
    doubt = "" if placement.is_optimal else "; a cheaper placement may exist"
    return f"{total}, against {spell_time(placement.cpu_alone)} on the cpu alone{doubt}"


def spell_kinds(ops: Sequence[PlacedOp]) -> str:
    shown = Counter(op.op for op in ops).most_common(_KINDS_SHOWN)
    others = len(ops) - sum(count for _, count in shown)
    return ", ".join([*(f"{count} {name}" for name, count in shown), *([f"{others} more"] if others else [])])


def by_reason(placement: Placement) -> dict[str, list[PlacedOp]]:
    groups: dict[str, list[PlacedOp]] = {}
    for op in placement.fallbacks:
        groups.setdefault(op.reason or "", []).append(op)
    return groups


def show_placement(placement: Placement) -> None:
    """The summary after a conversion."""
    shares = []
    for device in placement.devices:
        own = [partition for partition in placement.partitions if partition.device == device]
        count = sum(len(partition.ops) for partition in own)
        share = f"{device} {_counted(count, 'op')}"
        shares.append(f"{share} in {_counted(len(own), 'partition')}" if own else share)
    say(printable(", ".join(shares)), "devices")
    say(f"  estimate  {spell_estimate(placement)}")
    for reason, ops in by_reason(placement).items():
        say(printable(f"  on cpu    {spell_kinds(ops)}: {reason}"))


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
