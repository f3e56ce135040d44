"""A run that checked too little says so, and is no pass."""

import json
import sys
import xml.etree.ElementTree as ET

import pytest
from tool import BUILD, ONE_FOR_EACH, TORCH, run, tensor, write_case

LISTED = json.loads(run(BUILD / "opsieve", "ops", "--json").stdout)["operators"]
ACCELERATOR = ("--device", "torch:cpu:0", "--python", sys.executable)


def test_every_report_names_the_operators_with_too_few_cases(opsieve):
    done = opsieve("check", "--op", "mul,mm,topk", "--cases", 2)
    assert (done.status, done.summary["too_few"]) == (0, {"mul": 1, "topk": 1, "mm": 0})
    for text in (done.stdout, *((done.out / f).read_text() for f in ("summary.md", "report.html"))):
        assert "mm (0)" in text
    skipped = ET.parse(done.out / "junit.xml").findall(".//testcase[skipped]")
    assert "opsieve.mm" in [case.get("classname") for case in skipped]


def test_min_cases_fails_a_run_in_which_a_chosen_operator_got_fewer(opsieve):
    assert opsieve("check", "--cases", 2000, "--min-cases", 20).status == 0
    done = opsieve("check", "--op", "mul,mm", "--cases", 30, "--min-cases", 20)
    assert (done.status, "mul (15), mm (15)" in done.stderr) == (3, True)
    assert len(ET.parse(done.out / "junit.xml").findall(".//failure")) == 2
    lacking = opsieve("check", "--op", "mul,conv2d", "--cases", 100, "--min-cases", 20)
    assert (lacking.status, lacking.summary["too_few"]) == (3, {"conv2d": 0})


def test_a_replay_that_is_wholly_vacuous_is_no_pass(opsieve, tmp_path):
    operands = (tensor("int32", [1]), tensor("int32", [1], fill=0))
    write_case(tmp_path / "a.json", "div", *operands, args={"rounding_mode": "floor"})
    done = opsieve("replay", "a.json")
    assert (done.status, "vacuous" in done.stderr) == (3, True)


LOGGED = """
import os
def _log(op, x):
    with open("calls", "a") as file:
        print(op, os.getpid(), x.numel(), file=file)
def neg(x): _log("neg", x); return x.clone()
def abs(x): _log("abs", x); return x.clone()
def relu(x): _log("relu", x); return x.clone()
"""


def test_every_operator_comes_before_any_shrinking_which_needs_no_new_worker(opsieve, tmp_path):
    (tmp_path / "kernel.py").write_text(LOGGED)
    scope = ("--dtype", "float32", "--cases", 300)
    done = opsieve("check", *ACCELERATOR, "--impl", "kernel.py", *scope)
    calls = [line.split() for line in (tmp_path / "calls").read_text().splitlines()]
    assert sorted(op for op, _, _ in calls[:48]) == ["abs"] * 16 + ["neg"] * 16 + ["relu"] * 16
    assert max(int(size) for _, _, size in calls[:12]) <= 16
    assert {f["op"] for f in done.findings} == {"neg", "abs", "relu"}
    # One more, in which all the findings are seen to fail again.
    assert len({worker for _, worker, _ in calls}) == 2


SPOILED = """
spoiled = []
def neg(x):
    if x.numel() == 0: spoiled.append(True)
    return x.clone() if spoiled else -x
"""


@pytest.mark.full
def test_a_failure_that_needs_a_used_worker_is_saved_with_its_earlier_call(opsieve, tmp_path):
    (tmp_path / "kernel.py").write_text(SPOILED)
    write_case(tmp_path / "a.json", "neg", tensor("float32", [0]))
    write_case(tmp_path / "b.json", "neg", tensor("float32", [1]))
    files = ("a.json", "b.json", "--shrink-time", 1e-9)
    done = opsieve("replay", *ACCELERATOR, "--impl", "kernel.py", *files)
    [earlier] = done.case(done.findings[0])["before"]
    assert earlier["inputs"][0]["shape"] == [0]


# These need some of their optional parameters.
ALSO_NEEDED = {
    "clamp": ["min"],
    "hardtanh_backward": ["min", "max"],
    "pad_backward": ["mode"],
    **{op: ["training"] for op in ("batch_norm", "batch_norm_backward")},
    **{op: ["size"] for op in ("interpolate", "interpolate_backward")},
    **{op: ["indices"] for op in ("index", "index_put")},
}


def barest(op):
    needed = [*op["required"], *ALSO_NEEDED.get(op["name"], [])]
    # Inputs go by position, so one that is needed brings those before it.
    last = max(i for i, x in enumerate(op["inputs"]) if x in needed and x not in op["keywords"])
    parameters = [*dict.fromkeys([*op["inputs"][: last + 1], *needed])]
    first = parameters[0]
    tensor = f"{first}[0] if isinstance({first}, (list, tuple)) else {first}"
    return f"def {op['name']}({', '.join(parameters)}): return torch.full_like({tensor}, 3)\n"


def test_a_wrong_kernel_with_the_fewest_parameters_is_shrunk_for_every_operator(opsieve, tmp_path):
    (tmp_path / "kernel.py").write_text("import torch\n" + "".join(map(barest, LISTED)))
    scope = ("--dtype", ONE_FOR_EACH, "--max-elements", 64, "--cases", 3 * len(LISTED))
    done = opsieve("check", *TORCH, "--impl", "kernel.py", *scope)
    assert done.status == 1, done.stderr
    assert {f["op"] for f in done.findings} == {op["name"] for op in LISTED}
    assert [f["unshrunk"] for f in done.findings if "unshrunk" in f] == []
