"""Where samples come from: stacked arrays, a folder with a file for each, or Python objects."""

from __future__ import annotations

import os
import pickle
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ..errors import DataError
from ..ir import Array, Shape, TensorType
from .array_files import ARRAY_SUFFIXES, StoredArray, stored_arrays
from .images import IMAGE_SUFFIXES, Pixels, read_image

Inputs: TypeAlias = Mapping[str, TensorType]
Item: TypeAlias = tuple[str, Mapping[str, Array]]
"""Where a sample is, for messages, and its arrays by input key."""

_T = TypeVar("_T")
_MAX_NAMES_SHOWN = 8


class Items(NamedTuple):
    count: int  # pyright: ignore[reportIncompatibleMethodOverride]
    read: Callable[[], Iterator[Item]]


class Source:
    def __init__(self, name: str, files: Iterable[Path] = ()) -> None:
        self.name = name
        self.files = list(files)

    @property
    def has_images(self) -> bool:
        return any(map(_is_image, self.files))

    def items(self, signature: str, inputs: Inputs) -> Items:
        raise NotImplementedError


def open_source(data: Any, pixels: Pixels) -> Source:
    if isinstance(data, str | os.PathLike):
        path = Path(data)
        if path.is_dir():
            return _Folder(path, pixels)
        if not path.exists():
            raise DataError(f"there is no file or folder {str(path)!r}; check the path")
        if path.suffix.lower() not in ARRAY_SUFFIXES:
            raise DataError(f"cannot take samples from {str(path)!r}; give an .npz, an .npy or a folder")
        return _Stacks(repr(str(path)), stored_arrays(path), [path])
    if isinstance(data, Mapping) or hasattr(data, "__array__"):
        return _Stacks("the data", _named(data))
    return _Objects(data)


def fits(shape: Sequence[int], wanted: Shape | None) -> bool:
    if wanted is None:
        return True
    return len(shape) == len(wanted) and all(a == b for a, b in zip(shape, wanted, strict=True) if isinstance(b, int))


class _Stacks(Source):
    """An array for each input, with samples along its first axis."""

    def __init__(self, name: str, arrays: Mapping[str, Array | StoredArray], files: Iterable[Path] = ()) -> None:
        super().__init__(name, files)
        self._arrays = arrays

    def items(self, signature: str, inputs: Inputs) -> Items:
        stacks = _by_input(self._arrays, signature, inputs, self.name)
        lengths = {stack.shape[:1] for stack in stacks.values()}
        if len(lengths) > 1 or () in lengths:
            if _are_one_run(stacks, inputs):
                return Items(1, lambda: iter([(self.name, {key: np.asarray(stack) for key, stack in stacks.items()})]))
            shapes = ", ".join(f"{key!r} is {list(stack.shape)}" for key, stack in stacks.items())
            raise DataError(f"in {self.name}, {shapes}; give each input as many samples, along the first axis")

        def read() -> Iterator[Item]:
            for index, rows in enumerate(zip(*stacks.values(), strict=True)):
                yield f"sample {index} of {self.name}", dict(zip(stacks, map(np.asarray, rows), strict=True))

        return Items(lengths.pop()[0], read)


def _are_one_run(arrays: Mapping[str, Array | StoredArray], inputs: Inputs) -> bool:
    """Whether each is a whole input, and all that have a batch of any size have the same."""
    batched = [key for key, type in inputs.items() if type.shape and not isinstance(type.shape[0], int)]
    batches = {arrays[key].shape[:1] for key in batched}
    return len(batches) <= 1 and all(fits(array.shape, inputs[key].shape) for key, array in arrays.items())


class _Folder(Source):
    """A file for each sample, at any depth. A subfolder named after a signature holds all of its samples."""

    def __init__(self, path: Path, pixels: Pixels) -> None:
        files = []
        for folder, subfolders, names in os.walk(path):
            subfolders[:] = [name for name in subfolders if not name.startswith(".")]
            files += [Path(folder, name) for name in names if not name.startswith(".")]
        files = sorted(file for file in files if _is_image(file) or file.suffix.lower() in ARRAY_SUFFIXES)
        super().__init__(repr(str(path)), files)
        if not files:
            raise DataError(f"{self.name} has no samples; put .npy files, .npz files or images in it")
        self._path = path
        self._pixels = pixels

    def items(self, signature: str, inputs: Inputs) -> Items:
        files = [file for file in self.files if file.is_relative_to(self._path / signature)] or self.files
        if len(set(map(_is_image, files))) > 1:
            raise DataError(f"{self.name} has both images and arrays; keep one kind in it")
        return Items(len(files), lambda: (self._read(file, signature, inputs) for file in files))

    def _read(self, file: Path, signature: str, inputs: Inputs) -> Item:
        place = repr(str(file))
        if not _is_image(file):
            arrays = _by_input(stored_arrays(file), signature, inputs, place)
            return place, {key: np.asarray(array) for key, array in arrays.items()}
        if len(inputs) > 1:
            raise DataError(f"images fill one input, but {signature!r} takes {_spell(inputs)}; give .npz files")
        return place, {key: read_image(file, key, type, self._pixels) for key, type in inputs.items()}


class _Objects(Source):
    """Samples from Python. They are drawn once, into a temporary file: a generator ends, and a shuffle differs."""

    def __init__(self, data: Any) -> None:
        super().__init__("the data")
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as this object
        weakref.finalize(self, self._spool.close)
        self._entries: list[tuple[str | None, int]] = []  # each sample's signature, if it names one, and its offset
        try:
            for sample in data if isinstance(data, Iterable) else data():
                match sample:
                    case (str(signature), Mapping() as arrays):
                        self._keep(signature, arrays)
                    case _:
                        self._keep(None, sample)
        except Exception as error:
            raise DataError(f"drawing sample {len(self._entries)} failed: {type(error).__name__}: {error}") from error

    def _keep(self, signature: str | None, sample: object) -> None:
        offset = self._spool.tell()
        pickle.dump(_named(sample), self._spool, pickle.HIGHEST_PROTOCOL)
        self._entries.append((signature, offset))

    def items(self, signature: str, inputs: Inputs) -> Items:
        own = [(index, offset) for index, (key, offset) in enumerate(self._entries) if key in (None, signature)]

        def read() -> Iterator[Item]:
            for index, offset in own:
                self._spool.seek(offset)
                yield f"sample {index}", _by_input(pickle.load(self._spool), signature, inputs, f"sample {index}")

        return Items(len(own), read)


def _named(data: object) -> dict[str, Array]:
    """Arrays without names get those that `numpy.savez` gives them."""
    if isinstance(data, Mapping):
        return {str(key): np.asarray(array) for key, array in data.items()}
    arrays = data if isinstance(data, list | tuple) else [data]
    return {f"arr_{index}": np.asarray(array) for index, array in enumerate(arrays)}


def _by_input(arrays: Mapping[str, _T], signature: str, inputs: Inputs, place: str) -> dict[str, _T]:
    """The array for each input: `SIGNATURE/KEY` or else `KEY`; or, if none has a name, by position."""
    if arrays.keys() == {f"arr_{index}" for index in range(len(arrays))} and arrays.keys().isdisjoint(inputs):
        if len(arrays) != len(inputs):
            raise DataError(
                f"{place} has {len(arrays)} unnamed array{'s' * (len(arrays) != 1)}, but the signature {signature!r} "
                f"takes {_spell(inputs)}; give an array for each input, under its key"
            )
        return {key: arrays[f"arr_{index}"] for index, key in enumerate(inputs)}
    names = {key: scoped if (scoped := f"{signature}/{key}") in arrays else key for key in inputs}
    if missing := [key for key, name in names.items() if name not in arrays]:
        raise DataError(
            f"{place} has {_spell(arrays)}, but not {_spell(missing)}, which the signature {signature!r} takes; "
            "store an array under each input's key"
        )
    return {key: arrays[name] for key, name in names.items()}


def _is_image(file: Path) -> bool:
    return file.suffix.lower() in IMAGE_SUFFIXES


def _spell(names: Collection[str]) -> str:
    shown = ", ".join(map(repr, list(names)[:_MAX_NAMES_SHOWN]))
    return f"{shown} and {len(names) - _MAX_NAMES_SHOWN} more" if len(names) > _MAX_NAMES_SHOWN else shown
