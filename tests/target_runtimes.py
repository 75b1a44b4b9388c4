"""Run .tflite files on TFLite Micro and on tflite-runtime 2.14, in a process for each that forks for every file.

tflite-runtime needs numpy 1, so the two have an environment of their own. `make test` sets it up, and names its Python
in TFLC_RUNTIMES_PYTHON. That Python runs this file, so only the standard library is imported at the top.
"""

import importlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from functools import cache

MICRO, OLD = "tflite_micro.python.tflite_micro.runtime", "tflite_runtime.interpreter"
PYTHON = os.environ.get("TFLC_RUNTIMES_PYTHON")
_SECONDS_ALLOWED = 60
_ARENA_BYTES = 256 << 20


def runtime_for(options):
    """The runtime that a conversion with these options is for, unless that is LiteRT."""
    return MICRO if options.get("target") == "micro" else OLD if options.get("runtime_version") else None


def run(runtime, content, feeds, xnnpack=False):
    """The outputs for each dictionary of inputs, from one interpreter."""
    import pytest
    from isolated import RuntimeFailure

    if not PYTHON:
        pytest.skip("TFLC_RUNTIMES_PYTHON is not set; `make test` sets it")
    server = _server(runtime)
    # numpy 1 cannot read the pickles of numpy 2.
    feeds = [{name: (x.tolist(), x.dtype.str, x.shape) for name, x in inputs.items()} for inputs in feeds]
    pickle.dump((content, feeds, xnnpack), server.stdin)
    server.stdin.flush()
    answer = pickle.load(server.stdout)
    if isinstance(answer, str):
        raise RuntimeFailure(answer)
    return [_arrays(outputs) for outputs in answer]


def _arrays(spelt):
    import numpy as np

    return {name: np.array(items, dtype).reshape(shape) for name, (items, dtype, shape) in spelt.items()}


@cache
def _server(runtime):
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.Popen([PYTHON, __file__, runtime], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)


def _on_micro(package, content, feeds, xnnpack):
    graph = package.schema_fb.Model.GetRootAs(content).Subgraphs(0)
    inputs, outputs = (
        [graph.Tensors(tensor(index)).Name().decode() for index in range(count)]
        for tensor, count in ((graph.Inputs, graph.InputsLength()), (graph.Outputs, graph.OutputsLength()))
    )
    interpreter = package.Interpreter.from_bytes(content, arena_size=_ARENA_BYTES)
    for feed in feeds:
        for index, name in enumerate(inputs):
            is_narrowed = feed[name].dtype == "int64" and interpreter.get_input_details(index)["dtype"]().itemsize == 4
            interpreter.set_input(feed[name].astype("int32") if is_narrowed else feed[name], index)
        interpreter.invoke()
        yield {name: interpreter.get_output(index) for index, name in enumerate(outputs)}


def _on_old(package, content, feeds, xnnpack):
    kind = package.OpResolverType["AUTO" if xnnpack else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"]
    runner = package.Interpreter(model_content=content, experimental_op_resolver_type=kind).get_signature_runner()
    return (runner(**feed) for feed in feeds)


def _answer(runtime, content, feeds, xnnpack):
    signal.alarm(_SECONDS_ALLOWED)
    call = _on_micro if runtime == MICRO else _on_old
    try:
        answers = call(sys.modules[runtime], content, map(_arrays, feeds), xnnpack)
        return [{name: (y.tolist(), y.dtype.str, y.shape) for name, y in outputs.items()} for outputs in answers]
    except Exception as failure:
        return str(failure)


def _serve(runtime):
    importlib.import_module(runtime)
    while sys.stdin.buffer.peek(1):
        request = pickle.load(sys.stdin.buffer)
        with tempfile.TemporaryFile() as reply, tempfile.TemporaryFile("w+", errors="replace") as log:
            if not (child := os.fork()):
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
                os.write(reply.fileno(), pickle.dumps(_answer(runtime, *request)))
                os._exit(0)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            reply.seek(0)
            log.seek(0)
            answer = f"died with status {status}" if status else pickle.load(reply)
            pickle.dump(
                " ".join([*log.read().split(), answer]) if isinstance(answer, str) else answer, sys.stdout.buffer
            )
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve(sys.argv[1])
