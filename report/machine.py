"""Results and errors as JSON, for `--json`."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import click


def show_result(result: Mapping[str, object]) -> None:
    click.echo(json.dumps({"ok": True, **plain(result)}, indent=2))


def show_error(kind: str, message: str, exit_code: int, details: Mapping[str, object] | None = None) -> None:
    error = {"kind": kind, "message": message, "exit_code": exit_code}
    click.echo(json.dumps({"ok": False, "error": error, **(plain(details) if details else {})}, indent=2))


def plain(value: Any) -> Any:
    """Records as objects, and whatever else JSON lacks as text."""
    from ..converter.ir import TensorType

    if isinstance(value, TensorType):
        shape = None if value.shape is None else [dim if isinstance(dim, int) else None for dim in value.shape]
        described = {"dtype": str(value.dtype), "shape": shape}
        if (quantization := value.quantization) and quantization.scales.size == 1:
            described |= {"scale": quantization.scales.item(), "zero_point": quantization.zero_points.item()}
        return described
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    is_native = math.isfinite(value) if isinstance(value, float) else isinstance(value, str | int | None)
    return value if is_native else str(value)
