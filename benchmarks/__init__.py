"""Whole-process measurements of tflc beside TensorFlow's converter."""
