"""Values that have a notation of their own."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .declaring import file_path, number

_BYTE_UNITS = {"": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}


def byte_count(value: Any) -> int:
    """A bare K or M is refused: linker scripts mean 1024 by it, and `ls --si` 1000."""
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?)\s*([kmg]i?b)?(?:b|bytes)?", str(value).strip().lower())
    if match is None or (not match[2] and "." in match[1].removesuffix(".0")):
        raise ValueError("takes a size such as 300000, 300kB, 256KiB or 1.5MB")
    return round(float(match[1]) * _BYTE_UNITS[match[2] or ""])


def c_identifier(value: Any) -> str:
    if not (isinstance(value, str) and value.isascii() and value.isidentifier()):
        raise ValueError("takes a name of letters, digits and underscores")
    return value


def comma_separated(value: Any) -> tuple[str, ...]:
    words = value.split(",") if isinstance(value, str) else value
    if not isinstance(words, list | tuple | set | frozenset) or not all(isinstance(word, str) for word in words):
        raise ValueError("takes names, apart by commas")
    return tuple(word.strip() for word in words if word.strip())


def device_list(value: Any) -> tuple[Any, ...]:
    """Names, and the paths of files."""
    items = value if isinstance(value, list | tuple) else [value]
    words = [word for item in items for word in ([item] if isinstance(item, os.PathLike) else comma_separated(item))]
    if not words:
        raise ValueError("takes cpu, gpu or .toml files, apart by commas")
    return tuple(
        word if isinstance(word, str) and not word.lower().endswith(".toml") else file_path(word) for word in words
    )


def numbers(value: Any) -> tuple[float, ...]:
    words = value.strip("[]() ").split(",") if isinstance(value, str) else value
    try:
        return tuple(map(number, words if isinstance(words, Iterable) else [words]))
    except ValueError:
        raise ValueError("takes a number, or several apart by commas") from None


def path_or_samples(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        return file_path(value)
    if not (isinstance(value, Iterable) or callable(value)):
        raise ValueError("takes a path or, in Python, arrays or an iterable of samples")
    return value


def named_shapes(value: Any) -> tuple[str, ...]:
    """Texts of the form NAME or NAME=1,?,3, from themselves or from a mapping of names to shapes."""
    if isinstance(value, Mapping):
        value = [name if shape is None else f"{name}={_spell_shape(shape)}" for name, shape in value.items()]
    texts = tuple(value) if isinstance(value, list | tuple) else (value,)
    for text in texts:
        split_named_shape(text)
    return texts


def _spell_shape(shape: Any) -> str:
    return ",".join(map(str, shape)) if hasattr(shape, "__iter__") and not isinstance(shape, str) else str(shape)


def split_named_shape(text: object) -> tuple[str, tuple[int | None, ...] | None]:
    name, has_shape, shape = (part.strip() for part in str(text).partition("="))
    shape = shape.strip("[]()").strip().removesuffix(",")
    sizes = [size.strip().lower() for size in shape.split(",")] if shape else []
    if not isinstance(text, str) or not name or not all(re.fullmatch(r"\?|-1|none|[0-9]{1,18}", s) for s in sizes):
        raise ValueError("takes NAME or NAME=1,224,224,3, with ? for an unknown size")
    dims = tuple(int(size) if size.isdigit() else None for size in sizes)
    if any(dim is not None and dim >= 2**31 for dim in dims):
        raise ValueError(f"takes sizes up to {2**31 - 1}, since TFLite cannot store more")
    return name, dims if has_shape else None


def release(value: Any) -> str:
    """The major and minor numbers: a patch release changes no kernel."""
    match = re.fullmatch(r"v?(2\.[0-9]{1,3})(\.[0-9]+)?", str(value).strip().lower())
    if match is None:
        raise ValueError("takes a release of TensorFlow Lite, such as 2.14")
    return match[1]
