"""Reading a TOML file that a user wrote."""

import tomllib
from pathlib import Path
from typing import Any

from .errors import UsageError

_MAX_BYTES = 2**20


def read_toml(file: Path, kind: str, example: str) -> dict[str, Any]:
    """`kind` names such a file in messages, and `example` is a line of one."""
    try:
        with file.open("rb") as stream:
            content = stream.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise UsageError(f"{file} is over 1 MiB, so it is no {kind}; give a .toml file")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read the {kind} {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{file} is not UTF-8 text; save it as UTF-8, which TOML requires") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{file} is not TOML: {error}; write lines such as {example}") from None
