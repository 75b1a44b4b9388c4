"""MLIR text, in upstream's tf and tfl dialects. `reader.parse_mlir` reads it, and `model.as_model` interprets it."""

from .printer import Style
from .writer import to_text, write_mlir

__all__ = ["Style", "to_text", "write_mlir"]
