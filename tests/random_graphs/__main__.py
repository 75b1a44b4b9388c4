"""Try many random graphs, and print the seed and a shrunk graph for each that fails."""

import argparse
import sys

from . import describe, fault_in, generate, shrink

parser = argparse.ArgumentParser("python -m random_graphs", description=__doc__)
parser.add_argument("count", type=int)
parser.add_argument("--first-seed", type=int, default=0)
arguments = parser.parse_args()

failures = 0
for seed in range(arguments.first_seed, arguments.first_seed + arguments.count):
    graph = generate(seed)
    if fault := fault_in(graph):
        failures += 1
        shrunk = shrink(graph, fault)
        print(f"seed {seed}: {fault_in(graph, *shrunk) or fault}\n{describe(graph, *shrunk)}", flush=True)
print(f"{failures} of {arguments.count} graphs failed")
sys.exit(bool(failures))
