"""Every way in which a conversion ends without an output."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_INTERNAL = "internal fault in "


class TflcError(Exception):
    """A failure told to the user as it stands: the file or node, the cause, and what to do."""

    exit_code = 1
    kind = "error"  # as --json names it

    @property
    def details(self) -> dict[str, object]:
        """What --json gives beside the message."""
        return {}


class ModelError(TflcError):
    """The model is damaged, or cannot be converted."""

    kind = "model"


class UsageError(TflcError):
    """The options make no sense, whatever the model."""

    exit_code = 2
    kind = "usage"


class DataError(TflcError):
    """The user's samples cannot be read, or do not fit the model."""

    kind = "data"


class OutputError(TflcError):
    """The output could not be written."""

    kind = "output"


class CheckError(TflcError):
    """The model converts, but the result fails a check or a budget."""

    exit_code = 3
    kind = "check"


class InternalError(TflcError):
    """A fault of ours: the IR was left in a state that no input should cause."""

    kind = "internal"


class Unsupported(Exception):
    """Why one op cannot be inferred or lowered. Whoever catches it adds the node's name."""


class ShapeError(Unsupported):
    """An op's operands do not fit together, so TensorFlow could not run it either."""


class Malformed(Unsupported):
    """An op's record fails on it. Records are written for ops that TensorFlow can run, and a file may hold anything."""

    def __init__(self, failure: Exception) -> None:
        cause = "too large" if isinstance(failure, MemoryError) else f"{type(failure).__name__}: {failure!s:.100}"
        super().__init__(f"its attributes or operands are not of a form that tflc knows ({cause})")


class UnknownRank(Unsupported):
    def __init__(self) -> None:
        super().__init__("the rank of an operand is unknown")


@contextmanager
def explained(stage: str, passing: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """Turn any failure but those `passing` into one of ours, of one line that names the stage."""
    try:
        yield
    except passing:
        raise
    except MemoryError as failure:
        raise TflcError(f"out of memory in {stage}; free some, or convert a part of the model") from failure
    except OSError as failure:  # readers and writers name their files, so this is a stream or a scratch file
        where = f" on {str(failure.filename)!r}" if failure.filename else ""
        raise OutputError(f"{stage} fails{where}: {failure.strerror or failure}") from failure
    except Exception as fault:
        is_ours = isinstance(fault, InternalError)
        if isinstance(fault, TflcError) and (not is_ours or str(fault).startswith(_INTERNAL)):
            raise
        cause = " ".join((str(fault) if is_ours else f"{type(fault).__name__}: {fault}").split())
        raise InternalError(f"{_INTERNAL}{stage}: {cause:.300}") from fault


def suggestion(name: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    return "".join(f" (did you mean {match}?)" for match in get_close_matches(name, list(known), 1))
