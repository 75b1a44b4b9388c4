"""Time and peak memory of whole processes."""

import os
import statistics
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

Command = Sequence[str | Path]

SCRIPTS = Path(sysconfig.get_path("scripts"))
LAUNCHER = [sys.executable, "-I", "-S", Path(__file__).with_name("launcher.py")]


class Cost(NamedTuple):
    seconds: float
    peak_bytes: float


class ProcessError(Exception):
    """A command failed. The message ends as its standard error did."""


def measure(command: Command) -> Cost:
    # Without cached bytecode, a run would time Python's compiler.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    done = subprocess.run([*LAUNCHER, *command], capture_output=True, text=True, errors="replace", env=environment)
    if done.returncode:
        ending = "\n".join(done.stderr.splitlines()[-10:])
        raise ProcessError(f"{Path(command[0]).name} exited with {done.returncode}:\n{ending}")
    return Cost(*map(float, done.stdout.split()))


def build_if_missing(name: str, folder: Path) -> None:
    if not (folder / "io.npz").exists():
        print(f"{name}: building", file=sys.stderr)
        measure([sys.executable, "-m", "benchmarks.models", name, folder])


def median_costs(commands: Sequence[Command], runs: int) -> list[Cost]:
    """Return each command's median cost. They take turns, so that a change of load falls on all alike."""
    for command in commands:
        measure(command)  # Compiles bytecode and fills the page cache.
    rounds = [[measure(command) for command in commands] for _ in range(runs)]
    return [
        Cost(statistics.median(cost.seconds for cost in costs), statistics.median(cost.peak_bytes for cost in costs))
        for costs in zip(*rounds, strict=True)
    ]
