"""Upstream's passes on devices: the tf_device dialect, and target-aware conversion."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...converter.errors import UsageError
from ...converter.ir import Module, Op
from ..registry import Option, register
from .structure import to_verbatim

if TYPE_CHECKING:
    from ...converter.devices.choosing import Devices

_SPECS = Option("gpu,cpu", "devices, as for --devices")
_UNIQUE_NAMES = Option(True, "accepted for upstream's sake; names are always unique in the module")


def _devices(specs: str) -> Devices:
    from ...converter.devices.choosing import choose_devices

    return choose_devices(spec for spec in specs.strip("\"'").split(",") if spec.strip())


@register("tf-device-cluster-formation")
def cluster_formation(module: Module) -> None:
    """Put the ops that have one `device` into the fewest tf_device.launch regions."""
    from ..devices.regions import form_launches

    to_verbatim(module)
    form_launches(module)


@register(
    "cluster-ops-by-policy",
    oplist=Option("", "the ops to cluster, as tf.AddV2,tf.Mul"),
    device_specs=Option("", "or else those that these devices take, as for --devices"),
    policy_name=Option("", "the clusters' attribute `policy`; by default a device's name"),
    min_cluster_size=Option(1, "fewer ops stay as they are"),
)
def cluster_by_policy(module: Module, oplist: str, device_specs: str, policy_name: str, min_cluster_size: int) -> None:
    """Put the pure ops that a policy accepts into the fewest tf_device.cluster regions."""
    from ..devices.regions import form_clusters

    if bool(oplist) == bool(device_specs):
        raise UsageError("cluster-ops-by-policy needs one of the options oplist and device-specs")
    names, devices = oplist.split(","), _devices(device_specs).accelerators if device_specs else ()

    def policy_of(op: Op) -> str | None:
        if op.name in names:
            return policy_name
        return next((policy_name or device.name for device in devices if not device.fault(op)), None)

    to_verbatim(module)
    form_clusters(module, policy_of, min_cluster_size)


@register("tf-device-launch-outlining", globally_unique_func_names=_UNIQUE_NAMES)
def launch_outlining(module: Module, globally_unique_func_names: bool) -> None:
    """Move the region of each tf_device.launch into a function, which a tf_device.launch_func calls."""
    from ..devices.regions import LAUNCH, outline_all

    outline_all(module, LAUNCH)


@register("tf-device-cluster-outlining", globally_unique_func_names=_UNIQUE_NAMES)
def cluster_outlining(module: Module, globally_unique_func_names: bool) -> None:
    """Move the region of each tf_device.cluster into a function, which a tf_device.cluster_func calls."""
    from ..devices.regions import CLUSTER, outline_all

    outline_all(module, CLUSTER)


@register("tf-device-convert-launch-func-to-tf-call")
def launch_func_to_call(module: Module) -> None:
    """Turn each tf_device.launch_func into a tf.PartitionedCall on the same device."""
    from ..devices.regions import launches_to_calls

    launches_to_calls(module)


@register("tfl-target-annotation", device_specs=_SPECS)
def target_annotation(module: Module, device_specs: str) -> None:
    """Mark each tfl op with the first of the devices that takes it, and with how it computes."""
    from ..devices.subgraphs import annotate

    to_verbatim(module)
    annotate(module, _devices(device_specs))


@register(
    "tfl-raise-target-subgraphs",
    skip_raise_cpu_ops=Option(False, "leave the CPU's ops where they are"),
    ignore_inference_type=Option(False, "let float and quantized ops share a subgraph"),
)
def raise_target_subgraphs(module: Module, skip_raise_cpu_ops: bool, ignore_inference_type: bool) -> None:
    """Move the marked ops into the fewest functions that each have one device."""
    from ..devices.subgraphs import raise_subgraphs

    raise_subgraphs(module, skip_raise_cpu_ops, ignore_inference_type)


@register("tfl-get-alternative-subgraph", device_specs=_SPECS)
def get_alternative_subgraph(module: Module, device_specs: str) -> None:
    """Copy each subgraph for the other devices that can run it, in the forms that they take."""
    from ..devices.subgraphs import add_alternatives

    add_alternatives(module, _devices(device_specs))


@register("tfl-compute-cost", device_specs=_SPECS)
def compute_cost(module: Module, device_specs: str) -> None:
    """Give each subgraph its estimated compute, in microseconds."""
    from ..devices.subgraphs import compute_costs

    compute_costs(module, _devices(device_specs))


@register("tfl-pick-subgraphs", device_specs=_SPECS)
def pick(module: Module, device_specs: str) -> None:
    """Point the calls at the subgraphs of least estimated compute, transfer and requantization."""
    from ..devices.subgraphs import pick_subgraphs

    pick_subgraphs(module, _devices(device_specs))
