"""Config files: TOML whose keys are the flags of `tflc convert`, and `model`."""

from pathlib import Path
from typing import Any

from ..converter.errors import UsageError, suggestion
from ..converter.toml_file import read_toml
from . import FILES, CommandOptions
from .declaring import FilePath, Flag, Option, declared, paths_in

_MODEL = Option("model", Flag(FILES, "The model to convert."), None, FilePath, FilePath, False)


def read_config(file: Path) -> dict[str, Any]:
    """The checked values by their Python names, with paths that hold from the current folder."""
    known = {**declared(CommandOptions), "model": _MODEL}
    del known["config"]
    values: dict[str, Any] = {}
    for key, value in read_toml(file, "config file", 'quantize = "float16"').items():
        name = key.lower().replace("-", "_")
        if name not in known:
            hint = suggestion(name.replace("_", "-"), (each.replace("_", "-") for each in known))
            advice = "write its keys at the top level" if isinstance(value, dict) and not hint else None
            raise UsageError(f"{file}: there is no option {key!r}{hint}; {advice or '`tflc convert -h` lists them'}")
        if name in values:
            raise UsageError(f"{file}: {key} is set twice; remove one")
        values[name] = _relative_to(file.parent, known[name].checked(value, f"{file}: {key}"))
    return values


def _relative_to(folder: Path, value: Any) -> Any:
    if isinstance(value, Path):
        return folder / value
    if next(paths_in(value), None) is None:
        return value
    if isinstance(value, dict):
        return {key: _relative_to(folder, each) for key, each in value.items()}
    return getattr(value, "_make", tuple)(_relative_to(folder, each) for each in value)
