"""How findings are grouped and diagnosed, with the 20 faults of cause_faults.py on at once.

bench/causes.py OUT
"""

from __future__ import annotations

import sys
from pathlib import Path

from cause_faults import FAULTS
from common import ROOT, summary

FAULT_OF = {op: fault for fault, (_, ops) in FAULTS.items() for op in ops}


def main(out: Path) -> None:
    device = ("--device", "torch:cpu", "--python", sys.executable)
    done = summary(
        "check", *device, "--impl", ROOT / "bench/cause_faults.py", "--cases", 20_000, out=out
    )
    faults = {x["id"]: sorted({FAULT_OF[op] for op in x["operators"]}) for x in done["causes"]}
    # Whether a diagnosis is right is for a reader to say.
    for fault, (truth, _) in FAULTS.items():
        print(f"{fault}: {truth}")
        for cause in (x for x in done["causes"] if fault in faults[x["id"]]):
            said = cause["title"] if cause["diagnosis"] else f"no diagnosis ({cause['title']})"
            print(f"    {', '.join(cause['operators'])}: {said}")
    mixed = sum(len(own) > 1 for own in faults.values())
    print(f"{len(done['findings'])} findings, {len(faults)} causes, of which {mixed} mix faults")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
