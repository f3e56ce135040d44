"""The memory of a long campaign: campaign.py OUT [MINUTES] [OPTION...]

It is that of opsieve and all its workers, with shared pages counted once. The options go to `fuzz`.
"""

from __future__ import annotations

import contextlib
import json
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

from common import OPSIEVE

PARTS = 6


def mebibytes(pid: int) -> float:
    with contextlib.suppress(OSError, IndexError):  # a worker may end at any moment
        process = Path(f"/proc/{pid}")
        own = int(re.findall(r"^Pss: +(\d+)", (process / "smaps_rollup").read_text(), re.M)[0])
        children = " ".join(file.read_text() for file in process.glob("task/*/children")).split()
        return own / 1024 + sum(mebibytes(int(child)) for child in children)
    return 0


def main(out: str, minutes: str = "30", *options: str) -> None:
    seconds = 60 * float(minutes)
    places = ("--corpus", f"{out}/corpus", "--out", f"{out}/results")
    command = (str(OPSIEVE), "fuzz", "--time", str(seconds), *places, *options)
    start = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as tool:
        for part in range(1, PARTS + 1):
            samples = []
            while time.monotonic() - start < seconds * part / PARTS - 1:
                samples.append(mebibytes(tool.pid))
                time.sleep(1)
            median, peak = statistics.median(samples), max(samples)
            minute = seconds / 60 * part / PARTS
            print(f"to minute {minute:g}: median {median:.0f} MiB, peak {peak:.0f} MiB", flush=True)
    run = json.loads(Path(out, "results", "summary.json").read_text())
    gradients = sum(counts["gradients"] for counts in run["operators"].values())
    print(f"{run['cases']:,} cases, {gradients:,} of them gradients; status {tool.returncode}")


if __name__ == "__main__":
    main(*sys.argv[1:])
