"""Users' data as inputs for a signature: checked, batched, and read a sample at a time, as often as needed.

feed = Samples(Path("calibration.npz")).feed("serving_default", {"x": x.type})
for inputs in feed:  # len(feed) dicts of arrays that the model takes as they are
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from ..errors import DataError, UsageError
from ..ir import Array, Function, TensorType
from ..ir.types import STRING
from .images import Pixels
from .sample_sources import Inputs, Items, Source, fits, open_source

__all__ = ["Feed", "Pixels", "Samples"]


class Samples:
    """Data for a model's signatures. Nothing is read until it is asked for.

    `data` is the path of an .npz, an .npy or a folder; an array or a dict of arrays, with samples along the first
    axis; or an iterable of samples, or a function that returns one. A sample there is an array, a list in the order
    of the inputs, a dict by input key, or a pair of a signature key and a dict.
    """

    def __init__(self, data: object, pixels: Pixels = Pixels()) -> None:  # noqa: B008 - immutable
        self._data = data
        self._pixels = pixels

    @cached_property
    def _source(self) -> Source:
        source = open_source(self._data, self._pixels)
        if self._pixels != Pixels() and not source.has_images:
            raise UsageError(f"--image-mean and --image-scale are for images, and {source.name} has none; drop them")
        return source

    @property
    def files(self) -> list[Path]:
        """Every file that samples come from."""
        return self._source.files

    def feed(self, signature: str, inputs: Inputs) -> Feed:
        """The samples for the signature with this key and these inputs."""
        if not inputs:
            return Feed(Items(1, lambda: iter([("", {})])), inputs)
        items = self._source.items(signature, inputs)
        if items.count == 0:
            raise DataError(f"{self._source.name} has no samples for the signature {signature!r}; give at least one")
        return Feed(items, inputs)

    def feed_for(self, function: Function) -> Feed:
        assert function.signature is not None
        types = (argument.type for argument in function.body.arguments)
        return self.feed(function.signature.key, dict(zip(function.signature.inputs, types, strict=True)))


class Feed:
    """Dicts of arrays by input key, one for each run of the model. Every iteration gives the same ones.

    A sample is a whole input or one row of it. Rows run one at a time, or as many as a fixed batch size asks for;
    then the last batch is filled up from the one before it.
    """

    def __init__(self, items: Items, inputs: Inputs) -> None:
        self._items = items
        self._inputs = inputs
        place, first = next(items.read())
        self._by_rows = {key for key, type in inputs.items() if _is_row(first[key], type)}
        self._checked(place, first)
        sizes = {size for key in self._by_rows if isinstance(size := (inputs[key].shape or (None,))[0], int)}
        if len(sizes) > 1:
            raise DataError(f"{place} has single rows, but the inputs' first sizes differ; give whole inputs")
        self._batch = max([1, *sizes])
        if items.count < self._batch:
            raise DataError(
                f"{place} is one of {items.count} rows, but the model takes {self._batch} at a time; give more samples"
            )

    def __len__(self) -> int:
        return -(-self._items.count // self._batch)

    def __iter__(self) -> Iterator[dict[str, Array]]:
        samples = (self._checked(*item) for item in self._items.read())
        window: deque[dict[str, Array]] = deque(maxlen=self._batch)
        while fresh := list(islice(samples, self._batch)):
            window.extend(fresh)
            yield {
                key: np.stack([sample[key] for sample in window]) if key in self._by_rows else window[-1][key]
                for key in self._inputs
            }

    def _checked(self, place: str, sample: Mapping[str, Array]) -> dict[str, Array]:
        checked = {}
        for key, type in self._inputs.items():
            array, shape = sample[key], type.shape
            if not fits(array.shape, shape[1:] if shape and key in self._by_rows else shape):
                raise DataError(
                    f"{place} has the shape {list(array.shape)}, but the input {key!r} is {type}; "
                    "make every sample a whole input, or every sample one row of it"
                )
            checked[key] = _converted(array, type, place, key)
        return checked


def _is_row(array: Array, type: TensorType) -> bool:
    return type.shape is not None and array.ndim == len(type.shape) - 1


def _converted(array: Array, type: TensorType, place: str, key: str) -> Array:
    """Widths convert. Kinds do not: integers for a float input are most often pixels that were not normalized."""
    dtype = type.dtype
    kind = "f" if array.dtype.name == "bfloat16" else array.dtype.kind
    wanted = "f" if dtype.is_float else "iub" if dtype.is_integer else "SUO" if dtype is STRING else dtype.numpy.kind
    if kind not in wanted or (kind == "O" and not all(isinstance(text, str | bytes) for text in array.flat)):
        raise DataError(
            f"{place} holds {array.dtype.name}, but the input {key!r} is {dtype}; "
            f"prepare it as the model's callers do, and store it as {dtype}"
        )
    if dtype is STRING:
        texts = [text.encode() if isinstance(text, str) else bytes(text) for text in array.flat]
        return np.array(texts, object).reshape(array.shape)
    with np.errstate(over="ignore"):
        converted = array.astype(dtype.numpy, order="C", copy=False)
    if kind in "fc" and not np.isfinite(converted).all():
        raise DataError(f"{place} holds NaN or infinity for the input {key!r}; remove or repair that sample")
    if kind in "iu" and (converted != array).any():
        raise DataError(f"{place} holds numbers outside {dtype} for the input {key!r}; remove or repair that sample")
    return converted
