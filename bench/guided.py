"""Planted faults found by `check` and by `fuzz` in equal time: guided.py [SEEDS] [GROUP...]

A broad fault would hide the others, so each is searched for alone, in its operator. The narrow ones
are switched on together, and the search has five operators. The mutator was not tuned on the
held-out ones.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import OPSIEVE, ROOT, summary

BROAD_SECONDS = 5
NARROW_SECONDS = 30
NARROW = {
    "tuning": "mul-nz-int8 div-host-fractal std-named-blocked mul-size div-size std-size "
    "div-newton std-shifted",
    "held-out": "mul-expanded-resize topk-fractal-out topk-size std-chopped",
}
NARROW_OPERATORS = "mul,div,std_mean,topk,ifmr"
SEARCHES = {
    "check": (OPSIEVE, "check"),
    "counters": (OPSIEVE, "fuzz"),
    "coverage": (ROOT / "build-coverage" / "opsieve", "fuzz"),
}


def search(name: str, seed: int, faults: list[str], op: str | None) -> list[str]:
    """The faults that it finds from an empty corpus. With one operator, it stops at the first."""
    program, command = SEARCHES[name]
    with tempfile.TemporaryDirectory() as folder:
        words = [str(program), command, "--device", f"sim:{','.join(faults)}", "--seed", str(seed)]
        words += ["--time", str(BROAD_SECONDS if op else NARROW_SECONDS), "--timeout", "1"]
        words += ["--op", op, "--shrink-time", "0.01"] if op else ["--op", NARROW_OPERATORS]
        with subprocess.Popen(
            words, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as tool:
            for line in tool.stderr or ():
                if op and "found in" in line:
                    tool.kill()
                    return faults
        if tool.returncode not in (0, 1):
            raise RuntimeError(f"{words} ended with {tool.returncode}")
        findings = Path(folder) / "opsieve-out" / "findings"
        return [
            fault
            for fault in (faults if tool.returncode == 1 else [])
            if summary("replay", "--device", f"sim:{fault}", findings, out=Path(folder))["findings"]
        ]


def main(seeds: str = "10", *groups: str) -> None:
    listed = json.loads(subprocess.check_output([OPSIEVE, "devices", "--json", "--python", "true"]))
    operators = {row["fault"]: row["operator"] for row in listed["planted_faults"]}
    groups = groups or ("broad", *NARROW)
    narrow = [fault for group in groups for fault in NARROW.get(group, "").split()]
    broad = [
        f for f in operators if "broad" in groups and f not in " ".join(NARROW.values()).split()
    ]
    trials: list[tuple[list[str], str | None]] = [([fault], operators[fault]) for fault in broad]
    trials += [(narrow, None)] if narrow else []

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = [
            (name, pool.submit(search, name, seed, *trial))
            for trial in trials
            for seed in range(1, int(seeds) + 1)
            for name in SEARCHES
        ]
        found = Counter((name, fault) for name, run in runs for fault in run.result())

    def show(label: str, faults: list[str]) -> None:
        counts = (sum(found[name, fault] for fault in faults) for name in SEARCHES)
        print(f"{label:26}{len(faults) * int(seeds):6}" + "".join(f"{n:10}" for n in counts))

    print(f"{'':26}trials" + "".join(f"{name:>10}" for name in SEARCHES))
    for fault in [*broad, *narrow]:
        if fault in narrow or any(found[name, fault] < int(seeds) for name in SEARCHES):
            show(fault, [fault])
    for group in groups:
        show(f"all {group}", NARROW[group].split() if group in NARROW else broad)


if __name__ == "__main__":
    main(*sys.argv[1:])
