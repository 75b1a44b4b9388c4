"""MLIR text, in upstream's tf and tfl dialects."""

from .writer import to_text, write_mlir

__all__ = ["to_text", "write_mlir"]
