"""opsieve.audit: judges the PyTorch calls of a block of code as they happen."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import types
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Union

from opsieve import checking, program

FileName = Union[str, "os.PathLike[str]"]


class audit:
    """`with opsieve.audit():` judges each call in the block, and in threads that it starts.

    The keywords are the options of `opsieve audit`. At the end of the block it raises `Failed`, an
    AssertionError, for a new finding, and `NotChecked` if no call could be judged. `summary` then
    holds the summary of the run.
    """

    def __init__(
        self,
        *,
        steps: int | range | str | None = None,
        ops: str | Iterable[str] | None = None,
        modules: str | Iterable[str] | None = None,
        budget: float | str | None = None,
        sample: int | None = None,
        every_call: bool = False,
        keep_calls: bool = False,
        profile: FileName | None = None,
        known: FileName | None = None,
        fail_on: str | Iterable[str] | None = None,
        shrink_time: float | None = None,
        out: FileName | None = None,
    ) -> None:
        if isinstance(steps, range):
            if steps.step != 1 or not steps:
                raise ValueError(f"steps: expected a range of neighbouring steps, not {steps}")
            steps = f"{steps[0]}-{steps[-1]}"
        test = os.environ.get("PYTEST_CURRENT_TEST")
        default = f".opsieve/audit-{checking.digest(test, os.environ.get('RANK'))}"
        self.out = Path(default if out is None else out).absolute()
        options: dict[str, object] = {
            **{"op": checking.listed(ops), "module": checking.listed(modules)},
            **{"steps": steps, "budget": budget},
            **{"sample": sample, "profile": profile, "known": known, "shrink-time": shrink_time},
            **{"fail-on": checking.listed(fail_on), "out": self.out},
        }
        self.words = [f"--{name}={value}" for name, value in options.items() if value is not None]
        self.words += ["--every-call"] * every_call + ["--keep-calls"] * keep_calls
        self.summary: dict[str, Any] = {}

    def __enter__(self) -> audit:
        from opsieve.trace.auditor import Auditor

        # A pipe that no one reads would fill, and would break if this process crashed.
        self.errors = tempfile.TemporaryFile()
        self.judge = subprocess.Popen(
            [program.path(), "audit", "--attach", "--json", *self.words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            bufsize=0,
        )
        assert self.judge.stdout is not None
        settings = self.judge.stdout.readline()
        if not settings:
            self.finish(b"")
        self.auditor = Auditor(json.loads(settings))
        self.watching = self.auditor.watch()
        return self

    def finish(self, status: bytes) -> None:
        printed, _ = self.judge.communicate(status)
        with self.errors:
            self.errors.seek(0)
            self.summary = program.summary_of(self.judge.returncode, printed, self.errors.read())

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: types.TracebackType | None,
    ) -> None:
        __tracebackhide__ = True  # for pytest
        self.watching.close()
        self.auditor.stop()
        try:
            self.finish(b"0\n")
        except program.NotChecked:
            if error is None:
                raise
            return
        if error is not None and not isinstance(error, Exception):
            return
        if new := checking.failing(self.summary, "the block"):
            details = "\n".join(checking.describe(finding, self.out) for finding in new)
            raise program.Failed(f"{new[0]['aten']} is wrong\n\n{details}", self.summary)
        for call in self.summary["nonfinite"][:1]:
            warnings.warn(f"opsieve: {call['text']}", stacklevel=2)
