"""What the two sides of a comparison tell each other, and how their names are paired."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...errors import CheckError, ModelError
from ...ir import Array

Arrays: TypeAlias = dict[str, Array]
Sizes: TypeAlias = tuple[int | None, ...]

DEFAULT_KEY = "serving_default"


class RunError(ModelError):
    """A model will not run on these inputs. The text is the runtime's."""


class Slot(NamedTuple):
    """An input or an output. One that is quantized counts as float32."""

    dtype: np.dtype[Any]
    shape: Sizes | None  # None for an unknown rank, or an unknown size
    alias: str = ""  # another name that a converter may have taken for it

    def fits(self, shape: Sizes | None) -> bool:
        if self.shape is None or shape is None:
            return True
        return len(shape) == len(self.shape) and all(
            None in pair or pair[0] == pair[1] for pair in zip(shape, self.shape, strict=True)
        )


class Interface(NamedTuple):
    inputs: dict[str, Slot]
    outputs: dict[str, Slot]


class Binding(NamedTuple):
    """What a source knows of the part of it that a signature of the converted model stands for."""

    inputs: dict[str, Slot]  # as the source takes them, by the converted model's names
    notes: list[str]
    has_state: bool = False
    is_random: bool = False
    computes_in_half: bool = False
    takes_sample_rate: bool = False


def pair_signature(key: str, offered: Collection[str]) -> str:
    if key in offered:
        return key
    if len(offered) == 1:
        return next(iter(offered))
    if DEFAULT_KEY in offered and key in ("", "main"):
        return DEFAULT_KEY
    raise CheckError(f"the source has no signature {key!r}, only {_listed(offered)}; give the model that it came from")


def pair_names(
    role: str,
    wanted: Mapping[str, Slot],
    offered: Mapping[str, Slot],
    notes: list[str],
    find_tensor: Callable[[str], str | None] = lambda _: None,
) -> dict[str, str]:
    """For each input or output of the converted model, a key of the source, or else a tensor inside it.

    Converters rename keys. What is left on both sides is paired in order, as far as shapes allow.
    """
    paired = {name: name for name in wanted if name in offered}
    aliases = {slot.alias: key for key, slot in offered.items() if key not in paired}
    for name in wanted:
        if name not in paired and (found := aliases.get(name) or aliases.get(f"{name}:0") or find_tensor(name)):
            paired[name] = found
    unpaired = [name for name in wanted if name not in paired]
    free = [key for key in offered if key not in paired.values()]
    for name in unpaired if len(unpaired) == len(free) else ():
        if (key := next((key for key in free if offered[key].fits(wanted[name].shape)), None)) is not None:
            free.remove(key)
            paired[name] = key
            notes.append(f"{role} {name!r} is taken to be the source's {key!r}")
    if missing := [name for name in wanted if name not in paired]:
        known = f", only {_listed(offered)}" if offered else ""
        raise CheckError(f"the source has no {role} {missing[0]!r}{known}; give the model that the file came from")
    if role == "output" and free:
        notes.append(f"the converted model leaves out the source's {'output' + 's' * (len(free) > 1)} {_listed(free)}")
    return {name: paired[name] for name in wanted}


def lacking_inputs(names: Sequence[str]) -> CheckError:
    return CheckError(
        f"the source needs the input {names[0]!r}, which the converted model lacks; give the model that it came from"
    )


def _listed(names: Collection[str]) -> str:
    return ", ".join(map(repr, names))
