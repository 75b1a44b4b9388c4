"""Keras files hold layers' settings, not a graph. Keras rebuilds the model, and TensorFlow traces it."""

from __future__ import annotations

import importlib
import json
import shutil
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import ModelError
from ...runtime.tensorflow import quietly
from .signatures import DEFAULT_KEY

_CODE_CLASSES = ("Lambda", "__lambda__")
_PATH_SETTINGS = ("vocabulary", "filepath")  # of lookup layers, and of TFSMLayer
_WEIGHTS = "model.weights.h5"
_MAX_CAUSE_LENGTH = 300


class LayerNames(NamedTuple):
    """The keys for a signature's inputs and outputs, in order. Not every layer's name is valid as TensorFlow's."""

    inputs: list[str]
    outputs: list[str]


def export_keras_file(file: Path, suffix: str, folder: Path, allow_python_code: bool) -> LayerNames:
    """Write the model to `folder` as a SavedModel with one signature."""
    with quietly():
        try:
            # Keras goes by a file's name. It must load the same description that is searched here.
            copy = Path(shutil.copyfile(file, folder / f"model{suffix}"))
            version, config = _read_config(file, suffix)
            if not allow_python_code:
                _check_layers(file, config)
            _check_weights(file, copy)
            keras = _library("tf_keras" if version.startswith(("1.", "2.")) else "keras", file)
            model = keras.models.load_model(copy, compile=False, safe_mode=not allow_python_code)
            return export_keras_model(_library("tensorflow", file), model, folder)
        except ModelError:
            raise
        except Exception as error:  # Keras reports a bad file with any kind of exception
            innermost = str(error).rpartition("Exception encountered: ")[2].partition("Full object config")[0]
            cause = " ".join(innermost.split())[:_MAX_CAUSE_LENGTH].rstrip(".")
            raise ModelError(
                f"Keras cannot load {str(file)!r}: {cause}; "
                "if the file is whole, load it where its custom layers are defined, and export a SavedModel"
            ) from None


def _library(name: str, file: Path) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise ModelError(
            f"{str(file)!r} is a Keras file, and reading one needs TensorFlow; run pip install 'tflc[tensorflow]'"
        ) from None


def _read_config(file: Path, suffix: str) -> tuple[str, object]:
    """The version of Keras that wrote the file, and the model's description."""
    if suffix == ".keras":
        with zipfile.ZipFile(file) as archive:
            return json.loads(archive.read("metadata.json"))["keras_version"], json.loads(archive.read("config.json"))
    with _library("h5py", file).File(file, "r") as stored:
        if "model_config" not in stored.attrs:
            raise ModelError(f"{str(file)!r} holds weights but no model; save the whole model with model.save()")
        version = stored.attrs.get("keras_version", "2.0")
        return version.decode() if isinstance(version, bytes) else version, json.loads(stored.attrs["model_config"])


def _check_layers(file: Path, config: object) -> None:
    """Keras's safe mode does not cover every kind of file, so the description is searched first."""
    pending: list[tuple[object, str]] = [(config, "model")]
    while pending:
        item, layer = pending.pop()
        if isinstance(item, dict):
            settings = item.get("config")
            layer = str(settings.get("name", layer)) if isinstance(settings, dict) else layer
            if item.get("class_name") in _CODE_CLASSES:
                raise ModelError(
                    f"{str(file)!r} carries Python code in layer {layer!r}, and loading the file runs that code; "
                    "if you trust it, add --allow-python-code"
                )
            for named in map(item.get, _PATH_SETTINGS):
                if isinstance(named, str) and not _is_beside(Path(named), file):
                    raise ModelError(
                        f"layer {layer!r} of {str(file)!r} reads {named!r}, which is not in the model's folder; "
                        "if you trust it, add --allow-python-code"
                    )
            item = list(item.values())
        if isinstance(item, list):
            pending += [(each, layer) for each in item]


def _is_beside(path: Path, file: Path) -> bool:
    return path.is_file() and path.resolve().is_relative_to(file.parent.resolve())


def _check_weights(file: Path, copy: Path) -> None:
    """HDF5 lets a file take its data from any other. Keras never writes that, and Keras 2 would read it."""
    h5py = _library("h5py", file)
    if copy.suffix == ".keras":
        with zipfile.ZipFile(copy) as archive:
            if _WEIGHTS not in archive.namelist():
                return
            copy = Path(archive.extract(_WEIGHTS, copy.parent))

    def if_external(name: str, link: object) -> str | None:
        item = stored[name] if isinstance(link, h5py.HardLink) else None
        has_external_data = getattr(item, "external", None) or getattr(item, "is_virtual", False)
        return name if has_external_data or isinstance(link, h5py.ExternalLink) else None

    with h5py.File(copy, "r") as stored:
        if name := stored.visititems_links(if_external):
            raise ModelError(f"{str(file)!r} takes {name!r} from another file; save the model again with model.save()")


def export_keras_model(tf: Any, model: Any, folder: Path) -> LayerNames:
    if not getattr(model, "inputs", None):
        raise ValueError("the model does not declare its inputs")
    is_sequential = type(model).__name__ == "Sequential"
    inputs = model.inputs[0] if is_sequential and len(model.inputs) == 1 else model.input
    flat_inputs, flat_outputs = (
        tf.nest.flatten(inputs),
        tf.nest.flatten(model.outputs if is_sequential else model.output),
    )

    def serve(*tensors: Any) -> dict[str, Any]:
        results = tf.nest.flatten(model(tf.nest.pack_sequence_as(inputs, tensors), training=False))
        return {f"output_{index}": result for index, result in enumerate(results)}

    specs = [tf.TensorSpec(each.shape, each.dtype, f"input_{index}") for index, each in enumerate(flat_inputs)]
    save_functions(tf, {DEFAULT_KEY: tf.function(serve).get_concrete_function(*specs)}, folder, model)
    return LayerNames(_layer_names(flat_inputs), _layer_names(flat_outputs))


def save_functions(tf: Any, signatures: dict[str, Any], folder: Path, owner: Any = None) -> None:
    """Write a SavedModel of concrete functions. Their tables are sought in `owner`, a module or a Keras model."""
    # Saving the owner itself would trace every layer again, for training too.
    state = tf.Module()
    state.captured = [variable for function in signatures.values() for variable in function.variables]
    if hasattr(owner, "_flatten_layers"):
        state.tables = [layer.lookup_table for layer in owner._flatten_layers() if hasattr(layer, "lookup_table")]
    elif owner is not None:
        kinds = (tf.saved_model.experimental.TrackableResource, tf.saved_model.Asset)
        state.tables = [each for each in tf.train.TrackableView(owner).descendants() if isinstance(each, kinds)]
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(state, str(folder), signatures=signatures, options=options)


def _layer_names(tensors: list[Any]) -> list[str]:
    """A layer with several outputs gives `name`, `name:1` and so on."""
    seen: Counter[str] = Counter()
    names = []
    for tensor in tensors:
        name = tensor._keras_history[0].name
        names.append(f"{name}:{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return names
