"""Placing a model's ops on devices. Without `--devices`, these passes do nothing and import nothing."""

from __future__ import annotations

from ...converter.ir import Module
from ..context import Context
from ..registry import register


@register("fit-devices")
def fit_devices(module: Module, context: Context) -> None:
    """Rewrite ops into forms that a device takes, where the cheapest placement has them run there."""
    if context.devices:
        from .placing import fit_to_devices

        fit_to_devices(module, context.devices, context.target)


@register("order-by-device")
def order_by_device(module: Module, context: Context) -> None:
    """Group the ops of the cheapest placement into the fewest partitions."""
    if context.devices:
        from .placing import order_by_partition

        order_by_partition(module, context.devices)
