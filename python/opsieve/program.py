"""Runs the opsieve program, and turns its exit statuses into exceptions."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any


class Failed(AssertionError):
    """The kernel is wrong. `summary` is what the program reported."""

    def __init__(self, message: str, summary: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.summary = summary


class NotChecked(RuntimeError):
    """No case could be judged, so the kernel has not passed."""


def path() -> Path:
    """The wheel's own, or else the one that `cmake --install` put on the PATH."""
    own = Path(__file__).parent / "bin" / "opsieve"
    found = own if own.exists() else shutil.which("opsieve")
    if found is None:
        raise NotChecked("the opsieve program is neither in this package nor on the PATH")
    return Path(found)


def run(*words: object, given: bytes = b"") -> dict[str, Any]:
    """Returns what it prints as JSON. Wrong usage is a ValueError."""
    environment = {**os.environ, "OPSIEVE_PARENT": str(os.getpid())}  # it ends when we do
    done = subprocess.run(
        [path(), *map(str, words)], input=given, capture_output=True, env=environment
    )
    return summary_of(done.returncode, done.stdout, done.stderr)


def summary_of(status: int, stdout: bytes, stderr: bytes) -> dict[str, Any]:
    if status in (0, 1) and stdout:
        printed: dict[str, Any] = json.loads(stdout)
        return printed
    lines = stderr.decode(errors="replace").splitlines()
    causes = [line[len("opsieve: ") :] for line in lines if line.startswith("opsieve: ")]
    message = "\n".join(causes or lines[-20:]) or f"opsieve ended with status {status}"
    raise ValueError(message) if status == 2 else NotChecked(message)
