"""Programs on Inductor: planted wrong rewrites, and the gain from compiling together.

bench/programs.py OUT [planted] [together]
"""

from __future__ import annotations

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from common import ROOT, summary
from rewrite_faults import FAULTS

SECONDS = os.environ.get("OPSIEVE_SECONDS", "900")
SEED = os.environ.get("OPSIEVE_SEED", "1")
PLANT = """\
import os, rewrite_faults
rewrite_faults.plant(os.environ["PLANTED"].split())
"""


def run(out: Path, *words: object, planted: str = "") -> dict[str, Any]:
    site = out.parent / "site"
    site.mkdir(parents=True, exist_ok=True)
    (site / "sitecustomize.py").write_text(PLANT)
    env = {"PYTHONPATH": f"{site}{os.pathsep}{ROOT / 'bench'}", "PLANTED": planted}
    device = ("--device", "inductor:cpu", "--python", sys.executable)
    return summary(*words, *device, out=out, env=env)


def steps_of(case: Path) -> int:
    return len(json.loads(case.read_text()).get("steps", [None]))


def find_planted(out: Path) -> None:
    """A fault counts as found if a finding fails with that fault alone, and passes with none."""
    limits = ("--only", "programs", "--time", SECONDS, "--jobs", 2, "--seed", SEED)
    done = run(out / "search", "check", *limits, planted=" ".join(FAULTS))
    print(f"{done['cases']:,} programs, {len(done['findings'])} findings", flush=True)

    def failing(cases: list[Path], fault: str) -> set[Path]:
        found = run(out / f"with-{fault}", "replay", *cases, planted=fault)["findings"]
        return {Path(finding["source"]) for finding in found}

    cases = [out / "search" / finding["case"] for finding in done["findings"]]
    cases = sorted(set(cases) - failing(cases, ""))

    def fewest_steps(fault: str) -> int | None:
        own = failing(cases, fault)
        if not own:
            return None
        case, folder = min(own, key=steps_of), out / f"shrunk-{fault}"
        if steps_of(case) <= 5:
            return steps_of(case)
        return min(
            steps_of(folder / x["case"])
            for x in run(folder, "shrink", case, planted=fault)["findings"]
        )

    with ThreadPoolExecutor(2) as pool:
        steps = dict(zip(FAULTS, pool.map(fewest_steps, FAULTS)))
    for fault, count in steps.items():
        print(f"{fault:40}{'missed' if count is None else f'{count} steps'}")
    found = [count for count in steps.values() if count is not None]
    print(f"{len(found)} of {len(FAULTS)} found, {sum(x <= 5 for x in found)} in at most 5 steps")


def compare_rates(out: Path) -> None:
    """On the same distinct programs. Each run has a cache of its own, which starts empty."""

    def rate(alone: bool) -> float:
        limits = ("--only", "programs", "--cases", 320, "--seed", SEED, "--shrink-time", 0.001)
        option = ("--device-option", f"compile_alone={alone}")
        done = run(out / f"alone-{alone}", "check", *limits, *option)
        return float(done["cases"] / done["seconds"])

    together, alone = rate(False), rate(True)
    print(f"programs a second: {together:.2f} together, {alone:.2f} alone: {together / alone:.1f}x")


if __name__ == "__main__":
    parts = {"planted": find_planted, "together": compare_rates}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]).absolute())
