"""Try many random graphs, and print the seed and a shrunk graph for each that fails."""

import argparse
import sys

from target_runtimes import runtime_for

from . import describe, fault_in, generate, shrink

parser = argparse.ArgumentParser("python -m random_graphs", description=__doc__)
parser.add_argument("count", type=int)
parser.add_argument("--first-seed", type=int, default=0)
parser.add_argument("--target", default="litert", help="for any runtime but LiteRT, a refusal is no failure")
parser.add_argument("--runtime-version")
parser.add_argument("--rnn", default="loop")
options = vars(parser.parse_args())
count, first_seed = options.pop("count"), options.pop("first_seed")

failures = refusals = 0
for seed in range(first_seed, first_seed + count):
    graph = generate(seed, **options)
    fault = fault_in(graph)
    if fault and fault.startswith("ModelError: --rnn"):
        refusals += 1
    elif fault and runtime_for(options) and fault.startswith("Refusal"):
        refusals += 1
        print(f"seed {seed} is refused: {fault.splitlines()[1].strip()}", flush=True)
    elif fault:
        failures += 1
        shrunk = shrink(graph, fault)
        print(f"seed {seed}: {fault_in(graph, *shrunk) or fault}\n{describe(graph, *shrunk)}", flush=True)
print(f"{failures} of {count} graphs failed, and {refusals} were refused")
sys.exit(bool(failures))
