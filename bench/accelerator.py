"""The path that accelerators take, against that of the CPU: accelerator.py [SECONDS]"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from common import summary

LACKING = ("ifmr", "rms_norm_backward")  # PyTorch has no CPU kernel for these


def main(seconds: str = "60") -> None:
    cases = []
    for device in ("torch:cpu", "torch:cpu:0"):
        with tempfile.TemporaryDirectory() as out:
            search = ("check", "--device", device, "--python", sys.executable, "--time", seconds)
            result = summary(*search, out=Path(out))
        fewest = min(n["judged"] for op, n in result["operators"].items() if op not in LACKING)
        unshrunk = sum("unshrunk" in finding for finding in result["findings"])
        cases.append(result["cases"])
        print(
            f"{device}: {result['cases']:,} cases in {result['seconds']:.0f} s of search, at least "
            f"{fewest} of each operator; {len(result['findings'])} findings, {unshrunk} not shrunk"
        )
    print(f"ratio {cases[1] / cases[0]:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
