"""What the passes of one full-integer quantization share."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ....converter.ir import Op, Value
from ...context import Context
from ..recipe import DEFAULT_MIN_SNR, setting_of
from ..statistics import Statistics

if TYPE_CHECKING:
    from .sites import Site
    from .trials import Trial

FLOAT = 32
"""Beside 8 and 16, the width of what is not quantized."""

WIDTHS = {"int8": 8, "int16x8": 16}


@dataclass
class Job:
    context: Context
    mode: str = "int8"  # of the ops that no recipe names
    integer_only: bool = False
    input_type: str = "float32"
    output_type: str = "float32"
    min_snr: float = DEFAULT_MIN_SNR
    min_elements: int = 1024  # of the weights that are stored small, where a layer stays in float
    statistics: dict[Value, Statistics] = field(default_factory=dict)
    chosen: Trial | None = None

    @classmethod
    def of(cls, context: Context) -> Job:
        """That which the pass `quantize` began, or else a plain one."""
        context.integer_job = context.integer_job or cls(context)
        return context.integer_job

    @property
    def has_hybrids(self) -> bool:
        """Whether float ops may remain, and keep their weights small."""
        return not self.integer_only and not self.context.target.is_micro

    def port_type(self, site: Site) -> str:
        return self.input_type if site.results else self.output_type

    def width(self, op: Op) -> int:
        """What the mode and the recipe ask for."""
        return WIDTHS.get(setting_of(op, self.mode, self.context).mode, FLOAT)
