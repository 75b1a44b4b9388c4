"""The devices that `--devices` names: built in, or described in a TOML file."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ...schemas import tflite as schema
from ..errors import UsageError, suggestion
from ..ir import DType
from ..ir.types import DTYPES
from ..ops.carried import record_of
from ..toml_file import read_toml
from .device import CPU, Costs, Device, Limits
from .gpu import GPU

_BUILT_IN = {device.name: device for device in (CPU, GPU)}
_MOST_DEVICES = 8
_LIMITS = ("dtypes", "max-rank", "min-rank", "max-version", "constants", "cost-factor")
_KEYS = ("name", "based-on", "ops", "custom-ops", "without", "dtypes", "max-rank", "static-shapes", "computes-in-float")
_COSTS = {
    name.replace("_", "-") + ("" if name.endswith("microseconds") else "-per-second"): name for name in Costs._fields
}
_LARGEST_NUMBER = 1e18


class Devices(NamedTuple):
    """The CPU is always there, for the ops that nothing else takes."""

    listed: tuple[Device, ...]

    @property
    def all(self) -> tuple[Device, ...]:
        """The CPU first."""
        return next((device for device in self.listed if device.ops is None), CPU), *self.accelerators

    @property
    def accelerators(self) -> tuple[Device, ...]:
        return tuple(device for device in self.listed if device.ops is not None)

    @property
    def cpu_competes(self) -> bool:
        return len(self.accelerators) < len(self.listed)


def choose_devices(specs: Iterable[str | Path]) -> Devices:
    specs = list(specs)
    if not 0 < len(specs) <= _MOST_DEVICES:
        raise UsageError(f"give 1 to {_MOST_DEVICES} devices, such as cpu,gpu")
    devices = list(map(_device, specs))
    names = [device.name for device in devices]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise UsageError(f'two devices are called {repeated}; leave one out, or give its file another name = "..."')
    return Devices(tuple(devices))


def _device(spec: str | Path) -> Device:
    if isinstance(spec, Path) or spec.strip().lower().endswith(".toml"):
        return _File(spec if isinstance(spec, Path) else Path(spec.strip())).device()
    name = spec.strip().lower()
    if name not in _BUILT_IN:
        raise UsageError(f"there is no device {spec!r}{suggestion(name, _BUILT_IN)}; give cpu, gpu or a .toml file")
    return _BUILT_IN[name]


class _File:
    def __init__(self, path: Path) -> None:
        self._path = path
        content = read_toml(path, "device file", 'ops = ["CONV_2D", "ADD"]')
        self._top = self._table(content, (*_KEYS, "costs", "limits"), "")

    def device(self) -> Device:
        top = self._top
        name = self._name()
        base = _BUILT_IN[self._word(top["based-on"], _BUILT_IN, "based-on")] if "based-on" in top else None
        costs = self._costs((base or _BUILT_IN.get(name, CPU)).costs)
        if base is CPU or name == CPU.name:
            if base is GPU or top.keys() - {"name", "based-on", "costs"}:
                raise self._error("the CPU runs every op, so it has only [costs]; list the ops of another device")
            return CPU._replace(costs=costs)
        needs_static_shapes = self._flag("static-shapes", default=False)
        computes_in_float = self._flag("computes-in-float", default=base is not None and base.computes_in_float)
        return Device(name, self._ops(base), costs, needs_static_shapes, computes_in_float)

    def _name(self) -> str:
        name = self._top.get("name", self._path.stem)
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w .-]{0,63}", name.strip()):
            raise self._error(f'{name!r:.80} is no name for a device; add one of letters and digits, as name = "npu"')
        return name.strip().lower()

    def _ops(self, base: Device | None) -> dict[str, Limits]:
        top = self._top
        ops = dict(base.ops or {}) if base else {}
        customs = self._words(top.get("custom-ops", []), "custom-ops")
        known = [*schema.ENUMS["BuiltinOperator"], *customs, *ops]
        tables = self._table(top.get("limits", {}), known, "[limits]", _op_key)
        named = [self._word(word, known, "ops", _op_key) for word in self._words(top.get("ops", []), "ops")]
        for name in (*named, *customs, *tables):
            ops.setdefault(name, Limits())
        for word in self._words(top.get("without", []), "without"):
            ops.pop(self._word(word, known, "without", _op_key), None)
        if not ops:
            raise self._error('the device has no ops; add ops = ["CONV_2D", "ADD"], or based-on = "gpu"')
        for_all = self._limits({key: top[key] for key in top.keys() & _LIMITS}, "")
        own = {
            name: self._limits(self._table(table, _LIMITS, f"[limits.{name}]"), name) for name, table in tables.items()
        }
        return {name: limits._replace(**for_all | own.get(name, {})) for name, limits in ops.items()}

    def _limits(self, table: Mapping[str, Any], op: str) -> dict[str, Any]:
        limits: dict[str, Any] = {}
        for key, value in table.items():
            label = f"{key} of {op}" if op else key
            if key == "dtypes":
                value = self._dtypes(value, label)
            elif key == "constants":
                record = record_of(op)
                operands = [spec.name for spec in record.operands] if record else []
                value = tuple(self._word(word, operands, label) for word in self._words(value, label))
            elif key == "cost-factor":
                value = self._number(value, label, 0)
            elif (value := self._number(value, label, 0 if key == "min-rank" else 1)) != int(value):
                raise self._error(f"{label} takes a whole number, not {value}")
            else:
                value = int(value)
            limits[key.replace("-", "_")] = value
        return limits

    def _dtypes(self, value: object, label: str) -> frozenset[DType]:
        words = self._words(value, label)
        if not words:
            raise self._error(f"{label} is empty; name a dtype, or leave it out to allow all")
        return frozenset(DTYPES[self._word(word, DTYPES, label)] for word in words)

    def _costs(self, base: Costs) -> Costs:
        table = self._table(self._top.get("costs", {}), _COSTS, "[costs]")
        given = {_COSTS[key]: self._number(value, key, int(key.endswith("-second"))) for key, value in table.items()}
        if "multiply_adds" in given:
            given.setdefault("integer_multiply_adds", given["multiply_adds"])
        return base._replace(**given)

    def _flag(self, key: str, default: bool) -> bool:
        value = self._top.get(key, default)
        if not isinstance(value, bool):
            raise self._error(f"{key} takes true or false, not {value!r:.80}")
        return value

    def _number(self, value: object, label: str, least: int) -> float:
        if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= _LARGEST_NUMBER:
            wanted = f"a number from {least} to {_LARGEST_NUMBER:g}, without quotes"
            raise self._error(f"{label} takes {wanted}, not {value!r:.80}")
        return value

    def _words(self, value: object, label: str) -> list[str]:
        words = value.split(",") if isinstance(value, str) else value
        if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
            raise self._error(f"{label} takes a list of names in quotes, not {value!r:.80}")
        return [word.strip() for word in words if word.strip()]

    def _word(self, word: object, known: Collection[str], label: str, key: Callable[[str], str] | None = None) -> str:
        """The known name that `word` spells, in any letter case and with - or _."""
        key = key or _key
        if isinstance(word, str) and word in known:  # a custom op "Sin" is not the builtin SIN
            return word
        names = {key(name): name for name in reversed(list(known))}
        if key(str(word)) in names:
            return names[key(str(word))]
        hint = suggestion(str(word).upper() if key is _op_key else str(word).lower(), known)
        advice = "give names of TFLite builtins" if key is _op_key else f"it takes {', '.join(known) or 'none'}"
        raise self._error(f"{word!r:.80} is unknown in {label}{hint}; {advice}")

    def _table(
        self, table: object, known: Collection[str], label: str, key: Callable[[str], str] | None = None
    ) -> dict[str, Any]:
        if not isinstance(table, dict):
            raise self._error(f"{label} must be a table; write it on a line of its own, above its keys")
        found = {self._word(name, known, label or "a device file", key): value for name, value in table.items()}
        if len(found) < len(table):
            raise self._error(f"{label or 'the file'} sets a key twice, in two spellings; remove one")
        return found

    def _error(self, text: str) -> UsageError:
        return UsageError(f"{self._path}: {text}")


def _key(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def _op_key(name: str) -> str:
    return _key(name).removeprefix("tfl.")
