"""What a conversion and an inspection do about `--devices`. Without it, they import nothing for it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..converter.ir import Module
from ..passes.context import Context
from .stages import Stages

if TYPE_CHECKING:
    from ..converter.devices.choosing import Devices
    from ..converter.devices.placement import Placement


def devices_of(specs: Any) -> Devices | None:
    """`specs` is the checked option."""
    if specs is None:
        return None
    from ..converter.devices.choosing import choose_devices

    return choose_devices(specs)


def placement_of(module: Module, context: Context) -> Placement | None:
    if context.devices is None:
        return None
    from ..passes.devices.placing import describe_placement, hazard_notes

    with Stages(context.observer).run("place"):
        for note in hazard_notes(module, context.devices):
            context.observer.note(note)
        return describe_placement(module, context.devices)
