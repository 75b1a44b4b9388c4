"""The TFLite flatbuffer."""

from .writer import write_tflite

__all__ = ["write_tflite"]
