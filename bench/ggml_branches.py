"""Counts the branches of ggml's CPU kernels that `check`, `fuzz` and ggml's own tests reach.

A branch is one outcome of a condition in ggml/src/ggml-cpu, by clang's source-based coverage. The
instances of a template or a macro count as one. The counters lie in a mapped file, so a worker that
crashes loses none. They are apart from the coverage that guides `fuzz`.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from common import ROOT, summary
from ggml_common import KNOWN, build, build_plugin, fetch_source, output_of, parser

COUNTING = "-fprofile-instr-generate -fcoverage-mapping -mllvm -runtime-counter-relocation"
SUITE = "test-backend-ops"
Branch = tuple[str, tuple[int, ...], bool]  # the file, the place of the condition, and its outcome


@dataclass
class Reach:
    work: str
    taken: set[Branch]
    nearby: set[Branch]  # every branch of the functions that it entered


def counting_in(folder: Path) -> dict[str, str]:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return {"LLVM_PROFILE_FILE": f"{folder}/%m%c.profraw"}  # all processes share one file


def reach_of(binary: Path, folder: Path, work: str) -> Reach:
    profile = folder / "counts.profdata"
    output_of("llvm-profdata-19", "merge", *folder.glob("*.profraw"), "-o", profile)
    text = output_of("llvm-cov-19", "export", binary, "-skip-expansions", "-instr-profile", profile)
    reach = Reach(work, set(), set())
    for function in json.loads(text)["data"][0]["functions"]:
        for *place, if_true, if_false, file, _, _ in function["branches"]:
            name = function["filenames"][file].partition("/src/ggml-cpu/")[2]
            for outcome, count in ((True, if_true), (False, if_false)):
                branch = (os.path.normpath(name), tuple(place), outcome)
                if name and function["count"] > 0:
                    reach.nearby.add(branch)
                if name and count > 0:
                    reach.taken.add(branch)
    return reach


def search(command: str, plugin: Path, args: argparse.Namespace) -> Reach:
    folder = args.out / command
    words = [command, "--device", f"plugin:{plugin}", "--known", KNOWN, "--seed", args.seed]
    words += ["--time", args.seconds, *(("--corpus", folder / "corpus") * (command == "fuzz"))]
    run = summary(*words, out=folder / "results", program=args.program, env=counting_in(folder))
    return reach_of(plugin, folder, f"{run['cases']:,} cases in {args.seconds} s")


def run_suite(program: Path, folder: Path, seconds: int) -> Reach:
    env, start = os.environ | counting_in(folder), time.monotonic()
    with (folder / "output.txt").open("w") as log:
        try:
            command = [str(program), "-b", "CPU"]
            done = subprocess.run(command, stdout=log, stderr=log, env=env, timeout=seconds)
            work = f"ended with status {done.returncode} after {time.monotonic() - start:.0f} s"
        except subprocess.TimeoutExpired:
            work = f"unfinished, stopped after {seconds} s"
    return reach_of(program, folder, work)


def suite(source: Path, args: argparse.Namespace) -> Reach | None:
    folder = source.parent / "suite"
    settings = (f"-DGGML_SOURCE={source}", f"-DCOUNTING={COUNTING}")
    try:
        build(ROOT / "bench" / "ggml_suite", folder, SUITE, args.jobs, *settings)
    except RuntimeError as error:
        print(f"{SUITE} does not build: {str(error)[-1000:]}")
        return None
    return run_suite(folder / SUITE, args.out / SUITE, args.suite_seconds)


def print_table(reaches: dict[str, Reach], searches: list[str]) -> None:
    entered = set().union(*(reaches[name].nearby for name in searches))
    print(f"The functions that a search entered have {len(entered):,} branches.\n")
    print(
        "| By | Branches | In those functions | There, by it alone | Work |\n|---|---|---|---|---|"
    )
    for name, reach in reaches.items():
        inside = reach.taken & entered
        alone = inside.difference(*(x.taken for x in reaches.values() if x is not reach))
        print(f"| {name} | {len(reach.taken):,} | {len(inside):,} | {len(alone)} | {reach.work} |")


def main() -> None:
    options = parser(__doc__, seconds=300)
    options.add_argument(
        "--suite-seconds", type=int, default=3600, help=f"the most for {SUITE}; 0 leaves it out"
    )
    args = options.parse_args()
    source = fetch_source()
    flags = (f"-DCMAKE_{language}_FLAGS={COUNTING}" for language in ("C", "CXX"))
    plugin = build_plugin(source, source.parent / "counted", args, *flags)
    with ThreadPoolExecutor(args.jobs) as pool:
        runs = {name: pool.submit(search, name, plugin, args) for name in args.searches}
    reaches = {name: run.result() for name, run in runs.items()}
    if args.suite_seconds > 0 and (own := suite(source, args)):
        reaches[SUITE] = own
    print_table(reaches, args.searches)


if __name__ == "__main__":
    main()
