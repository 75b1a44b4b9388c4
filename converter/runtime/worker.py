"""An object that lives in another process, so that a model which crashes, hangs or prints cannot do so in ours."""

from __future__ import annotations

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, BinaryIO, Self

from ..errors import InternalError, TflcError


class WorkerEnded(Exception):
    """The process died, or was stopped for taking too long. The text completes "it ..."."""


class Worker:
    """Holds one object at a time. Its class, its methods' arguments and their results must be picklable."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def create(self, factory: Callable[..., object], *arguments: object) -> None:
        self._request(factory, arguments, None)

    def call(self, method: str, *arguments: object, seconds: float | None = None) -> Any:
        return self._request(method, arguments, seconds)

    def close(self) -> None:
        if (process := self._process) is not None:
            self._process = None
            process.kill()
            with contextlib.suppress(OSError), process:
                pass

    def _request(self, action: object, arguments: tuple[object, ...], seconds: float | None) -> Any:
        process = self._process = self._process or _start()
        assert process.stdin and process.stdout
        is_late = threading.Event()
        alarm = threading.Timer(seconds or 0, lambda: (is_late.set(), process.kill()))
        if seconds is not None:
            alarm.start()
        try:
            pickle.dump((action, arguments), process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            failure, result = pickle.load(process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            status = process.wait()
            self.close()
            if is_late.is_set():
                raise WorkerEnded(f"does not finish in {seconds:.0f} s") from None
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise WorkerEnded(f"crashes ({str(cause).lower()})") from None
        finally:
            alarm.cancel()
        if failure is not None:
            raise failure(result)
        return result


def _start() -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-m", __name__]  # -P: a file in the user's folder must not pass for a library
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def _receive(requests: queue.Queue[Any]) -> None:
    """In a thread of its own, so that the process ends with its parent even while a model runs."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def _serve(answers: BinaryIO) -> None:
    requests: queue.Queue[Any] = queue.Queue()
    threading.Thread(target=_receive, args=(requests,), daemon=True).start()
    held = None
    while True:
        action, arguments = requests.get()
        try:
            if isinstance(action, str):
                answer = None, getattr(held, action)(*arguments)
            else:
                held = None
                held, answer = action(*arguments), (None, None)
        except TflcError as error:  # sent as its text, with the nearest class that is built from one
            answer = next(kind for kind in type(error).__mro__ if "__init__" not in vars(kind)), str(error)
        except Exception as fault:
            answer = InternalError, f"internal fault while running a model: {type(fault).__name__}: {fault}"
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()


if __name__ == "__main__":
    _answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    _serve(_answers)
