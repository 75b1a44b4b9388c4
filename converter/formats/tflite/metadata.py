"""What a file holds beside its graph: named metadata, and the associated files that are zipped behind it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from ...errors import ModelError
from ...ir.stored import BOUND_TO_NUMBERING, RESTATED, AssociatedFile, Stored
from .contents import Contents
from .decoding import Damage, Extent, Table

MAX_ASSOCIATED_BYTES = 1 << 30

_BOUND_TO_BYTES = {"COMPRESSION_METADATA": "compressed for TFLite Micro", "LiteRtStamp": "compiled for an accelerator"}


def read_metadata(path: Path, model: Table, contents: Contents, stored: Stored) -> list[str]:
    """Fill `stored`, and return notes on what cannot be kept."""
    notes = []
    extents: list[tuple[str | None, Extent]] = [
        (None, contents.extent(each)) for each in model.get("metadata_buffer", [])
    ]
    for entry in model.get("metadata", []):
        name = entry.get("name", "")
        if name in _BOUND_TO_BYTES:
            raise ModelError(f"{str(path)!r} has been {_BOUND_TO_BYTES[name]}; use the model that it was made from")
        if name in BOUND_TO_NUMBERING:
            notes.append(f"{BOUND_TO_NUMBERING[name]} ({name}) refers to the file's numbering, and is left out")
        elif name not in RESTATED:
            extents.append((name, contents.extent(entry["buffer"])))
    if sum(extent.size for _, extent in extents) > 2 * path.stat().st_size:
        raise Damage("it refers to more metadata than it has room for")
    stored.metadata = [(name, contents.bytes_at(extent)) for name, extent in extents]
    stored.description = model.get("description")
    stored.tables = {name: model[name] for name in ("external_buffer_groups", "external_buffers") if name in model}
    stored.associated_files = _read_associated_files(path, is_expected="TFLITE_METADATA" in dict(extents))
    return notes


def _read_associated_files(path: Path, is_expected: bool) -> list[AssociatedFile]:
    import zipfile
    import zlib

    members = None
    try:
        if not zipfile.is_zipfile(path):
            return []
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) > MAX_ASSOCIATED_BYTES:
                raise Damage(f"its associated files hold more than {MAX_ASSOCIATED_BYTES:,} bytes")
            return [AssociatedFile(each.filename, archive.open(each).read(each.file_size + 1)) for each in members]
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        if members is None and not is_expected:
            return []  # weights can look like the end of an archive
        raise Damage(f"its associated files cannot be unpacked ({str(error)[:100]})") from None


def append_associated_files(file: BinaryIO, members: Sequence[AssociatedFile]) -> None:
    """They are not compressed, since the runtime's support library maps them where they lie."""
    import zipfile

    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members:
            archive.writestr(zipfile.ZipInfo(name), data)
