"""Searches for each mistake of model_faults.py, and compares its repro with the least one.

    model_hunt.py [SEED [FAULT...]]

With OPSIEVE_TWIN=1 the mistakes are off, and each finding is a false alarm.
"""

from __future__ import annotations

import json
import math
import os
import sys
import tempfile
from pathlib import Path

from common import ROOT, summary
from model_faults import FAULTS

SECONDS = 30  # to search; shrinking has its default time


def elements_of(case_file: Path) -> int:
    inputs = json.loads(case_file.read_text())["inputs"]
    return sum(math.prod(x["shape"]) for x in inputs if x and "shape" in x)


def hunt(name: str, seed: int) -> tuple[float, int] | None:
    """The seconds to the first failure, and the input elements of the smallest repro."""
    os.environ["OPSIEVE_FAULT"] = name
    faults = ROOT / "bench" / "model_faults.py"
    device = ("--device", "torch:cpu", "--python", sys.executable, "--impl", faults)
    search = ("--op", FAULTS[name].op, "--seed", seed, "--time", SECONDS, "--stop-early")
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        run = summary("check", *device, *search, out=out)
        sizes = [elements_of(out / finding["case"]) for finding in run["findings"]]
    return (run["seconds"], min(sizes)) if sizes else None


def main(seed: int, names: list[str]) -> None:
    print("| Fault | Seconds | Elements | Times the least |\n|---|---|---|---|")
    ratios = []
    for name in names:
        if found := hunt(name, seed):
            ratios.append(found[1] / FAULTS[name].least)
            print(f"| {name} | {found[0]:.1f} | {found[1]:,} | {ratios[-1]:.2f} |", flush=True)
        else:
            print(f"| {name} | not found | | |", flush=True)
    small = sum(ratio <= 2 for ratio in ratios)
    print(f"\nFound {len(ratios)} of {len(names)}; {small} within twice their least size.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1, sys.argv[2:] or [*FAULTS])
