"""One search, with no --op, on a PyTorch that has every mistake of training_faults.py.

    training_hunt.py FOLDER [SEED]

A mistake is found if the case of a new finding fails with it alone, and passes on PyTorch's own
kernels. FOLDER keeps the results.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from common import ROOT, summary
from training_faults import FAULTS

DEVICE = ("--device", "torch:cpu", "--python", sys.executable)


def with_faults(names: Iterable[str], folder: Path, *args: object) -> dict[str, Any]:
    """Runs a command in a results folder, whose sitecustomize.py plants them in the worker."""
    folder.mkdir(parents=True, exist_ok=True)
    planting = f"import training_faults\ntraining_faults.plant({[*names]})\n"
    (folder / "sitecustomize.py").write_text(planting)
    os.environ["PYTHONPATH"] = os.pathsep.join(map(str, (folder, ROOT / "bench")))
    return summary(*args, *DEVICE, out=folder)


def failing(names: list[str], folder: Path, cases: Iterable[str]) -> set[str]:
    return {f["source"] for f in with_faults(names, folder, "replay", *cases)["findings"]}


def main(folder: Path, seed: int) -> None:
    search = ("check", "--time", 300, "--jobs", 2, "--seed", seed, "--known", "torch-2.14.1")
    run = with_faults(FAULTS, folder / "search", *search)
    cases = {str(folder / "search" / f["case"]) for f in run["findings"] if not f["known"]}
    cases -= failing([], folder / "replay", cases)
    missed = [name for name in FAULTS if not failing([name], folder / "replay", cases)]
    print(f"{run['cases']:,} cases; found {len(FAULTS) - len(missed)} of {len(FAULTS)}")
    print(f"missed: {', '.join(missed) or 'none'}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 1)
