"""Damaged MLIR text must end in an error of ours, and any other must be printed as text that reads back the same.

The tests try a few hundred mutations. For a run that coverage guides, install atheris, and then:

    python tests/mlir_fuzzing.py -max_total_time=600
"""

import re
import sys
import tempfile
from pathlib import Path

_TOKEN = re.compile(rb'"[^"\n]*"|[\w$.%#!@^]+|\S')


def seeds():
    """The parts of the pass tests, without their comments."""
    files = sorted(Path(__file__).with_name("lit").glob("*.mlir"))
    parts = [part for file in files for part in file.read_bytes().split(b"// -----\n")]
    return [re.sub(rb"(?m)^\s*//.*\n", b"", part) for part in parts]


def mutated(text, generator):
    """With a few tokens left out, doubled, or replaced by others."""
    for _ in range(generator.randint(1, 3)):
        if tokens := list(_TOKEN.finditer(text)):
            old, other = generator.choice(tokens), generator.choice(tokens)[0]
            new = generator.choice([b"", old[0] * 2, other, other, b"0", b"-1", b"[]", b"{}", b"99999999999999999999"])
            is_everywhere = generator.random() < 0.2
            text = text.replace(old[0], new) if is_everywhere else text[: old.start()] + new + text[old.end() :]
    return text


def check(text):
    from tflc.converter.errors import InternalError, TflcError
    from tflc.converter.formats.mlir import to_text
    from tflc.converter.formats.mlir.model import as_model
    from tflc.converter.formats.mlir.reader import parse_mlir
    from tflc.converter.formats.mlir.scanner import TextError
    from tflc.converter.formats.tensorflow.from_executor import graph_def_of, is_whole_graph

    try:
        module = parse_mlir(text)
    except TextError:
        return
    printed = to_text(module)
    assert to_text(parse_mlir(printed)) == printed
    try:
        graph_def_of(module) if is_whole_graph(module) else as_model(module)
    except TflcError as error:
        assert not isinstance(error, InternalError)


def main():
    import random

    import atheris
    import tflc.converter.ops  # before the instrumenting, which is slow

    with atheris.instrument_imports(include=["tflc"]):
        import tflc.converter.formats.mlir.model
        import tflc.converter.formats.mlir.verbatim_printer
        import tflc.converter.formats.tensorflow.from_executor  # noqa: F401

    def mutate(data, max_size, seed):
        generator = random.Random(seed)
        return mutated(data, generator)[:max_size] if generator.random() < 0.6 else atheris.Mutate(data, max_size)

    with tempfile.TemporaryDirectory() as corpus:
        for index, seed in enumerate(seeds()):
            Path(corpus, str(index)).write_bytes(seed)
        atheris.Setup([*sys.argv, corpus], check, custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
