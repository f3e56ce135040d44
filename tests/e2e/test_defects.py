"""What the hunts found: docs/defects.md, its cases, and the known issues that are built in."""

import re
import sys
from pathlib import Path

import pytest
from test_versions import python_of
from tool import REGRESSIONS, ROOT, TORCH, run

KNOWN = sorted(path.stem for path in (ROOT / "corpus" / "known").iterdir())
HUNTED = [name for name in KNOWN if name != "cuda"]  # no GPU has run that one
PAGE = (ROOT / "docs" / "defects.md").read_text()
# These show only by a damaged heap or unset memory, or on one make of processor.
UNSTEADY = ("histc-heap", "matmul-empty", "conv-channels", "int-mm-large", "int-mm-expanded")
UNSTEADY += ("adaptive-pool-indices", "max-pool3d-indices", "grid-sample-nan")
UNSTEADY += ("slice-scatter-defaults", "embedding-bag-offset", "conv3d-gradient-nan")
UNSTEADY += ("addmm-nan-alpha",)
# PyTorch has these only where the processor has the instructions.
NEEDS = {
    "torch/bfloat16-infinity": "avx512f",
    "torch/coarse-function": "avx512f",
    "torch/conv-transpose-plain": "avx512f",
    "torch/flushed": "avx512_bf16",
    "torch/gelu-infinity": "avx512f",
}


def test_the_page_lists_every_case_and_every_file_of_known_issues():
    linked = {REGRESSIONS / name for name in re.findall(r"corpus/regressions/(\S+)\)", PAGE)}
    assert set(REGRESSIONS.glob("*/*.json")) < linked <= set(REGRESSIONS.rglob("*.json"))
    assert sorted(re.findall(r"`(\w+-[\d.]+)`", PAGE)) == HUNTED


@pytest.mark.parametrize("name", KNOWN)
def test_a_built_in_file_is_read_and_its_examples_pass_on_sim(opsieve, name):
    done = opsieve("check", "--cases", 1, "--known", name)
    assert (done.status, len(done.summary["fixed"]) > 0) == (0, True)


def test_a_first_run_is_told_of_the_known_issues_and_then_shows_nothing_new(opsieve):
    search = ("check", *TORCH, "--op", "remainder", "--cases", 1000, "--seed", 9)
    first = opsieve(*search)
    assert (first.status, "--known torch-2.14.1" in first.stdout) == (1, True)
    second = opsieve(*search, "--known", "torch-2.14.1")
    assert (second.status, len(second.findings) > 0) == (0, True)


@pytest.mark.full
@pytest.mark.parametrize("name", HUNTED)
def test_each_case_fails_where_its_note_says_and_is_known_there(opsieve, name):
    framework, version = name.split("-")
    python = python_of(version) if framework == "torch" else sys.executable
    files = [
        str(path)
        for path in (REGRESSIONS / framework).iterdir()
        if version in path.read_text() and path.stem not in UNSTEADY
    ]
    flags = Path("/proc/cpuinfo").read_text().split()
    absent = {str(REGRESSIONS / f"{case}.json") for case in NEEDS if NEEDS[case] not in flags}
    device = ("--device", f"{framework}:cpu", "--python", python)
    done = opsieve("replay", *device, "--known", name, *files)
    found = {f["source"]: f["known"] for f in done.findings}
    assert found == dict.fromkeys(set(files) - absent, True)


@pytest.mark.full
def test_the_repro_of_each_program_fails_without_opsieve(opsieve):
    files = [x for x in (REGRESSIONS / "inductor").iterdir() if '"program"' in x.read_text()]
    done = opsieve("replay", "--device", "inductor:cpu", "--python", sys.executable, *files)
    assert len(done.findings) == len(files)
    for finding in done.findings:
        error = run(sys.executable, done.out / finding["repro"]).stderr
        expected = "torch/_" if finding["kind"] == "compile" else "AssertionError"
        assert expected in error, finding["source"]
