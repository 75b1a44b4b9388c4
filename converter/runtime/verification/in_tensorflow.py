"""The source, loaded and run by TensorFlow. This changes TensorFlow's settings, so it belongs in a worker."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...errors import ModelError
from ...formats.tensorflow import Selection
from ...formats.tensorflow.files import find_model_file, keras_suffix, parse_model
from ...formats.tensorflow.signatures import choose_meta_graph
from . import graph_edits as edits
from .interfaces import Arrays, Binding, Interface, RunError, Slot, lacking_inputs, pair_names, pair_signature
from .loaders import GraphLoader, Loader, ObjectLoader, Run, tensorflow

_MAX_CAUSE_LENGTH = 300
_CHANGES_STATE = re.compile(
    r"Assign.*|.*Apply.*|(Resource)?Scatter(?!Nd$).*|ResourceStridedSliceAssign|LookupTable(Insert|Remove).*"
)
_NEEDS_TPU = re.compile(r"\bTPU(Partitioned|OrdinalSelector|Replicate|CompilationResult)|DistributedTPU\b")
_COMPILE_AT_ONCE = "--tf_xla_enable_lazy_compilation=false"
_HALVES = (14, 19)  # DT_BFLOAT16 and DT_HALF


class _Bound(NamedTuple):
    key: str  # the source's
    inputs: dict[str, str]  # by the converted model's names: a key or a tensor
    outputs: dict[str, str]
    slots: dict[str, Slot]
    is_whole: bool  # the signature as it was saved, with no cut and no other shapes


class TensorFlowSource:
    def __init__(self, path: Path, selection: Selection, scratch: Path) -> None:
        os.environ.update(KERAS_BACKEND="tensorflow", CUDA_VISIBLE_DEVICES="-1", TF_XLA_FLAGS=_COMPILE_AT_ONCE)
        file, renamed = find_model_file(path), selection.keys
        if suffix := keras_suffix(file):
            from ...formats.tensorflow.keras import export_keras_file

            renamed = export_keras_file(file, suffix, scratch, selection.allow_python_code)
            file = find_model_file(scratch)
        stored = parse_model(file)
        meta_graph = choose_meta_graph(stored, selection.tags)
        # The graph optimizer can itself be wrong.
        tensorflow().config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
        self._path = path
        with self._loading():
            if stored.is_saved_model and meta_graph.object_graph_def.nodes and selection.checkpoint is None:
                self._loader: Loader = ObjectLoader(file.parent, meta_graph)
            else:
                self._loader = GraphLoader(file, meta_graph, stored.is_saved_model, selection.checkpoint)
        self._offered = {
            key: _interface(signature, renamed)
            for key, signature in meta_graph.signature_def.items()
            if not key.startswith("__saved_model_")
        }
        self._bound: dict[str, _Bound] = {}
        self._runs: dict[str, Run] = {}

    def bind(self, key: str, wanted: Interface) -> Binding:
        own_key = pair_signature(key, self._offered) if self._offered else key
        offered, notes = self._offered.get(own_key, Interface({}, {})), []

        def find(name: str) -> str | None:
            return edits.find_tensor(self._loader.flat(own_key).nodes, name)

        with self._loading():
            inputs = pair_names("input", wanted.inputs, offered.inputs, notes, find)
            outputs = pair_names("output", wanted.outputs, offered.outputs, notes, find)
            slots = {
                name: offered.inputs.get(own, wanted.inputs[name]._replace(shape=None)) for name, own in inputs.items()
            }
            is_whole = set(inputs.values()) == set(offered.inputs) and set(outputs.values()) <= set(offered.outputs)
            is_whole &= all(slots[name].fits(slot.shape) for name, slot in wanted.inputs.items())
            bound = self._bound[key] = _Bound(own_key, inputs, outputs, slots, is_whole)
            if not (is_whole and isinstance(self._loader, ObjectLoader)):
                slots |= self._inner_slots(bound)
            self._runs[key], nodes = self._prepare(bound)
        return Binding(
            slots,
            notes,
            has_state=any(_CHANGES_STATE.fullmatch(node.op) for node in nodes),
            is_random=any(
                "seed2" in node.attr or node.op.startswith(("Rng", "StatefulUniform", "StatefulStandard"))
                for node in nodes
            ),
            takes_sample_rate=any(node.op == "Mfcc" for node in nodes),
            computes_in_half=any("T" in node.attr and node.attr["T"].type in _HALVES for node in nodes),
        )

    def reset(self) -> None:
        with self._loading():
            self._loader.reset()
            self._runs = {key: self._prepare(bound)[0] for key, bound in self._bound.items()}

    def keep_tensors(self) -> None:
        """Start afresh, with runs that `tensors` can follow."""
        self.reset()

    def run(self, key: str, inputs: Arrays) -> Arrays:
        bound = self._bound[key]
        return dict(zip(bound.outputs, _run(self._runs[key], bound, inputs), strict=True))

    def tensors(self, key: str, inputs: Arrays) -> Arrays:
        """What the inputs lead to, outside loops and branches."""
        bound = self._bound[key]
        with self._loading():
            flat = self._loader.flat(bound.key)
            fed, outputs = self._tensors_of(bound)
            needed = edits.above(flat.nodes, outputs, fed, controls=False)
            forks = [name for name in needed if flat.nodes[name].op.endswith(("Switch", "Enter"))]
            inner = edits.below(flat.nodes, forks, until=("Exit", "Merge"))
            inner |= edits.below(flat.nodes, [n for n in forks if flat.nodes[n].op.endswith("Enter")], until=("Exit",))
            computed = edits.below(flat.nodes, fed) - inner
            names = [f"{name}:0" for name in needed if name in computed and flat.nodes[name].op != "Identity"]
            run, _ = self._cut(bound, names)
        arrays = _run(run, bound, inputs)
        return {edits.unwrapped(name).removesuffix(":0"): array for name, array in zip(names, arrays, strict=True)}

    def _tensors_of(self, bound: _Bound) -> tuple[list[str], list[str]]:
        flat, offered = self._loader.flat(bound.key), self._offered.get(bound.key, Interface({}, {}))

        def tensors(names: dict[str, str], keys: dict[str, Slot], in_flat: dict[str, str]) -> list[str]:
            return [in_flat.get(own) or in_flat[keys[own].alias] if own in keys else own for own in names.values()]

        return tensors(bound.inputs, offered.inputs, flat.inputs), tensors(bound.outputs, offered.outputs, flat.outputs)

    def _inner_slots(self, bound: _Bound) -> dict[str, Slot]:
        """A placeholder of a bare graph says more than the converted model does."""
        nodes, slots = self._loader.flat(bound.key).nodes, {}
        for name, tensor in zip(bound.inputs, self._tensors_of(bound)[0], strict=True):
            if (node := nodes[edits.node_of(tensor)]).op == "Placeholder" and bound.slots[name].shape is None:
                shape = node.attr["shape"].shape if "shape" in node.attr else None
                slots[name] = _slot(node.attr["dtype"].type, shape if shape and shape.dim else None)
        return slots

    def _prepare(self, bound: _Bound) -> tuple[Run, list[edits.Proto]]:
        if bound.is_whole and isinstance(self._loader, ObjectLoader):
            offered = self._offered[bound.key]
            inputs = [(own, offered.inputs[own].alias) for own in bound.inputs.values()]
            outputs = [(own, offered.outputs[own].alias) for own in bound.outputs.values()]
            run, nodes = self._loader.whole(bound.key, inputs, outputs)
            if not any(map(edits.needs_xla, nodes)):
                return run, nodes
        return self._cut(bound, self._tensors_of(bound)[1])

    def _cut(self, bound: _Bound, fetched: list[str]) -> tuple[Run, list[edits.Proto]]:
        tf, flat = tensorflow(), self._loader.flat(bound.key)
        fed, _ = self._tensors_of(bound)
        dtypes = {
            tensor: tf.as_dtype(slot.dtype).as_datatype_enum
            for tensor, slot in zip(fed, bound.slots.values(), strict=True)
        }
        unfed = [
            node
            for node in map(flat.nodes.__getitem__, edits.above(flat.nodes, fetched, fed, controls=False))
            if edits.is_entrance(node) and f"{node.name}:0" not in flat.captured
        ]
        # A boolean that the converted model does without is a learning phase, which is false for inference.
        phases = [f"{node.name}:0" for node in unfed if "dtype" in node.attr and node.attr["dtype"].type == tf.bool]
        if lacking := [node.name for node in unfed if f"{node.name}:0" not in phases]:
            raise lacking_inputs(lacking)
        dtypes |= dict.fromkeys(phases, tf.bool.as_datatype_enum)
        edits.drop_unfed_controls(flat.nodes, [*dtypes, *flat.captured])
        run = self._loader.cut(bound.key, dtypes, fetched)
        nodes = map(flat.nodes.__getitem__, edits.above(flat.nodes, fetched, dtypes))
        return lambda arrays: run([*arrays, *[np.False_] * len(phases)]), list(edits.with_functions(flat.graph, nodes))

    @contextlib.contextmanager
    def _loading(self) -> Iterator[None]:
        try:
            yield
        except (tensorflow().errors.OpError, ValueError, TypeError, KeyError, OSError, RuntimeError) as error:
            _refuse_if_for_tpu(error)
            raise ModelError(
                f"TensorFlow cannot load {self._path}, so it cannot be verified: {_cause(error)}"
            ) from None


def _run(run: Run, bound: _Bound, inputs: Arrays) -> list[Any]:
    try:
        results = run([inputs[name].astype(slot.dtype) for name, slot in bound.slots.items()])
    except (tensorflow().errors.OpError, ValueError, TypeError) as error:
        _refuse_if_for_tpu(error)
        raise RunError(_cause(error)) from None
    return list(map(_plain, results))


def _refuse_if_for_tpu(error: Exception) -> None:
    """No other inputs would help."""
    if _NEEDS_TPU.search(str(error)):
        raise ModelError(
            "the source was exported for a TPU, and TensorFlow cannot run it without one; convert it without "
            "--verify, and give `tflc verify` an export of the same model for the CPU"
        ) from None


def _plain(result: Any) -> Any:
    """An array that can be unpickled without TensorFlow."""
    array = np.asarray(result, object if isinstance(result, bytes) else None)
    if array.dtype.names:  # a quantized dtype, or a handle
        return array[array.dtype.names[0]]
    return array.astype(np.float32) if array.dtype.kind == "V" else array


def _cause(error: Exception) -> str:
    """TensorFlow's message, less the stack and the node's definition."""
    text = str(getattr(error, "message", error)).partition("\n\t [[")[0].partition("Original stack trace")[0].strip()
    line = text.rpartition("\n")[2] if "defined at" in text else text
    return " ".join(re.sub(r"\{\{.*?\}\}", "", line).split())[:_MAX_CAUSE_LENGTH]


def _interface(signature: edits.Proto, renamed: Sequence[list[str]] | None) -> Interface:
    """A Keras file's keys are the names of its layers, and those of its export come second."""

    def slots(infos: edits.Proto, names: list[str] | None) -> dict[str, Slot]:
        keys = sorted(infos, key=lambda key: (len(key), key))
        found = {key: _slot(infos[key].dtype, infos[key].tensor_shape, infos[key].name) for key in keys}
        return (
            found
            if names is None
            else {name: found[key]._replace(alias=key) for name, key in zip(names, keys, strict=True)}
        )

    inputs, outputs = renamed or (None, None)
    return Interface(slots(signature.inputs, inputs), slots(signature.outputs, outputs))


def _slot(dtype: int, shape: edits.Proto, alias: str = "") -> Slot:
    sizes = None if shape is None or shape.unknown_rank else tuple(None if d.size < 0 else d.size for d in shape.dim)
    return Slot(np.dtype(tensorflow().as_dtype(dtype).as_numpy_dtype if dtype else object), sizes, alias)
