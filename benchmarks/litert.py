"""What a converted file is like in LiteRT: its error, its op count and its latency."""

import math
import statistics
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType, SignatureRunner
from ai_edge_litert.schema_py_generated import Model

from .models import SIGNATURE

Arrays = dict[str, np.ndarray]

WITH_XNNPACK = OpResolverType.AUTO
WITHOUT_XNNPACK = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES


def read_answer(path: Path) -> tuple[Arrays, Arrays]:
    """Return the inputs and outputs of an `io.npz`, by signature key."""
    sides: dict[str, Arrays] = {"in": {}, "out": {}}
    with np.load(path) as arrays:
        for name, array in arrays.items():
            side, _, key = name.partition(":")
            sides[side][key] = array
    return sides["in"], sides["out"]


def load(path: Path, resolver: OpResolverType) -> SignatureRunner:
    interpreter = Interpreter(model_path=str(path), experimental_op_resolver_type=resolver, num_threads=1)
    return interpreter.get_signature_runner(SIGNATURE)


def relative_error(actual: np.ndarray | None, expected: np.ndarray) -> float:
    """Return the largest difference as a share of the largest value; infinity if they cannot be compared."""
    if actual is None or (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return math.inf
    error = float(np.abs(actual - expected).max() / np.abs(expected).max())
    return math.inf if math.isnan(error) else error


def worst_error(path: Path, inputs: Arrays, expected: Arrays) -> float:
    results = [load(path, resolver)(**inputs) for resolver in (WITH_XNNPACK, WITHOUT_XNNPACK)]
    return max(relative_error(result.get(key), value) for result in results for key, value in expected.items())


def count_ops(path: Path) -> int:
    model = Model.GetRootAs(path.read_bytes())
    subgraphs = map(model.Subgraphs, range(model.SubgraphsLength()))
    return sum(subgraph.OperatorsLength() for subgraph in subgraphs if subgraph)


def median_latencies(paths: Sequence[Path], inputs: Arrays, runs: int = 20, seconds: float = 2) -> list[float]:
    """Return each file's median seconds a call, on one thread with XNNPACK. The files take turns.

    They run for at least `seconds`, since twenty calls of a small model are mostly noise.
    """

    def time_call(runner: SignatureRunner) -> float:
        start = time.perf_counter()
        runner(**inputs)
        return time.perf_counter() - start

    runners = [load(path, WITH_XNNPACK) for path in paths]
    for runner in runners:
        runner(**inputs)  # Allocates tensors and packs weights.
    rounds, end = [], time.perf_counter() + seconds
    while len(rounds) < runs or time.perf_counter() < end:
        rounds.append([time_call(runner) for runner in runners])
    return [statistics.median(times) for times in zip(*rounds, strict=True)]
