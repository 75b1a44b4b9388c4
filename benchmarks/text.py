"""How fast MLIR text is read and written, against the hex codec alone: `python -m benchmarks.text`."""

import binascii
import os
import sys
import time
from collections.abc import Callable

import numpy as np
from tflc.api.stages import without_cycle_collection
from tflc.converter.formats.mlir import write_mlir
from tflc.converter.formats.mlir.reader import parse_mlir

from .tables import markdown

MAX_SLOWDOWN = 1.5
LAYERS, WIDTH = 48, 1024  # 403 MB of text
OPS = 50_000
RUNS = 3


def chain(constants: list[bytes], type: bytes) -> bytes:
    """A function that adds each constant in turn."""
    lines = [b"func.func @main(%%v0: %s) -> %s {" % (type, type)]
    for index, constant in enumerate(constants):
        lines += (
            b'  %%c%d = "tf.Const"() {value = dense<%s> : %s} : () -> %s' % (index, constant, type, type),
            b'  %%v%d = "tf.AddV2"(%%v%d, %%c%d) : (%s, %s) -> %s' % (index + 1, index, index, type, type, type),
        )
    return b"\n".join([*lines, b"  return %%v%d : %s" % (len(constants), type), b"}"])


def seconds(work: Callable[[], object]) -> float:
    """Of CPU time, in the best run."""
    times = []
    for _ in range(RUNS):
        with without_cycle_collection():
            start = time.process_time()
            work()
            times.append(time.process_time() - start)
    return min(times)


def read_and_write(text: bytes) -> tuple[float, float]:
    module = parse_mlir(text)
    with open(os.devnull, "wb") as nowhere:
        return seconds(lambda: parse_mlir(text)), seconds(lambda: write_mlir(module, nowhere))


def main() -> None:
    generator = np.random.default_rng(0)
    weights = [generator.bytes(4 * WIDTH * WIDTH) for _ in range(LAYERS)]
    digits = list(map(binascii.hexlify, weights))
    text = chain([b'"0x%s"' % each for each in digits], b"tensor<%dx%dxf32>" % (WIDTH, WIDTH))
    ours = read_and_write(text)
    codec = (
        seconds(lambda: list(map(binascii.unhexlify, digits))),
        seconds(lambda: sum(len(binascii.hexlify(each)) for each in weights)),
    )
    small = read_and_write(chain([b"%d.5" % index for index in range(OPS // 2)], b"tensor<2xf32>"))
    rows = [
        [f"{len(text) / 1e6:.0f} MB of weights, in MB/s", *[f"{len(text) / 1e6 / each:,.0f}" for each in ours]],
        ["The hex codec alone, in MB/s", *[f"{len(text) / 1e6 / each:,.0f}" for each in codec]],
        [f"{OPS:,} small ops, in ops/s", *[f"{OPS / each:,.0f}" for each in small]],
    ]
    print(markdown(["Text", "Reading", "Writing"], *rows))
    if any(own > MAX_SLOWDOWN * alone for own, alone in zip(ours, codec, strict=True)):
        sys.exit(f"missed: text takes over {MAX_SLOWDOWN} times as long as the hex codec")


if __name__ == "__main__":
    main()
