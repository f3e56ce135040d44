"""confirm.py, on which the tests of real frameworks rest, can fail."""

import json
import sys

import pytest
from confirm import confirm_all, unconfirmed
from tool import Done

DIES = "import os, signal; os.kill(os.getpid(), signal.SIGSEGV)"
# The repro of each finding, by its id.
REAL = {"neg-crash-1": DIES, "neg-flaky-1": "assert False", "neg-meta-1": "assert False"}
FALSE = {
    "neg-crash-2": "pass",
    "neg-flaky-2": "pass",
    "neg-meta-2": "no_such_name",
    "neg-meta-3": DIES,
    "neg-value-1": "assert False",  # it names no element to look up
}


def gradient_repro(call, at, right):
    """Of clamp(a, b), on a device that computes `call`."""
    return (
        "import torch\n"
        f"a = torch.tensor([{at}], requires_grad=True)\n"
        "b = 0\n"
        "grad = torch.tensor([3.0])\n"
        f"result = {call}\n"
        "[a_grad] = torch.autograd.grad([result], [a], [grad])\n"
        "got = a_grad[0].item()\n"
        f"assert got == {right}"
    )


def run_with(out, repros, case='{"op": "neg"}'):
    for name, source in repros.items():
        (out / name).mkdir()
        (out / name / "repro.py").write_text(source)
        (out / name / "case.json").write_text(case)
    findings = [
        {"id": name, "case": f"{name}/case.json", "manner": "died of SIGSEGV"} for name in repros
    ]
    (out / "summary.json").write_text(json.dumps({"findings": findings}))
    return Done(1 if findings else 0, "", "", out)


def test_a_run_without_findings_confirms_nothing(tmp_path):
    with pytest.raises(AssertionError, match="no finding to confirm"):
        confirm_all(run_with(tmp_path, {}), sys.executable)


def test_only_a_repro_that_shows_its_defect_confirms_it(tmp_path):
    left, _ = unconfirmed(run_with(tmp_path, {**REAL, **FALSE}), sys.executable)
    assert [finding["id"] for finding in left] == list(FALSE)


def test_a_gradient_is_confirmed_refuted_or_left_without_a_verdict(tmp_path):
    repros = {
        "clamp-value-wrong": gradient_repro("2 * a", 1.0, 3),
        "clamp-value-no-subgradient": gradient_repro("2 * a", 0.0, 3),
        "clamp-value-right": gradient_repro("a.clamp(0)", 1.0, 6),
        "clamp-value-subgradient": gradient_repro("a / 2", 0.0, 3),
    }
    case = json.dumps({"op": "clamp", "inputs": [{}, 0, None], "grad_outputs": [{}]})
    left, printed = unconfirmed(run_with(tmp_path, repros, case), sys.executable)
    assert [finding["id"] for finding in left] == list(repros)[2:], printed
    assert "the repro refuses the true value, 3.0" in printed
    assert "clamp-value-subgradient: no verdict" in printed
