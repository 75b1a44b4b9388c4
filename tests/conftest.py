import gc

import pytest


@pytest.fixture(autouse=True)
def collecting_garbage():
    """The command turns the collector off for what is left of its process, and tests call it in theirs."""
    yield
    gc.unfreeze()
    gc.enable()
