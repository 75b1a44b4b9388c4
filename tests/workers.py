"""One pair of processes for the verifications of all tests, since each new one would import TensorFlow again."""

import itertools
import os

import pytest
from tflc.api import verification
from tflc.converter.runtime.worker import Worker

_WORKERS = itertools.cycle([Worker(), Worker()])  # they start on first use, and end with this process


class _Borrowed:
    def __enter__(self):
        worker = next(_WORKERS)
        worker.create(os.chdir, os.getcwd())
        return worker

    def __exit__(self, *_):
        pass


@pytest.fixture(autouse=True)
def shared_workers(monkeypatch):
    """It applies to each module that imports it."""
    monkeypatch.setattr(verification, "Worker", _Borrowed)
