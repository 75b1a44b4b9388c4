"""Comparing a .tflite file with its source. Each of the two runs in a process of its own."""
