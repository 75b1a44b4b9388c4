"""The runtimes that a model can be written for. What each has of an op is a fact in that op's record."""

from __future__ import annotations

from typing import NamedTuple

from ..schemas import tflite as schema
from .errors import UsageError
from .ir import VARIABLE, Kernel, Op, OpDef
from .ir.records import Subset
from .ops.carried import Carried

_OLDEST_RELEASE = (2, 14)


class Target(NamedTuple):
    is_micro: bool = False
    release: tuple[int, int] | None = None  # of TensorFlow Lite; None is the current LiteRT

    def __str__(self) -> str:
        if self.release:
            return f"TensorFlow Lite {self.release[0]}.{self.release[1]}"
        return "TFLite Micro" if self.is_micro else "LiteRT"

    def subset(self, record: OpDef) -> Subset | None:
        """Releases after the oldest are held to its dtypes and ranks, since only it has been probed."""
        if record is VARIABLE or self == LITERT:
            return Subset()
        record = (record.like or record) if isinstance(record, Carried) else record
        return record.on_micro if self.is_micro else record.on_2_14

    def kernel(self, record: OpDef) -> Kernel | None:
        """The record's kernel, less the dtypes, ranks and integer widths that this runtime lacks."""
        kernel, subset = record.kernel, self.subset(record)
        if kernel is None or subset is None:
            return None
        if subset == Subset():
            return kernel
        bits = tuple(width for width in kernel.integer.bits if width in subset.bits) if kernel.integer else ()
        return kernel._replace(
            dtypes=kernel.dtypes if subset.dtypes is None else kernel.dtypes & subset.dtypes,
            max_rank=min(filter(None, (kernel.max_rank, subset.max_rank)), default=None),
            integer=kernel.integer._replace(bits=bits) if kernel.integer and bits else None,
        )

    def has_version(self, record: OpDef, version: int) -> bool:
        """Micro reads no versions."""
        if self.release is None or record.kernel is None:
            return True
        first = schema.runtime_version(record.kernel.builtin, version)
        return not first or tuple(map(int, first.split("."))) <= (*self.release, 0)

    def loads(self, op: Op) -> bool:
        """Whether the runtime knows the version that this op's operands and attributes call for."""
        kernel = op.definition.kernel
        return self.has_version(op.definition, kernel.version(op) if kernel and kernel.version else 1)

    def check_quantization(self, mode: str | None) -> None:
        """Micro has no kernels that apply compressed weights to floats."""
        if self.is_micro and mode is not None and not mode.startswith("int"):
            raise UsageError(f"TFLite Micro cannot run --quantize {mode}; use --quantize int8, or leave it out")


LITERT, MICRO = Target(), Target(is_micro=True)


def choose_target(name: str, runtime_version: str | None) -> Target:
    if runtime_version is None:
        return MICRO if name == "micro" else LITERT
    if name == "micro":
        raise UsageError("TFLite Micro has no numbered releases; leave out --runtime-version, or --target micro")
    major, minor = map(int, runtime_version.split("."))
    if (major, minor) < _OLDEST_RELEASE:
        raise UsageError(f"the limits of TensorFlow Lite {runtime_version} are not known; give 2.14 or later")
    return Target(release=(major, minor))
