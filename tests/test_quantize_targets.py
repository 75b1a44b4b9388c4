"""The quantization benchmark's verdicts on a text model."""

from pathlib import Path

import pytest


@pytest.fixture
def misses(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent)
    from benchmarks.quantizers.figures import EDGE, FLOAT_TABLES, OURS, Entry, Figures, missed_targets

    entries = {"ours": Entry(OURS, "weight-int4"), "matched": FLOAT_TABLES, "peer": Entry(EDGE, "weight-int4")}

    def judge(**files):
        results = {entries[name]: Figures(size, 100, snr, 1, 1) for name, (size, snr) in files.items()}
        return [miss.partition(": ")[2] for miss in missed_targets("text", results, is_labelled=False)]

    return judge


def test_no_peer_of_a_like_size_is_a_miss(misses):
    assert misses(ours=(40, 30), peer=(120, 20)) == ["no peer made a file to compare it with"]
    assert misses(ours=(40, 30), matched=(120, 30)) == ["no peer made a file to compare it with"]


def test_the_file_of_the_peers_size_is_compared(misses):
    assert misses(ours=(40, 19), matched=(120, 21), peer=(120, 20)) == []
    assert misses(ours=(40, 21), matched=(120, 19), peer=(120, 20)) == [
        "19.0 dB, and ai-edge-quantizer weight-int4 has 20.0"
    ]
