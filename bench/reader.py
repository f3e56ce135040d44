"""Time and memory of reading large case files, under a cap of 2.5 GB: reader.py [PROGRAM]"""

from __future__ import annotations

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from common import OPSIEVE

SIZE = 60_000_000
CAP = 2_500_000_000


def case(inputs: str, more: str = "") -> str:
    """A call that must raise, so that `show` computes nothing."""
    return f'{{"version": 1, "op": "sum", "args": {{"dim": 5}}, "inputs": [{inputs}]{more}}}'


def repeated(item: str, size: int = SIZE) -> tuple[int, str]:
    count = size // (len(item) + 1)
    return count, (item + ",") * (count - 1) + item


def listed(dtype: str, value: str) -> str:
    count, values = repeated(value)
    return case(f'{{"dtype": "{dtype}", "shape": [{count}], "values": [{values}]}}')


def single_elements() -> str:
    count = SIZE // 12
    pairs = ",".join(f"[{index},2]" for index in range(count))
    return case(f'{{"dtype": "int8", "shape": [{count}], "fill": 1, "set": [{pairs}]}}')


def earlier_calls() -> str:
    one = '{"dtype":"int8","shape":[],"fill":1}'
    _, calls = repeated(f'{{"op":"neg","inputs":[{one}]}}')
    return case(one, f', "before": [{calls}]')


FILES: dict[str, Callable[[], str]] = {
    "float32 values of 9 digits": lambda: listed("float32", "0.123456789"),
    "float32 values of 1 digit": lambda: listed("float32", "1"),
    "float64 values of 1 digit": lambda: listed("float64", "1"),
    "`set`": single_elements,
    "`before`": earlier_calls,
    "200,000 `{}` inputs": lambda: case(repeated("{}", 600_000)[1]),
    "20 million `{}` inputs": lambda: case(repeated("{}")[1]),
}


def limit() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def main() -> None:
    program = sys.argv[1] if len(sys.argv) > 1 else OPSIEVE
    print("| File | MB | Status | CPU seconds | Peak MB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "case.json")
        for name, text in FILES.items():
            size = file.write_text(text())
            command = [program, "show", file]
            quiet = subprocess.DEVNULL
            child = subprocess.Popen(command, stdout=quiet, stderr=quiet, preexec_fn=limit)
            _, status, usage = os.wait4(child.pid, 0)
            print(
                f"| {name} | {size / 1e6:.1f} | {os.waitstatus_to_exitcode(status)} "
                f"| {usage.ru_utime + usage.ru_stime:.2f} | {usage.ru_maxrss * 1024 / 1e6:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
