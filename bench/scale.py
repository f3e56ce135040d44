"""Time and memory on large cases, beside PyTorch's own way of checking. Both use one thread."""

from __future__ import annotations

import contextlib
import json
import subprocess
import tempfile
import time
import timeit
from pathlib import Path

import torch
from common import MEASURE, OPSIEVE, ROOT


def judge_seconds(case: Path) -> float:
    return float(subprocess.check_output([MEASURE, "judge", case]))


def pytorch_seconds(dtype: torch.dtype) -> float:
    torch.set_num_threads(1)
    a, b = (torch.empty(256, 2048, 7, 7).uniform_(1, 100).to(dtype) for _ in range(2))
    got = a / b

    def check() -> None:
        torch.testing.assert_close(got, (a.double() / b.double()).to(dtype))

    return min(timeit.repeat(check, number=1, repeat=3))


def tree_bytes(pid: int) -> int:
    """The memory of a process and its descendants, with shared pages counted once."""
    with contextlib.suppress(OSError):
        folder = Path(f"/proc/{pid}")
        lines = (folder / "smaps_rollup").read_text().splitlines()
        own = sum(int(line.split()[1]) << 10 for line in lines if line.startswith("Pss:"))
        children = (folder / "task" / str(pid) / "children").read_text().split()
        return own + sum(tree_bytes(int(child)) for child in children)
    return 0


def peak_bytes(case: Path) -> int:
    command = [OPSIEVE, Path("replay"), case, Path("--out"), case.parent / "out"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as tool:
        peak = 0
        while tool.poll() is None:
            peak = max(peak, tree_bytes(tool.pid))
            time.sleep(0.002)
    if tool.returncode != 0:
        raise RuntimeError(f"{case} does not pass")
    return peak


def sized_case(op: str, n: int) -> tuple[dict[str, object], int]:
    """A case of n elements, and the bytes of its inputs and results."""

    def data(dtype: str, seed: int) -> dict[str, object]:
        return {"dtype": dtype, "shape": [n], "random": {"low": 1, "high": 60000, "seed": seed}}

    if op == "div":
        return {"inputs": [data("float32", 1), data("float32", 2)]}, 12 * n
    return {"args": {"k": n // 25}, "inputs": [data("float16", 1)]}, 2 * n + 10 * (n // 25)


def main() -> None:
    for name, dtype in (("float32", torch.float32), ("float16", torch.float16)):
        ours = judge_seconds(ROOT / f"corpus/seeds/large/div/{name}-format0-256x2048x7x7.json")
        theirs = pytorch_seconds(dtype)
        print(f"{name} quotient: {ours:.3f} s, PyTorch {theirs:.3f} s, ratio {ours / theirs:.2f}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "case.json"
        for op in ("div", "topk"):
            for n in (10**6, 10**7, 10**8):
                case, size = sized_case(op, n)
                path.write_text(json.dumps({"version": 1, "op": op, **case}))
                print(
                    f"{op} of {n:>11,}: {judge_seconds(path) / n * 1e9:.2f} ns an element, "
                    f"peak memory {peak_bytes(path) / size:.2f} times the tensors"
                )


if __name__ == "__main__":
    main()
