"""Coverage-guided fuzzing of one reader. It needs atheris, and passes further arguments on to libFuzzer."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from random import Random

import atheris
import tflc.converter.ops  # noqa: F401 - before the instrumenting, which is slow
from tflc.converter.errors import ModelError

with atheris.instrument_imports(include=["tflc"]):
    from tflc.converter.formats.tensorflow import Selection, read_model
    from tflc.converter.formats.tensorflow.checkpoint import Checkpoint
    from tflc.converter.formats.tensorflow.table import read_table
    from tflc.converter.formats.tflite.reader import read_tflite

from . import mutations

_SEEDS = 200


def _load_constants(module):
    for op in module.walk():
        for operand in op.operands:
            if operand.constant is not None and operand.constant.size < 2**20:
                operand.constant.load()


def _graph_def(data, scratch):
    (scratch / "model.pb").write_bytes(data)
    _load_constants(read_model(scratch / "model.pb", Selection()).module)


def _tflite(data, scratch):
    (scratch / "model.tflite").write_bytes(data)
    _load_constants(read_tflite(scratch / "model.tflite")[0])


def _checkpoint(block, scratch):
    """The checksums are put right, or hardly any input would get past them."""
    (scratch / "variables.index").write_bytes(mutations.checkpoint_index(block))
    checkpoint = Checkpoint(scratch / "variables")
    for key in checkpoint.keys():  # noqa: SIM118 - it is no dictionary
        with suppress(ModelError):
            checkpoint.tensor(key).load()


def _seeds(folder, reader, scratch):
    if reader != "checkpoint":
        files = sorted((folder / reader).iterdir(), key=lambda file: file.stat().st_size)
        return [file.read_bytes() for file in files[:: len(files) // _SEEDS + 1]]
    variables = folder / "saved_model" / "digits" / "variables"
    for shard in variables.glob("*.data-*"):
        (scratch / shard.name).write_bytes(shard.read_bytes())
    return [mutations.table_block(read_table(index.read_bytes()).items()) for index in folder.rglob("*.index")]


def main(folder, reader, *flags):
    read = {"graphdef": _graph_def, "tflite": _tflite, "checkpoint": _checkpoint}[reader]

    def check(data):
        with suppress(ModelError):
            read(data, Path(scratch))

    def mutate(data, max_size, seed):
        if seed % 3 == 0:
            with suppress(Exception):  # it has no structure left
                return mutations.of_graph(data, Random(seed))[:max_size]
        return atheris.Mutate(data, max_size)

    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as corpus:
        for index, seed in enumerate(_seeds(Path(folder), reader, Path(scratch))):
            Path(corpus, str(index)).write_bytes(seed)
        atheris.Setup([sys.argv[0], *flags, corpus], check, custom_mutator=mutate if reader == "graphdef" else None)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
