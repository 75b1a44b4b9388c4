"""Seeded mutants of every kind of model. `python -m fuzzing` tries as many as one likes."""

import re
import subprocess
import sys
from pathlib import Path

from fuzzing.corpus import build


def test_a_mutant_converts_or_is_refused(tmp_path):
    build(tmp_path, every=25)
    command = [sys.executable, "-m", "fuzzing", tmp_path, "--count", "400"]
    result = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    rows = re.findall(r"\| (\w+) \| (\d+) \| (\d+) \| 0 \|", result.stdout)
    assert len(rows) == 6 and all(int(refused) for *_, refused in rows), result.stdout
    assert sum(int(converted) for _, converted, _ in rows) > 50  # so they reach the passes
