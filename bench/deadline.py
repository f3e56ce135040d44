"""How long runs take with kernels that misbehave, as a share of --time + --timeout + 5 s."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import OPSIEVE

TIME, TIMEOUT = 5, 4
KERNELS = {
    "always hangs": "def neg(x): time.sleep(999)",
    "hangs when large": "def neg(x): time.sleep(999 * (x.numel() > 4000)); return -x",
    "hangs on import": "time.sleep(999)",
    "is slow and wrong": "def neg(x): time.sleep(1); return x + 1",
    "always crashes": "def neg(x): os.abort()",
    "hangs when called again": "n = []\ndef neg(x): time.sleep(999 * len(n)); n.append(1)",
}


def main() -> None:
    for device in ("torch:cpu", "torch:cpu:0"):
        for name, source in KERNELS.items():
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "kernel.py").write_text(f"import os, time\n{source}\n")
                command = [OPSIEVE, "check", "--device", device, "--python", sys.executable]
                command += ["--impl", "kernel.py", "--time", TIME, "--timeout", TIMEOUT]
                start = time.monotonic()
                done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True)
                share = (time.monotonic() - start) / (TIME + TIMEOUT + 5)
                report = Path(folder, "opsieve-out", "report.html").exists()
            print(f"{device:12}{name:25}{share:.2f}  status {done.returncode}  report: {report}")


if __name__ == "__main__":
    main()
