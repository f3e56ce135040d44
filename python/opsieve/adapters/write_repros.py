"""The process that writes the Python repros of a run. reports/python_repro.cpp starts it."""

from __future__ import annotations

import json
from typing import Any

from opsieve.adapters import registry
from opsieve.adapters.finding import Finding, read_finding
from opsieve.adapters.repro import TooManyValues
from opsieve.adapters.repro_checks import CHECKS
from opsieve.worker import wire

FLAKY_TRIES = 1000


def script(finding: Finding) -> str:
    kind = registry.writer_class(finding.framework, finding.hardware, finding.impl)
    *earlier, last = (kind(finding, invocation) for invocation in finding.calls)
    lines = last.preamble()
    in_force: dict[str, str] = {}
    for writer in earlier:
        lines += [*writer.settings(in_force), *writer.build_operands()]
        lines += ["try:", f"    {writer.statement()}"]
        lines += ["except Exception as error:", "    print(error)"]
    lines += last.settings(in_force)
    failure = finding.failure
    body = last.build_operands(guarded=failure.guarded and last.IS_TORCH)
    body += CHECKS[failure.check](last, failure)
    if failure.flaky:
        lines.append(f"for _ in range({FLAKY_TRIES}):  # it fails only sometimes")
        body = [f"    {line}" for line in body]
    return "\n".join([*lines, *body, ""])


def main(findings: list[Any]) -> None:
    """Leaves a line of JSON for each finding as soon as it is ready, in case time runs out."""
    with open(wire.REPLY_FD, "w", encoding="ascii", buffering=1) as reply:
        for described in findings:
            try:
                answer = {"script": script(read_finding(**described))}
            except TooManyValues:
                answer = {}
            except Exception as error:  # the other findings still get theirs
                answer = {"error": repr(error)}
            print(json.dumps(answer), file=reply)
