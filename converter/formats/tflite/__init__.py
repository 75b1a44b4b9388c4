"""The TFLite flatbuffer. `reader.read_tflite` is imported only by those who read one."""

from .writer import write_tflite

__all__ = ["write_tflite"]
