"""A TFLite file's description, metadata and associated files, as attributes of the module."""

from __future__ import annotations

from ...ir import Attributes, Module
from ...ir.stored import BOUND_TO_NUMBERING, RESTATED, AssociatedFile, Stored
from ...ir.written import Dictionary
from ..raw import encoded

_DESCRIPTION, _METADATA = "tfl.description", "tfl.metadata"  # as upstream has them
_FILES = "tfl.associated_files"


def metadata_attributes(stored: Stored | None) -> Attributes:
    if stored is None:
        return {}
    attrs: Attributes = {_DESCRIPTION: stored.description} if stored.description else {}
    metadata = {name: data for name, data in stored.metadata if name}
    files = {each.name: each.data for each in stored.associated_files}
    return attrs | {
        key: Dictionary(tuple(each.items())) for key, each in ((_METADATA, metadata), (_FILES, files)) if each
    }


def take_metadata(module: Module) -> None:
    description, metadata, files = (module.attrs.pop(name, None) for name in (_DESCRIPTION, _METADATA, _FILES))
    if description is None and metadata is None and files is None:
        return
    stored = module.stored = module.stored or Stored()
    stored.description = description if isinstance(description, str) else None
    stored.metadata = [entry for entry in _entries(metadata) if entry[0] not in (*RESTATED, *BOUND_TO_NUMBERING)]
    stored.associated_files = [AssociatedFile(*entry) for entry in _entries(files)]


def _entries(attribute: object) -> list[tuple[str, bytes]]:
    items = attribute.items if isinstance(attribute, Dictionary) else ()
    return [(name, encoded(value)) for name, value in items if isinstance(value, str)]
