"""Names that must differ from one another."""

from collections.abc import Iterable


class UniqueNames:
    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._last_suffix = dict.fromkeys(reserved, 0)

    def claim(self, wanted: str) -> str:
        """`wanted` if it is free, else the next free one of `wanted_1`, `wanted_2`, ..."""
        last_suffix, name = self._last_suffix, wanted
        while name in last_suffix:
            last_suffix[wanted] += 1
            name = f"{wanted}_{last_suffix[wanted]}"
        last_suffix[name] = 0
        return name
