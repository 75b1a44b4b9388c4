"""Convert TensorFlow models to TFLite and MLIR.

Names are loaded on first use, so that the command's help does not wait for numpy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .converter.errors import CheckError, DataError, InternalError, ModelError, OutputError, TflcError, UsageError

if TYPE_CHECKING:
    from .api.conversion import Interface, Result
    from .api.inspection import Inspection
    from .api.public import convert, inspect, verify
    from .api.verification import MismatchError, Verification

__all__ = [
    "CheckError",
    "DataError",
    "Inspection",
    "Interface",
    "InternalError",
    "MismatchError",
    "ModelError",
    "OutputError",
    "Result",
    "TflcError",
    "UsageError",
    "Verification",
    "convert",
    "inspect",
    "verify",
]

_MODULES = {
    "Inspection": ".api.inspection",
    "Interface": ".api.conversion",
    "MismatchError": ".api.verification",
    "Result": ".api.conversion",
    "Verification": ".api.verification",
    "convert": ".api.public",
    "inspect": ".api.public",
    "verify": ".api.public",
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name], __name__), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
