"""What the benchmarks share."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
OPSIEVE = ROOT / "build" / "opsieve"
MEASURE = ROOT / "build" / "opsieve_measure"
# The build folder of an earlier release, to measure beside this one.
EARLIER = Path(os.environ["OPSIEVE_EARLIER"]) if "OPSIEVE_EARLIER" in os.environ else None


def summary(
    *args: object,
    out: Path,
    program: Path = OPSIEVE,
    statuses: tuple[int, ...] = (0, 1),
    env: dict[str, str] | None = None,
) -> dict[str, Any]:
    """Runs a command of opsieve."""
    command = [str(x) for x in (program, *args, "--out", out, "--json")]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}))
    if done.returncode not in statuses:
        raise RuntimeError(done.stderr)
    result: dict[str, Any] = json.loads(done.stdout)
    return result
