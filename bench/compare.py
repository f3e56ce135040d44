"""opsieve beside what people use today: compare.py [SEEDS] [TESTER...]

Each tester gets ten seconds on each planted fault of sim, and is told the operator. With
OPSIEVE_EARLIER, the build folder of an earlier release, that is the tester "earlier".
"""

from __future__ import annotations

import functools
import json
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import peer_fixed
import peer_opinfo
import torch
import trials
from common import EARLIER, OPSIEVE, summary
from trials import Trial

TESTERS: dict[str, Callable[[str, str, int], Trial]] = {
    "opsieve": trials.by_opsieve,
    "fixed": functools.partial(trials.by_list, peer_fixed),
    "OpInfo": functools.partial(trials.by_list, peer_opinfo),
    "Hypothesis": trials.by_hypothesis,
}
if EARLIER is not None:
    TESTERS["earlier"] = functools.partial(trials.by_opsieve, program=EARLIER / "opsieve")
# They need storage formats, a host apart from the device, its threads, or an operator of Ascend's.
BEYOND_PYTORCH_ON_A_CPU = {
    *("mul-host-first", "mul-nz-int8", "div-host-fractal", "topk-fractal-out"),
    *("std-padding", "std-named-blocked", "std-threads", "ifmr-last-tile", "ifmr-offset"),
}
# The fewest elements that can show each fault, from its code. It is 1 for the others.
FEWEST = {
    **dict.fromkeys(["mul-out-dense", "mul-race", "mul-expanded-resize"], 2),
    **dict.fromkeys(["topk-nan-order", "topk-scratch", "topk-fractal-out"], 2),
    **dict.fromkeys(["std-one-pass", "std-shifted", "std-chopped", "std-half-accumulator"], 2),
    **dict.fromkeys(["std-correction-truncated", "std-correction-capped", "div-host-fractal"], 2),
    **dict.fromkeys(["exp-grad-expanded", "index-grad-overwrites", "mul-nz-int8"], 2),
    "sum-half-accumulator": 3,
    **dict.fromkeys(["mul-tail", "mm-depth-tail", "softmax-grad-tail"], 17),
    **dict.fromkeys(["topk-tile-index", "ifmr-last-tile", "index-int8"], 257),
    **dict.fromkeys(["std-dropped-term", "std-threads"], 4097),
    **{"where-mask-dense": 4, "topk-index-dtype": 258, "std-size": 768, "topk-size": 1000},
    **{"div-size": 1531, "mul-size": 5000},
}
Table = dict[str, list[Trial]]  # by fault, one for each seed


def run_trial(job: tuple[str, str, str, int]) -> Trial:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    return TESTERS[job[0]](*job[1:])


def run_all(tester: str, operators: dict[str, str], faults: list[str], seeds: int) -> Table:
    """A fault of ":op" is none, on that operator."""
    jobs = [
        (tester, operators.get(fault, fault[1:]), fault.partition(":")[0], seed)
        for fault in faults
        for seed in range(1, seeds + 1)
    ]
    with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
        done = pool.map(run_trial, jobs, chunksize=1)
    return {fault: done[i * seeds : (i + 1) * seeds] for i, fault in enumerate(faults)}


def report_finding(name: str, table: Table) -> None:
    every = [trial for row in table.values() for trial in row]
    missed = {f: n for f, row in table.items() if (n := sum(t.seconds is None for t in row))}
    print(f"{name}: found {len(every) - sum(missed.values())} of {len(every)}; missed {missed}")


def report_shrinking(name: str, table: Table) -> None:
    found = {fault: row for fault, row in table.items() if all(t.minimal for t in row)}
    larger = {
        fault: sizes
        for fault, row in found.items()
        if max(sizes := [t.elements for t in row]) > FEWEST.get(fault, 1)
    }
    varied = [fault for fault, row in found.items() if len({t.minimal for t in row}) > 1]
    print(f"{name}, of {len(found)} faults found from every seed:")
    print(f"  fewest elements from every seed in {len(found) - len(larger)}; not in {larger}")
    print(f"  the same case from every seed in {len(found) - len(varied)}; not in {varied}")


def report_time(ours: Table, theirs: Table) -> None:
    pairs = [
        (own.seconds, other.seconds)
        for fault, row in theirs.items()
        for own, other in zip(ours[fault], row)
        if own.seconds is not None and other.seconds is not None
    ]
    own, other = (statistics.median(times) for times in zip(*pairs))
    print(f"median time to the first failure, in {len(pairs)} trials that both find: ", end="")
    print(f"{own:.4f} s against Hypothesis's {other:.3f} s, or 1/{other / own:.0f}")


def report_speed(seeds: int) -> None:
    def rate(seed: int, *args: object) -> float:
        with tempfile.TemporaryDirectory() as out:
            narrow = ("--op", "mul", "--max-elements", 64, "--seed", seed, "--time", 5)
            run = summary("check", *narrow, "--shrink-time", 0.1, *args, out=Path(out))
        return float(run["cases"] / run["seconds"])

    def median(measure: Callable[[int], float]) -> float:
        return statistics.median(measure(seed) for seed in range(1, seeds + 1))

    warnings.simplefilter("ignore")
    peer = median(
        lambda seed: trials.by_hypothesis("mul", "torch", seed, 64).cases / trials.SECONDS
    )
    on_torch = median(lambda seed: rate(seed, "--device", "torch:cpu", "--python", sys.executable))
    one, two = median(rate), median(lambda seed: rate(seed, "--jobs", 2))
    print(f"mul cases a second: Hypothesis on PyTorch {peer:,.0f}")
    print(f"  opsieve on torch:cpu {on_torch:,.0f}, or {on_torch / peer:.0f} times")
    print(f"  on sim {one:,.0f}, or {one / peer:.0f} times; two jobs, {two / one:.2f} times one")


def main(seeds: str = "3", *parts: str) -> None:
    if unknown := set(parts) - {*TESTERS, "speed"}:
        sys.exit(f"unknown: {', '.join(unknown)}; the parts are {', '.join(TESTERS)} and speed")
    listed = json.loads(subprocess.check_output([OPSIEVE, "devices", "--json", "--python", "true"]))
    operators = {row["fault"]: row["operator"] for row in listed["planted_faults"]}
    common = [fault for fault in operators if fault not in BEYOND_PYTORCH_ON_A_CPU]
    tables = {}
    for name in (name for name in TESTERS if name in parts or not parts):
        faults = list(operators) if name in ("opsieve", "earlier") else common
        table = tables[name] = run_all(name, operators, faults, int(seeds))
        report_finding(name, {fault: table[fault] for fault in common})
        if faults != common:
            report_finding(f"{name}, all faults", table)
        if name in ("opsieve", "earlier", "Hypothesis"):
            report_shrinking(name, table)
        correct = sorted({f":{operators[fault]}" for fault in common})
        quiet = [row[0] for row in run_all(name, operators, correct, 1).values()]
        alarms, cases = sum(t.false_alarms for t in quiet), sum(t.cases for t in quiet)
        print(f"{name}: {alarms:,} false alarms in {cases:,} cases on the correct sim", flush=True)
    if "opsieve" in tables and "Hypothesis" in tables:
        report_time(tables["opsieve"], tables["Hypothesis"])
    if "speed" in parts or not parts:
        report_speed(int(seeds))


if __name__ == "__main__":
    main(*sys.argv[1:])
