"""The parts of `benchmarks.quantize`."""
