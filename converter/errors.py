"""Every way in which a conversion ends without an output."""

from collections.abc import Iterable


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


class UnknownRank(Unsupported):
    def __init__(self) -> None:
        super().__init__("the rank of an operand is unknown")


def suggestion(name: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    return "".join(f" (did you mean {match}?)" for match in get_close_matches(name, list(known), 1))
