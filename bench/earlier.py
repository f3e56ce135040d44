"""Times beside those of an earlier release, in one run: earlier.py [WORD]

OPSIEVE_EARLIER names its build folder. Both get the operators and sizes of release 1. WORD chooses
the rows that have it in their name.
"""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bare_loop import seconds_for_a_small_mul
from common import EARLIER, MEASURE, OPSIEVE, ROOT, summary
from triage import FAULTS

ROUNDS = 3
TORCH = ("--device", "torch:cpu", "--python", sys.executable)
SMALL = ("--op", "mul", "--max-elements", 64)
SMALL_ON_TORCH = "a small mul on PyTorch"
SEARCHES: dict[str, tuple[object, ...]] = {
    "a small mul on sim": ("check", *SMALL, "--cases", 100_000),
    SMALL_ON_TORCH: ("check", *TORCH, *SMALL, "--cases", 50_000),
    "a case of the default sizes on sim": ("check", "--cases", 40_000),
    "a case of the default sizes on PyTorch": (
        "check",
        *TORCH,
        "--cases",
        12_000,
        "--shrink-time",
        0.001,
    ),
    "a fuzzed case on sim": ("fuzz", "--cases", 20_000),
}
# From a build folder, a scratch folder and a seed, to seconds.
Timer = Callable[[Path, Path, int], float]


def like_release_1(earlier: Path) -> tuple[object, ...]:
    """What narrows this build to the cases that release 1 draws."""
    listed = subprocess.check_output([earlier / "opsieve", "ops"], text=True).splitlines()[1:]
    ops = ",".join(line.split()[0] for line in listed)
    return ("--op", ops, "--max-elements", 140_000)


def search(args: tuple[object, ...]) -> Timer:
    def seconds(build: Path, scratch: Path, seed: int) -> float:
        corpus = ("--corpus", scratch / "corpus") if args[0] == "fuzz" else ()
        narrowed: tuple[object, ...] = () if build == EARLIER else ("--only", "calls")
        if EARLIER and build != EARLIER and "--op" not in args:
            narrowed += like_release_1(EARLIER)
        more = (*narrowed, "--seed", seed, *corpus)
        run = summary(*args, *more, out=scratch / "out", program=build / "opsieve")
        return float(run["seconds"] / run["cases"])

    return seconds


def judging(dtype: str) -> Timer:
    case = ROOT / f"corpus/seeds/large/div/{dtype}-format0-256x2048x7x7.json"
    return lambda build, *_: float(subprocess.check_output([build / MEASURE.name, "judge", case]))


def triage(build: Path, scratch: Path, _: int) -> float:
    assert EARLIER is not None
    device, pile = f"sim:{FAULTS}", scratch / "pile"
    pile.mkdir()
    subprocess.run([EARLIER / MEASURE.name, "pile", device, "10000", pile], check=True)
    start = time.monotonic()
    summary("triage", "--device", device, pile, out=scratch / "out", program=build / "opsieve")
    return time.monotonic() - start


def compare(name: str, timer: Timer, earlier: Path) -> None:
    """The builds take turns, and each gets the median of its rounds."""
    times: dict[Path, list[float]] = {earlier: [], OPSIEVE.parent: []}
    bare = []
    for seed in range(1, ROUNDS + 1):
        for build, rounds in times.items():
            with tempfile.TemporaryDirectory() as scratch:
                rounds.append(timer(build, Path(scratch), seed))
                if name == SMALL_ON_TORCH and build == earlier:
                    bare.append(seconds_for_a_small_mul(Path(scratch)))
    before, now = map(statistics.median, times.values())
    print(
        f"{name}: {now:.3g} s against {before:.3g} s, {before / now:.2f} times as fast", flush=True
    )
    if bare:
        loop = statistics.median(bare)
        print(f"  a bare Python loop takes {loop:.3g} s, so this has {loop / now:.2f} of its rate")


def main(word: str = "") -> None:
    if EARLIER is None:
        sys.exit("set OPSIEVE_EARLIER to the build folder of an earlier release")
    timers = {name: search(args) for name, args in SEARCHES.items()}
    timers |= {f"judging a large {x} quotient": judging(x) for x in ("float32", "float16")}
    timers["triage of 10,000 failing cases"] = triage
    for name, timer in timers.items():
        if word in name:
            compare(name, timer, EARLIER)


if __name__ == "__main__":
    main(*sys.argv[1:])
