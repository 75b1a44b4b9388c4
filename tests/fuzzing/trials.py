"""Converting mutants, under caps on time and memory."""

import resource
import shutil
import signal
import traceback
import warnings
from functools import cache
from pathlib import Path
from random import Random

import mlir_fuzzing
from tflc import api
from tflc.api.inspection import inspect
from tflc.converter.errors import TflcError
from tflc.converter.formats.tensorflow import Selection

from . import mutations

CPU_SECONDS = 10
_OUTPUTS = (*[".tflite"] * 7, ".mlir", ".dot", ".pb")
_OPTIONS = (
    *[{}] * 7, {"quantize": "dynamic"}, {"quantize": "float16"}, {"target": "micro"}, {"runtime_version": "2.14"},
    {"allow_flex": True, "allow_custom_ops": True}, {"rnn": "unroll"},
)  # fmt: skip


class Hang(BaseException):
    pass


def cap_memory(size):
    resource.setrlimit(resource.RLIMIT_DATA, (size, size))


def _hang(*_):
    raise Hang(f"it takes over {CPU_SECONDS} s")


def outcome(action):
    """`converted`, `refused`, or what went wrong and where."""
    signal.signal(signal.SIGPROF, _hang)
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            action()
    except (Exception, Hang) as error:
        if isinstance(error, TflcError) and error.kind not in ("internal", "error"):
            return "refused"
        root = error
        while root.__context__ and isinstance(root, TflcError):
            root = root.__context__
        frames = [each for each in traceback.extract_tb(root.__traceback__) if "site-packages" not in each.filename]
        places = " < ".join(f"{Path(each.filename).name}:{each.lineno}" for each in frames[:-6:-1])
        return f"{places}: {type(error).__name__}: {str(error)[:200]!r}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "converted"


def _mutated(file, random):
    data = file.read_bytes()
    if random.random() < 0.2:
        return mutations.of_bytes(data, random)
    match file.suffix:
        case ".pb":
            return mutations.of_graph(data, random, "SavedModel" if file.stem == "saved_model" else "GraphDef")
        case ".pbtxt":
            return mutations.of_graph(data, random, as_text=True)
        case ".meta":
            return mutations.of_graph(data, random, "MetaGraphDef")
        case ".index":
            return mutations.of_checkpoint_index(data, random)
        case ".tflite":
            return mutations.of_tflite(data, random)
        case ".mlir":
            return random.choice([mlir_fuzzing.mutated, mutations.of_text])(data, random)
    return mutations.of_bytes(data, random)


def mutant(sound, scratch, random):
    """A damaged copy of a file or a folder."""
    copy = scratch / sound.name
    if sound.is_file():
        copy.write_bytes(_mutated(sound, random))
        return copy
    shutil.copytree(sound, copy)
    files = sorted(file for file in copy.rglob("*") if file.is_file() and file.stem != "fingerprint")
    graphs = [file for file in files if file.suffix in (".pb", ".meta")]
    file, other = random.choice(files + graphs * 3), random.choice(files)
    match random.randrange(20):
        case 0:
            file.unlink()
        case 1:
            file.write_bytes(other.read_bytes())
        case _:
            file.write_bytes(_mutated(file, random))
    return graphs[0] if graphs[0].suffix == ".meta" else copy


@cache
def _listing(folder):
    return sorted(folder.iterdir())


def trial(number, folder, scratch):
    """The kind of model that mutant `number` is of, its path, and its outcome. `folder` has a folder for each kind."""
    random = Random(number)
    kinds = _listing(folder)
    kind = random.choices(kinds, [len(_listing(each)) ** 0.3 for each in kinds])[0]
    model = mutant(random.choice(_listing(kind)), scratch, random)
    suffix = random.choice(_OUTPUTS)
    options = api.Options(**random.choice(_OPTIONS) if suffix != ".pb" else {})
    selection = Selection(checkpoint=model.with_suffix("") if model.suffix == ".meta" else None)
    if random.random() < 0.1:
        return kind.name, model, outcome(lambda: inspect(model, selection, scratch / "report.html"))
    return kind.name, model, outcome(lambda: api.convert(model, scratch / f"out{suffix}", selection, options))
