import argparse
import faulthandler
import sys
import tempfile
from collections import Counter
from pathlib import Path

from .trials import cap_memory, trial


def main():
    parser = argparse.ArgumentParser(description="Convert mutants of the models in a folder.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--build", action="store_true", help="make the sound models, and stop")
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=1)
    parser.add_argument("--with-tensorflow", action="store_true", help="let it compute the constants that we cannot")
    flags = parser.parse_args()
    if flags.build:
        from .corpus import build

        return build(flags.folder)
    faulthandler.enable()
    if not flags.with_tensorflow:
        sys.modules["tensorflow"] = None
    cap_memory(4 << 30 if flags.with_tensorflow else 2 << 30)
    counts = Counter()
    for number in range(flags.first, flags.first + flags.count):
        with tempfile.TemporaryDirectory() as scratch:
            kind, model, outcome = trial(number, flags.folder, Path(scratch))
        if outcome not in ("converted", "refused"):
            print(number, model.name, outcome, flush=True)
            outcome = "failed"
        counts[kind, outcome] += 1
    print("| Model | Converted | Refused | Failed |\n|---|---|---|---|")
    for kind in sorted({kind for kind, _ in counts}):
        print(f"| {kind} | {counts[kind, 'converted']} | {counts[kind, 'refused']} | {counts[kind, 'failed']} |")
    return any(outcome == "failed" for _, outcome in counts)


sys.exit(main())
