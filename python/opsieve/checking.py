"""opsieve.check: a search from within a test."""

from __future__ import annotations

import hashlib
import json
import os
import re
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from opsieve import coverage, declaration, program

FEW_CASES = 100
FRAMEWORKS = ("torch:", "inductor", "compile:")


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:8]


def name_of(kernel: declaration.Kernel) -> str:
    name = getattr(kernel, "__name__", "")
    return name if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) else "kernel"


def folder_of(kernel: declaration.Kernel, store: Path) -> Path:
    """Where its failures are kept. Editing the function's body does not change this."""
    entry = declaration.manifest_entry(name_of(kernel), kernel)
    origin = [getattr(kernel, attribute, "") for attribute in ("__module__", "__qualname__")]
    return store / f"{name_of(kernel)}-{digest(origin, entry['op'], entry.get('inputs'))}"


def describe(finding: dict[str, Any], out: Path) -> str:
    repro = f"  repro     {out / finding['repro']}\n" if finding["repro"] else ""
    return f"{finding['id']}: {finding['manner']}\n{finding['text']}{repro}"


def listed(names: str | Iterable[str] | None) -> str | None:
    return names if names is None or isinstance(names, str) else ",".join(names)


def failing(summary: dict[str, Any], name: str) -> list[dict[str, Any]]:
    """The findings that fail the test. It warns of the new ones that `fail_on` spares."""
    for finding in summary["findings"]:
        if not (finding["fails"] or finding["known"]):
            warnings.warn(f"opsieve: {name} has {finding['id']}: {finding['manner']}", stacklevel=3)
    return [finding for finding in summary["findings"] if finding["fails"]]


def check(
    function: declaration.Function,
    op: str | None = None,
    *,
    device: object = "cpu",
    cases: int = 2000,
    time: float = 60,
    seed: int = 1,
    timeout: float | None = None,
    profile: str | os.PathLike[str] | None = None,
    known: str | os.PathLike[str] | None = None,
    fail_on: str | Iterable[str] | None = None,
    store: str | os.PathLike[str] = ".opsieve",
    **declared: Any,
) -> dict[str, Any]:
    """Checks a function as the operator `op`, or against `reference` on `inputs`.

    It runs in another process, until `cases` have passed or `time` seconds have. The other keywords
    say what it takes, as those of `opsieve.kernel` do. Returns the summary of the run, and warns
    if the time ran out after only a few cases.

    Raises `Failed`, an AssertionError, with the smallest failing case. That case is kept in
    `store`, and tried first next time.
    """
    __tracebackhide__ = True  # for pytest
    from opsieve import shipping

    if isinstance(function, declaration.Kernel):
        if op or declared:
            raise ValueError("@opsieve.kernel has already said what this function takes")
        kernel = function
    else:
        kernel = declaration.Kernel(function, op=op, **declared)
    name = name_of(kernel)
    if kernel.op is None and kernel.reference is None and name == "kernel":
        raise ValueError("say what it computes: op=, or both reference= and inputs=")

    folder = folder_of(kernel, Path(store).absolute())
    test = os.environ.get("PYTEST_CURRENT_TEST")
    out = folder / f"run-{digest(test, declaration.plain(kernel.takes), str(device), seed)}"
    out.mkdir(parents=True, exist_ok=True)
    shipping.write_impl(
        out / "kernel.py", name, kernel, sys._getframe(1).f_globals.get("__name__", "__main__")
    )
    options = {
        "device": device if str(device).startswith(FRAMEWORKS) else f"torch:{device}",
        "python": sys.executable,
        "impl": out / "kernel.py",
        "remember": folder / "failures",
        "out": out,
        **{"cases": cases, "time": time, "seed": seed, "timeout": timeout},
        **{"profile": profile, "known": known, "fail-on": listed(fail_on)},
    }
    words = [f"--{option}={value}" for option, value in options.items() if value is not None]
    try:
        summary = program.run("check", "--json", "--stop-early", *words)
    except ValueError as error:
        raise ValueError(str(error).removeprefix(f"{out / 'kernel.py'}: ")) from None

    coverage.note(name, summary, out)
    if new := failing(summary, name):
        details = "\n".join(describe(finding, out) for finding in new)
        raise program.Failed(f"{name} is wrong on {device}\n\n{details}", summary)
    checked = summary["cases"] - summary["vacuous"]
    if summary["out_of_time"] and checked < min(cases, FEW_CASES):
        warnings.warn(
            f"opsieve checked only {checked} of {cases} cases of {name} in {time:g} s; "
            "give it more time=, or smaller tensors with max_elements=",
            stacklevel=2,
        )
    for remark in summary["remarks"]:
        if remark.startswith("warning: "):
            warnings.warn(remark.removeprefix("warning: "), stacklevel=2)
    return summary
