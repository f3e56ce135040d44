"""Ends pytest's output with what each `opsieve.check` covered."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from opsieve import coverage


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    # pytest-xdist sends a report's attributes from its workers.
    report = (yield).get_result()
    report.opsieve_covered = coverage.take_lines()


def pytest_terminal_summary(terminalreporter: Any) -> None:
    reports = [report for each in terminalreporter.stats.values() for report in each]
    covered = sorted(
        (x.nodeid, x.opsieve_covered) for x in reports if getattr(x, "opsieve_covered", "")
    )
    if covered:
        terminalreporter.section("opsieve")
    for test, lines in covered:
        terminalreporter.line("\n  ".join([test, *lines]))
