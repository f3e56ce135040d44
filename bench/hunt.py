"""Five minutes of `opsieve fuzz` on each framework, from an empty corpus: hunt.py FOLDER [NAME...]

It says which of the reported defects were found, and confirms each finding outside the oracle.
The older PyTorch versions are in $TORCH_1_13_1 and $TORCH_2_5_1. FOLDER keeps the results.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from common import ROOT, summary

SECONDS = 300
EVERY_PYTORCH = "div-floor-bfloat16 div-trunc-int-min std-mean-infinity remainder-overflow"
# The device, the variable with its interpreter, and the defects of corpus/regressions that it has.
HUNTS = {
    "torch-1.13.1": (
        "torch:cpu",
        "TORCH_1_13_1",
        f"{EVERY_PYTORCH} div-floor-overflow mul-half-big-scalar sum-bfloat16-transposed",
    ),
    "torch-2.5.1": ("torch:cpu", "TORCH_2_5_1", EVERY_PYTORCH),
    "torch-2.14.1": ("torch:cpu", "", EVERY_PYTORCH),
    "inductor-2.14.1": ("inductor:cpu", "", "div-floor-tenth std-mean-huge"),
    "jax-0.12.1": ("jax:cpu", "", ""),
    "mlx-0.31.1": ("mlx:cpu", "", "div-floor-tenth div-floor-negative"),
    "ort-1.32.0": ("ort:cpu", "", ""),
}


def marks_of(finding: dict[str, Any], out: Path) -> set[tuple[object, ...]]:
    """What the findings of one defect share. floor_divide is div's floor mode."""
    case = json.loads((out / finding["case"]).read_text())
    modes = re.findall("floor|trunc", f"{case['op']} {case.get('args')} {finding['trigger']}")
    inputs = case["inputs"][0] if isinstance(case["inputs"][0], list) else case["inputs"]
    tensors = [x for x in inputs if x and "dtype" in x]
    dtype, has_view = tensors[0]["dtype"], any("strides" in x for x in tensors)
    group = "int" if "int" in dtype else "half" if "16" in dtype else dtype.rstrip("0123456789")
    kind = finding["kind"].replace("precision", "value")  # they differ only in how far off it is
    op = case["op"].replace("floor_divide", "div")
    return {(op, mode, kind, group, has_view) for mode in modes or [""]}


def unconfirmed(findings: list[dict[str, Any]], out: Path, python: str) -> list[str]:
    folders = [str((out / finding["case"]).parent) for finding in findings]
    command = [python, str(ROOT / "tests" / "e2e" / "confirm.py"), *folders]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return [Path(line.partition(": ")[2]).name for line in done.stdout.splitlines()]


def hunt(name: str, folder: Path) -> None:
    kind, variable, defects = HUNTS[name]
    python = os.environ[variable] if variable else sys.executable
    device = ("--device", kind, "--python", python)
    shutil.rmtree(folder, ignore_errors=True)
    out = folder / "out"
    run = summary("fuzz", *device, "--corpus", folder / "corpus", "--time", SECONDS, out=out)
    marks = {mark for finding in run["findings"] for mark in marks_of(finding, out)}
    missed = []
    for defect in defects.split():
        file = ROOT / "corpus" / "regressions" / f"{defect}.json"
        shrunk = summary("shrink", *device, file, out=folder / defect)["findings"][0]
        if not marks_of(shrunk, folder / defect) & marks:
            missed.append(defect)
    print(f"{name}: {run['cases']:,} cases, {len(run['findings'])} findings")
    print(f"  reported defects: {len(defects.split())}, of which it missed {missed}")
    print(f"  not confirmed: {unconfirmed(run['findings'], out, python)}", flush=True)


def main(folder: str, *names: str) -> None:
    for name in names or HUNTS:
        hunt(name, Path(folder) / name)


if __name__ == "__main__":
    main(*sys.argv[1:])
