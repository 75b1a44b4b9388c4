"""What a pass may need beside the module and its own options. A pass gets it by having a parameter `context`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..converter.targets import LITERT, Target

if TYPE_CHECKING:
    from ..converter.devices.choosing import Devices
    from ..converter.fidelity import Fidelity
    from ..converter.runtime.samples import Samples
    from .quantize.integer.job import Job
    from .quantize.recipe import Recipe


class Observer:
    """Hears how a conversion goes. This one ignores it all."""

    def stage_began(self, name: str) -> None: ...

    def advanced(self, done: int, total: int) -> None: ...

    def note(self, text: str) -> None: ...

    def module_after(self, name: str, text: str) -> None: ...

    def module_dump(self, text: str) -> None: ...


class Context:
    """One run of a pipeline: what the caller gives that no option's text can hold, and what the passes find out."""

    def __init__(self, observer: Observer | None = None) -> None:
        self.observer = observer or Observer()
        self.target: Target = LITERT  # `target.kernel(record)` is what it can run, with its integer widths
        self.devices: Devices | None = None
        self.files_read: list[Path] = []  # for the depfile, beyond the model's files and those that options name
        self.was_stablehlo = False  # its tfl ops were made early, with dtypes that the kernels may not take
        self.is_prequantized = False  # the model states integer arithmetic, which is to run on integer kernels
        self.samples: Samples | None = None  # the calibration data
        self.recipe: Recipe | None = None
        self.integer_job: Job | None = None  # from the pass quantize to apply-quantization
        self.fidelity: Fidelity | None = None  # what quantization measured
