"""Models that are objects in this process. Each is saved to a scratch folder, and read from there as any other."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...errors import ModelError, TflcError, UsageError
from ...runtime.tensorflow import quietly
from .keras import LayerNames, export_keras_model, save_functions
from .signatures import DEFAULT_KEY

_MAX_CAUSE_LENGTH = 300
_TRACE_IT = "pass tf.function(model).get_concrete_function(tf.TensorSpec(shape, dtype))"


def export_live_model(model: Any, folder: Path) -> tuple[Path, LayerNames | None]:
    """The saved model's path, and the keys that its signature is to have."""
    if _is_keras_model(model, "keras") and (backend := sys.modules["keras"].backend.backend()) != "tensorflow":
        raise ModelError(f"this Keras model runs on {backend}; save it as a .keras file, and run `tflc convert` on it")
    tf: Any = sys.modules.get("tensorflow")
    if tf is None:
        raise _not_a_model(model)
    if isinstance(model, tf.compat.v1.GraphDef):
        (folder / "graph.pb").write_bytes(model.SerializeToString())
        return folder / "graph.pb", None
    with quietly():
        try:
            if not (_is_keras_model(model, "keras") or _is_keras_model(model, "tf_keras")):
                save_functions(tf, _signatures(tf, model), folder, model if _is_module(tf, model) else None)
            elif getattr(model, "inputs", None):
                return folder, export_keras_model(tf, model, folder)
            else:
                save_functions(tf, {DEFAULT_KEY: _as_it_was_called(tf, model)}, folder, model)
        except TflcError:
            raise
        except Exception as error:  # tracing runs the user's code, which may raise anything
            if "untracked" in str(error):
                raise ModelError("the function uses a table that it does not hold; pass the tf.Module") from error
            cause = " ".join(str(error).split())[-_MAX_CAUSE_LENGTH:]
            raise ModelError(f"TensorFlow cannot save the model: {type(error).__name__}: {cause}") from error
    return folder, None


def _is_keras_model(model: object, package: str) -> bool:
    return isinstance(model, getattr(sys.modules.get(package), "Model", ()))


def _is_module(tf: Any, model: object) -> bool:
    """What `tf.saved_model.load` returns is no tf.Module, but shares this base with it."""
    return isinstance(model, tf.__internal__.tracking.AutoTrackable)


def _as_it_was_called(tf: Any, model: Any) -> Any:
    """Keras 2 remembers the inputs of a subclassed model. Keras 3 forgets their dtypes."""
    specs = model.save_spec() if hasattr(model, "save_spec") else None
    if specs is None:
        raise ModelError(f"the Keras model {model.name!r} does not declare its inputs; {_TRACE_IT}")
    arguments, keywords = specs
    serve = tf.function(lambda *tensors, **named: model(*tensors, **named, training=False))
    return serve.get_concrete_function(*arguments, **keywords)


def _signatures(tf: Any, model: Any) -> dict[str, Any]:
    kinds = tf.types.experimental
    if isinstance(model, kinds.ConcreteFunction | kinds.PolymorphicFunction):
        functions = {DEFAULT_KEY: model}
    elif isinstance(model, Mapping):
        functions = dict(model)
    elif not _is_module(tf, model):
        raise _not_a_model(model)
    elif not (functions := dict(getattr(model, "signatures", {}))):
        functions = _declared_functions(tf, model)
    if not functions:
        raise ModelError(f"the model has no tf.function with an input_signature; give one that, or {_TRACE_IT}")
    for key, function in functions.items():
        if isinstance(function, kinds.PolymorphicFunction):
            if function.input_signature is None:
                raise ModelError(
                    f"the function for {key!r} has no input_signature; pass its get_concrete_function(...)"
                )
            functions[key] = function.get_concrete_function()
        elif not isinstance(function, kinds.ConcreteFunction):
            raise _not_a_model(function)
    return functions


def _declared_functions(tf: Any, module: Any) -> dict[str, Any]:
    """By their names, but that `__call__` or the only one is the default."""
    import inspect

    kind = tf.types.experimental.PolymorphicFunction
    names = [name for name in dir(module) if isinstance(inspect.getattr_static(module, name, None), kind)]
    names = [name for name in names if name == "__call__" or not name.startswith("_")]
    found = {name: function for name in names if (function := getattr(module, name)).input_signature is not None}
    default = next(iter(found)) if len(found) == 1 else None if DEFAULT_KEY in found else "__call__"
    return {DEFAULT_KEY if name == default else name: function for name, function in found.items()}


def _not_a_model(model: object) -> UsageError:
    return UsageError(
        f"cannot convert a {type(model).__name__}; pass a path, a Keras model, a tf.Module, a concrete function, "
        "or a dict of functions by signature key"
    )
