"""The lines of Python that made a model's nodes, where it was saved with them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from google.protobuf.message import DecodeError

from ....schemas.tensorflow import Proto, message_class
from .files import find_model_file, keras_suffix, parse_model

_FRAMEWORK = re.compile(r"(^|[\\/])(tensorflow(_core|_estimator)?[\\/]python|(tf_)?keras[\\/](src|layers|engine))[\\/]")


def python_lines(model: Path, nodes: Iterable[str]) -> dict[str, str]:
    """The file and line of each of these nodes whose name leaves no doubt."""
    lines: dict[str, set[str]] = {}
    for info in _debug_infos(find_model_file(model)):
        traces = {key: list(trace.file_line_cols) for key, trace in info.traces.items()}
        for key, trace_id in info.name_to_trace_id.items():
            traces[key] = [info.frames_by_id[frame] for frame in info.traces_by_id[trace_id].frame_id]
        files = dict(enumerate(info.files))
        own = {index for index, file in files.items() if not _FRAMEWORK.search(file)}
        for key, frames in traces.items():
            if frame := next((frame for frame in reversed(frames) if frame.file_index in own), None):
                lines.setdefault(key.partition("@")[0], set()).add(f"{files[frame.file_index]}:{frame.line}")
    found = {}
    for node in nodes:
        name = node
        while name and name not in lines:  # inlining puts the names of calls in front
            name = name.partition("/")[2]
        if len(lines.get(name, ())) == 1:
            [found[node]] = lines[name]
    return found


def _debug_infos(file: Path) -> list[Proto]:
    if keras_suffix(file):
        return []
    infos = [meta_graph.graph_def.debug_info for meta_graph in parse_model(file).meta_graphs]
    try:
        stored = (file.parent / "debug" / "saved_model_debug_info.pb").read_bytes()
        return [*infos, message_class("tensorflow.GraphDebugInfo").FromString(stored)]
    except (OSError, DecodeError):  # most models have none
        return infos
