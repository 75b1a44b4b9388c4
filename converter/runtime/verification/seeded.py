"""Made-up inputs that suit a model. The source is the judge: what it rejects is not asked of the converted model."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from ...ir import Array
from .interfaces import Arrays, RunError, Slot
from .traits import InputTraits

Style = Literal["signed", "positive", "wide", "binary", "ones"]

_FALLBACKS: tuple[Style, ...] = ("signed", "positive", "binary", "ones")
_MAX_ELEMENTS = 2**22  # of an input whose size is ours to choose
_SMALL_ROW = 4096
_WIDE = 255
_FEW = 8
_MASK = re.compile("mask(?!ed)", re.IGNORECASE)
_SHARE_OF_PIXELS = 1e-3
# Such inputs, like all scalars, steer a model. A wild value can make it run for ever.
_SETTING = re.compile("size|thresh|prob|rate|factor|temperature", re.IGNORECASE)
_SMALL_INTEGERS = 10
_WORDS = (b"the", b"quick brown fox", b"Hello, World!", b"", b"42", "na\u00efve".encode())


class Sizes(NamedTuple):
    """What unknown sizes are set to."""

    first: int
    others: int


# Sequences and small images first, then what strides and windows need, then inputs whose axes must agree.
_FIRST_SIZES = [
    *(Sizes(1, size) for size in (32, 64, 224, 512, 16000, 8, 3, 2, 1)),
    *(Sizes(size, size) for size in (4, 32, 3, 2, 224, 1024, 16000)),
]


class Call(NamedTuple):
    """One run of a signature, and what the source gives."""

    key: str
    inputs: Arrays
    expected: Arrays
    label: str  # completes "on ..."
    judged: Sequence[str] | None = None  # the outputs that count, if not all do
    is_tiny: bool = False  # so its outputs are not judged by the size that they usually have


class NoSuitableInputs(Exception):
    """The text is the source's complaint about the likeliest inputs."""


class Seeder:
    def __init__(
        self,
        key: str,
        inputs: Mapping[str, tuple[Slot, InputTraits]],
        run: Callable[[Arrays], Arrays],
        seed: int,
    ) -> None:
        self._key = key
        self._inputs = inputs
        self._run = run
        self._generator = np.random.default_rng(seed)

    def calls(self, count: int, tries_wide: bool) -> Iterator[Call]:
        """Alternately at two sizes, with and without signs, and once with large numbers."""
        first, sizes, style = self._search(_FIRST_SIZES, _FALLBACKS)
        yield first
        if count == 1 or not self._inputs:
            return
        fallbacks = _FALLBACKS[max(1, _FALLBACKS.index(style)) :]
        try:
            second, other_sizes, other_style = self._search([*self._second_sizes(sizes), sizes], fallbacks)
            yield second
        except NoSuitableInputs:
            other_sizes, other_style = sizes, style
        plans: list[tuple[Sizes, Style]] = [(other_sizes, style), (sizes, other_style), (sizes, style)]
        for number in range(count - 2):
            is_wide = tries_wide and number == 1
            try:
                call = self._attempt(*((sizes, "wide") if is_wide else plans[number % len(plans)]))
            except RunError:
                continue
            if _is_finite(call) or not _is_finite(first):
                yield call

    def _search(self, all_sizes: Sequence[Sizes], styles: Sequence[Style]) -> tuple[Call, Sizes, Style]:
        """The first inputs that give finite outputs with elements, or else the first that come nearest to it."""
        accepted, complaint = [], ""
        for sizes in self._distinct(all_sizes):
            for style in styles:
                try:
                    call = self._attempt(sizes, style)
                except RunError as error:
                    complaint = complaint or str(error)
                    continue
                accepted.append((call, sizes, style))
                if _is_finite(call) and _is_filled(call):
                    return accepted[-1]
                if _is_finite(call):  # it is empty, and plainer numbers would not help
                    break
            if any(_is_filled(call) for call, _, _ in accepted):
                break
        if not accepted:
            raise NoSuitableInputs(complaint)
        return max(accepted, key=lambda found: (_is_filled(found[0]), _is_finite(found[0])))

    def _second_sizes(self, first: Sizes) -> list[Sizes]:
        """Odd ones if the model takes them, which show faults of padding and rounding."""
        rows = max(math.prod(shape[1:]) for shape in self._shapes(first).values())
        batch = 7 if rows <= _SMALL_ROW else 2
        if first.first > 1:
            return [Sizes(first.first + 5, first.others + 5), Sizes(first.first * 2, first.others * 2)]
        others = (first.others + 5, first.others * 2, first.others)
        return [Sizes(size, other) for size in (batch, 1) for other in others]

    def _distinct(self, all_sizes: Sequence[Sizes]) -> list[Sizes]:
        found: dict[object, Sizes] = {}
        for sizes in all_sizes:
            shapes = self._shapes(sizes)
            chosen = [shapes[name] for name, (slot, _) in self._inputs.items() if None in (slot.shape or ())]
            if not found or all(math.prod(shape) <= _MAX_ELEMENTS for shape in chosen):
                found.setdefault(tuple(shapes.values()), sizes)
        return list(found.values())

    def _shapes(self, sizes: Sizes) -> dict[str, tuple[int, ...]]:
        shapes = {}
        for name, (slot, traits) in self._inputs.items():
            declared = slot.shape or ()
            chosen = [sizes.first, *[sizes.others] * (len(declared) - 1)][: len(declared)]
            if traits.channels and chosen:
                chosen[-1] = traits.channels
            shapes[name] = tuple(
                choice if size is None else size for size, choice in zip(declared, chosen, strict=True)
            )
        return shapes

    def _attempt(self, sizes: Sizes, style: Style) -> Call:
        shapes = self._shapes(sizes)
        inputs = {
            name: np.asarray(_draw(self._generator, name, slot.dtype, shapes[name], traits, style), slot.dtype)
            for name, (slot, traits) in self._inputs.items()
        }
        spelt = " ".join(f"[{','.join(map(str, shape))}]" for shape in dict.fromkeys(shapes.values()))
        label = f"{'large ' * (style == 'wide')}seeded inputs of shape {spelt}" if inputs else "no inputs"
        return Call(self._key, inputs, self._run(inputs), label)


def _is_finite(call: Call) -> bool:
    return all(np.isfinite(array).all() for array in call.expected.values() if array.dtype.kind in "fc")


def _is_filled(call: Call) -> bool:
    return all(array.size for array in call.expected.values())


def is_setting(name: str, shape: tuple[int, ...]) -> bool:
    return not shape or (math.prod(shape) <= _FEW and bool(_SETTING.search(name)))


def _draw(
    generator: np.random.Generator,
    name: str,
    dtype: np.dtype,
    shape: tuple[int, ...],
    traits: InputTraits,
    style: Style,
) -> Array:
    if dtype.kind == "O":
        words = {"binary": (b"0", b"1"), "ones": (b"1",)}.get(style, (*traits.words, *_WORDS))
        return np.array(words, object)[generator.integers(len(words), size=shape), ...]
    if traits.usual is not None:
        return np.full(shape, traits.usual)
    if dtype.kind == "f" and is_setting(name, shape) and traits.range is traits.bound is None:
        return generator.uniform(0.6, 0.75, shape) * (32 if "size" in name.lower() else 1)
    if style == "ones":
        return np.ones(shape)
    if _MASK.search(name) and len(shape) < 4:
        return _padded(np.ones(shape), style)
    if dtype.kind == "b" or (style == "binary" and dtype.kind in "iu"):
        return generator.integers(2, size=shape)
    if traits.bound is not None:
        limit = traits.bound if dtype.kind not in "iu" else min(traits.bound, np.iinfo(dtype).max)
        return _padded(generator.integers(min(limit, 2) if style == "binary" else limit, size=shape), style)
    if dtype.kind in "iu":
        return _integers(generator, dtype, shape, style)
    if dtype.kind == "c":
        return generator.normal(size=shape) + 1j * generator.normal(size=shape)
    return _floats(generator, shape, traits, style)


def _padded(array: Array, style: Style) -> Array:
    """Some sequences end in zeros, as padded ones do."""
    if style == "positive" and array.ndim and array.shape[-1] >= 4:
        array[..., -(array.shape[-1] // 4) :] = 0
    return array


def _integers(generator: np.random.Generator, dtype: np.dtype, shape: tuple[int, ...], style: Style) -> Array:
    """A few integers are sizes or counts, and stay small. Bytes are pixels."""
    if math.prod(shape) > _FEW and dtype.itemsize == 1:
        return generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, endpoint=True)
    if math.prod(shape) > _FEW and style == "wide":
        signs = generator.choice([-1, 1], shape) if dtype.kind == "i" else 1
        return generator.integers(1, _WIDE // 2, shape) * signs
    return generator.integers(1, _SMALL_INTEGERS, shape)


def _floats(generator: np.random.Generator, shape: tuple[int, ...], traits: InputTraits, style: Style) -> Array:
    if traits.range is not None:  # as near to what it was calibrated on as can be guessed
        low, high = traits.range
        return np.clip((low + high) / 2 + _smooth_noise(generator, shape) * (high - low) / 6, low, high)
    scale = _WIDE if style == "wide" else 1
    if traits.is_positive or style in ("positive", "binary"):
        return generator.uniform(0.01, 1, shape) * scale
    return generator.uniform(-1, 1, shape) * scale if style == "wide" else generator.normal(size=shape)


def _smooth_noise(generator: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Of unit variance. An image gets features of every size, as a photograph has."""
    noise = generator.normal(size=shape)
    if len(shape) != 4 or min(shape[1:3]) < 16:
        return noise
    frequencies = np.hypot(np.fft.fftfreq(shape[1])[:, None], np.fft.rfftfreq(shape[2]))
    spectrum = np.fft.rfft2(noise, axes=(1, 2)) / np.maximum(frequencies, 1 / max(shape[1:3]))[..., None]
    image = np.fft.irfft2(spectrum, shape[1:3], axes=(1, 2))
    return image / image.std()


def nudged(array: Array, traits: InputTraits, amount: float, generator: np.random.Generator) -> Array:
    """The input as rounding might have left it. Of whole numbers only pixels change, a few of them by one."""
    if array.dtype.kind in "fc" and not np.array_equal(array, np.round(array)):
        return np.asarray(array * (1 + amount * generator.uniform(-1, 1, array.shape)), array.dtype)
    if array.dtype.kind not in "fu" or array.ndim < 3 or traits.bound is not None:
        return array
    return array - ((generator.random(array.shape) < _SHARE_OF_PIXELS) & (array > 1)).astype(array.dtype)
