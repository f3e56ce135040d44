"""What each check of this process has covered, in a few lines for pytest to show."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

FACETS = ("dtype", "layout", "gradient")
lines: list[str] = []


def note(name: str, summary: dict[str, Any], out: Path) -> None:
    if "PYTEST_CURRENT_TEST" not in os.environ:
        return
    histograms = json.loads((out / "histograms.json").read_text())["operators"]
    for op, n in summary["operators"].items():
        reached = [trait.split(": ", 1) for trait in histograms.get(op, {}).get("reached", {})]
        counts = [
            f"{n[key]:,} {key}"
            for key in ("gradients", "vacuous", "unsupported", "skipped")
            if n[key]
        ]
        measured = n.get("empirical_by_reason", {})
        counts += [
            f"{count:,} by an empirical tolerance, since {why}" for why, count in measured.items()
        ]
        lines.append("; ".join([f"{name}: {n['judged']:,} cases judged", *counts]))
        parts = [
            ", ".join(x for facet, x in reached if facet == wanted and x != "none")
            for wanted in FACETS
        ]
        parts[-1] = parts[-1] and "gradients " + parts[-1].replace(", of", ",")
        sizes = [f"{x} elements" for facet, x in reached if facet == "elements"]
        lines.append("  " + "; ".join(filter(None, [*parts, *sizes[-1:]])))


def take_lines() -> list[str]:
    taken = lines[:]
    lines.clear()
    return taken
