"""Gives `check` and `fuzz` the same seconds on each fault of ggml_faults.py.

What it prints tells nothing of a fault but its number. The folders under OUT do.
"""

from __future__ import annotations

import argparse
import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common import summary
from ggml_common import KNOWN, build_plugin, fetch_source, parser
from ggml_faults import FAULTS
from ggml_plant import plant

OFF = ""
SHRINK_SECONDS = 3


@dataclass
class Trial:
    found: bool = False
    seconds: float = 0  # of search, without start-up and shrinking
    cases: int = 0
    restarts: int = 0

    def __str__(self) -> str:
        text = f"{'found' if self.found else 'missed'}, {self.seconds:.1f} s, {self.cases:,} cases"
        return text + (f", {self.restarts} restarts" if self.restarts else "")


@dataclass
class Hunt:
    args: argparse.Namespace
    plugin: Path

    def run(self, fault: str, out: Path, *words: object) -> dict[str, Any]:
        device = ("--device", f"plugin:{self.plugin}")
        program, env = self.args.program, {"GGML_FAULT": fault}
        return summary(*words, *device, out=out, program=program, env=env)

    def is_due_to(self, fault: str, case: Path, out: Path) -> bool:
        """Whether the case fails with the fault on, and passes with it off."""
        return bool(self.run(fault, out, "replay", case)["findings"]) and not bool(
            self.run(OFF, out, "replay", case)["findings"]
        )

    def prove(self, fault: str) -> None:
        folder = self.args.out / fault / "witness"
        folder.mkdir(parents=True, exist_ok=True)
        case = folder / "case.json"
        case.write_text(json.dumps(FAULTS[fault].witness))
        if not self.is_due_to(fault, case, folder / "replay"):
            raise RuntimeError(f"the witness of {fault} does not show it")
        run = self.run(fault, folder / "replay", "replay", case, "--known", KNOWN)
        if all(finding["known"] for finding in run["findings"]):
            raise RuntimeError(f"known.toml excuses the witness of {fault}")

    def trial(self, fault: str, search: str) -> Trial:
        """A search ends at its first new finding. If that is ggml's own, it becomes known to this
        trial, and the search goes on for the time that is left, with the corpus so far."""
        folder = self.args.out / fault / search
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        known = ("--known", shutil.copy(KNOWN, folder))
        scope = ("--op", FAULTS[fault].op, "--shrink-time", SHRINK_SECONDS, *known)
        corpus = ("--corpus", folder / "corpus") if search == "fuzz" else ()
        trial, left = Trial(), float(self.args.seconds)
        while True:
            out = folder / f"run{trial.restarts}"
            limits = ("--time", round(left), "--seed", self.args.seed + 1000 * trial.restarts)
            start = time.monotonic()
            run = self.run(fault, out, search, *scope, *corpus, *limits, "--stop-early")
            left -= time.monotonic() - start
            trial.seconds += run["seconds"]
            trial.cases += run["cases"]
            new = [out / finding["case"] for finding in run["findings"] if not finding["known"]]
            trial.found = any(self.is_due_to(fault, case, folder / "replay") for case in new)
            if trial.found or not new or left < 1:
                return trial
            self.run(OFF, folder / "triage", "triage", *new, *scope, "--accept")
            trial.restarts += 1


def print_totals(found: dict[str, set[str]], names: list[str]) -> None:
    print()
    for search, faults in found.items():
        print(f"{search} found {len(faults)} of {len(names)}.")
    if found.keys() >= {"check", "fuzz"}:
        missed = set(names) - found["check"]
        print(f"Of the {len(missed)} that check missed, fuzz found {len(missed & found['fuzz'])}.")


def main() -> None:
    options = parser(__doc__, seconds=60)
    options.add_argument("--only", type=lambda text: text.split(","), default=[*FAULTS])
    args = options.parse_args()
    if set(args.only) - FAULTS.keys():
        options.error(f"the faults are f01 to f{len(FAULTS)}")
    source = fetch_source()
    folder = source.parent / "planted"
    plant(source, folder / "ggml")
    hunt = Hunt(args, build_plugin(folder / "ggml", folder, args))
    found: dict[str, set[str]] = {search: set() for search in args.searches}
    with ThreadPoolExecutor(args.jobs) as pool:
        list(pool.map(hunt.prove, args.only))
        trials = {(f, s): pool.submit(hunt.trial, f, s) for f in args.only for s in args.searches}
        print(f"| Fault | {' | '.join(found)} |\n|---|{'---|' * len(found)}", flush=True)
        try:
            for fault in args.only:
                row = {search: trials[fault, search].result() for search in found}
                print(f"| {fault} | {' | '.join(map(str, row.values()))} |", flush=True)
                for search, trial in row.items():
                    if trial.found:
                        found[search].add(fault)
        finally:
            pool.shutdown(cancel_futures=True)
    print_totals(found, args.only)


if __name__ == "__main__":
    main()
