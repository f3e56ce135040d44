"""Fused kernels against their references: what is found, and what is blamed wrongly.

bench/fused.py [mistakes] [correct] [peers]
"""

from __future__ import annotations

import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "python"))
os.environ["PATH"] = f"{ROOT / 'build'}{os.pathsep}{os.environ['PATH']}"

import torch  # noqa: E402
from fused_correct import CORRECT  # noqa: E402
from fused_mistakes import MISTAKES  # noqa: E402
from fused_subject import Subject  # noqa: E402

import opsieve  # noqa: E402
from opsieve import program, shipping  # noqa: E402

SECONDS = 30
CASES = 20_000
SEED = int(os.environ.get("OPSIEVE_SEED", "1"))
STORE = Path(tempfile.mkdtemp(prefix="opsieve-fused-"))


def declared(subject: Subject, function: Any) -> opsieve.Kernel:
    kernel = opsieve.Kernel(function, reference=subject.reference, **subject.declared)
    kernel.__name__ = "fused"
    return kernel


def search(subject: Subject, **limits: Any) -> dict[str, Any]:
    try:
        kernel = declared(subject, subject.kernel)
        return opsieve.check(kernel, seed=SEED, store=STORE / subject.name, **limits)
    except opsieve.Failed as failed:
        assert failed.summary is not None
        return failed.summary


def find_mistake(subject: Subject) -> bool:
    """It counts only if the kernel without the mistake passes the case that was found."""
    start = time.monotonic()
    summary = search(subject, time=SECONDS, cases=10**9)
    seconds, verdict = time.monotonic() - start, "missed"
    if summary["findings"]:
        folder = STORE / subject.name
        shipping.write_impl(folder / "fixed.py", "fused", declared(subject, subject.fixed), "")
        options = ("--device=torch:cpu", f"--python={sys.executable}", f"--out={folder / 'fixed'}")
        cases = [*folder.glob("*/failures")]
        replayed = program.run(
            "replay", "--json", *options, f"--impl={folder / 'fixed.py'}", *cases
        )
        verdict = (
            "false alarm" if len(replayed["findings"]) >= len(summary["findings"]) else "found"
        )
    print(
        f"{subject.kind:9}{subject.name:32}{verdict:12}{summary['cases']:7} cases{seconds:6.1f} s"
    )
    return verdict == "found"


def passes(subject: Subject) -> bool:
    summary = search(subject, time=7200, cases=CASES)
    [n] = summary["operators"].values()
    print(
        f"{subject.name:32}{n['judged']:7} judged{n['unsupported']:5} unsupported"
        f"{n['vacuous']:5} vacuous{n['vacuous_elements'] / n['elements']:7.1%} of elements"
        f"{sum(n['empirical_by_reason'].values()):5} empirical{summary['seconds']:6.0f} s"
    )
    for finding in summary["findings"]:
        print(finding["text"])
    return not summary["findings"]


def with_gradients(subject: Subject, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
    """Copies, of which those that the subject differentiates require a gradient."""
    wanted = subject.declared.get("grad", False)
    return [
        x.clone().requires_grad_(
            x.is_floating_point() and (wanted is True or name in (wanted or ()))
        )
        for name, x in zip(subject.declared["inputs"], inputs)
    ]


def outputs_of(subject: Subject, function: Any, example: Any) -> list[torch.Tensor]:
    """Its results, its inputs afterwards, and their gradients."""
    inputs = with_gradients(subject, example[0])
    returned = function(*inputs, **example[1])
    results = [*returned] if isinstance(returned, tuple) else [] if returned is None else [returned]
    leaves = [x for x in inputs if x.requires_grad]
    differentiable = [y for y in results if y.requires_grad]
    torch.manual_seed(1)
    incoming = [torch.randn(y.shape).to(y.dtype) for y in differentiable]
    gradients = torch.autograd.grad(differentiable, leaves, incoming) if leaves else ()
    return [*results, *inputs, *gradients]


def assert_close_fails(subject: Subject, function: Any, **tolerance: Any) -> bool:
    """On both of its shapes, in each of its dtypes."""
    for dtype in subject.declared.get("dtypes", ["float16", "bfloat16", "float32"]):
        for large in (False, True):
            torch.manual_seed(0)
            example = subject.example(getattr(torch, str(dtype).removeprefix("torch.")), large)
            got, expected = (outputs_of(subject, f, example) for f in (function, subject.reference))
            for x, y in zip(got, expected):
                wide = [t.float() if t.element_size() == 1 else t for t in (x, y)]
                try:
                    torch.testing.assert_close(*wide, **tolerance)
                except AssertionError:
                    return True
    return False


def loosely_close_fails(subject: Subject, function: Any) -> bool:
    return assert_close_fails(subject, function, rtol=2e-2, atol=2e-2)


def gradcheck_fails(subject: Subject, function: Any) -> bool:
    if not subject.declared.get("grad"):
        return False
    torch.manual_seed(0)
    inputs, args = subject.example(torch.float64, False)
    call = lambda *tensors: function(*tensors, **args)  # noqa: E731
    return not torch.autograd.gradcheck(
        call, with_gradients(subject, inputs), raise_exception=False
    )


def compare_peer(name: str, fails: Callable[[Subject, Any], bool]) -> None:
    failing = [x for x in MISTAKES if fails(x, x.kernel)]
    found = sum(not fails(x, x.fixed) for x in failing)
    print(
        f"{name}: fails {len(failing)} of {len(MISTAKES)} mistakes, {found} of them only with the "
        f"mistake; passes {sum(not fails(x, x.kernel) for x in CORRECT)} of {len(CORRECT)} correct"
    )


def main(parts: list[str]) -> None:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        if "mistakes" in parts:
            print(f"opsieve finds {sum(pool.map(find_mistake, MISTAKES))} of {len(MISTAKES)}")
        if "correct" in parts:
            print(f"opsieve passes {sum(pool.map(passes, CORRECT))} of {len(CORRECT)}")
    if "peers" in parts:
        compare_peer("assert_close", assert_close_fails)
        compare_peer("assert_close at 2e-2", loosely_close_fails)
        compare_peer("gradcheck", gradcheck_fails)
    print(f"The runs are in {STORE}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["mistakes", "correct", "peers"])
