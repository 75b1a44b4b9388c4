"""Run .tflite files in another process, since a kernel that is given too much may abort or corrupt memory."""

import multiprocessing
import pickle
import signal
import subprocess
import sys
from functools import cache

from ai_edge_litert.interpreter import Interpreter, OpResolverType

_SECONDS_ALLOWED = 60


class RuntimeFailure(Exception):
    """LiteRT refused the file, or died running it."""


def run(content, feeds, xnnpack):
    """The outputs for each dictionary of inputs, from one interpreter."""
    server = _server()
    pickle.dump((content, feeds, xnnpack), server.stdin)
    server.stdin.flush()
    answer = pickle.load(server.stdout)
    if isinstance(answer, str):
        raise RuntimeFailure(f"{answer} ({'with' if xnnpack else 'without'} XNNPACK)")
    return answer


@cache
def _server():
    """A process that is safe to fork, as one that has imported TensorFlow is not. It ends with its input."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([sys.executable, __file__], **pipes)


def _answer(pipe, content, feeds, xnnpack):
    signal.alarm(_SECONDS_ALLOWED)
    resolver = OpResolverType.AUTO if xnnpack else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    try:
        runner = Interpreter(model_content=content, experimental_op_resolver_type=resolver).get_signature_runner()
        pipe.send([runner(**inputs) for inputs in feeds])
    except (RuntimeError, ValueError) as failure:
        pipe.send(" ".join(str(failure).split()))


def _serve():
    context = multiprocessing.get_context("fork")
    while sys.stdin.buffer.peek(1):
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=_answer, args=(sender, *pickle.load(sys.stdin.buffer)))
        child.start()
        sender.close()
        try:
            answer = receiver.recv()
        except EOFError:
            answer = None
        child.join()
        pickle.dump(f"died with status {child.exitcode}" if child.exitcode else answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
