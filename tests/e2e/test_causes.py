"""Diagnoses, causes, --fail-on, known issues that stand for a cause, and blaming a stray write."""

import sys
import xml.etree.ElementTree as ET

import pytest
import tomllib
from tool import REGRESSIONS, TORCH, run, tensor, write_case

import opsieve as api

SMALL = ("--max-elements", 600, "--shrink-time", 2)


def diagnoses(done):
    return {f.get("diagnosis") for f in done.findings}


@pytest.mark.parametrize(
    ("fault", "op", "diagnosis"),
    [
        ("mul-tail", "mul", "unwritten"),
        ("mul-offset", "mul", "offset: input"),
        ("mul-half-scalar", "mul", "scalar: 16 bits"),
        ("mul-out-dense", "mul", "strides: out"),
        ("where-mask-dense", "where", "strides: input"),
        ("div-floor-negative", "div", 'argument: rounding_mode="trunc"'),
        ("div-reciprocal", "div", "reciprocal"),
        ("std-correction-truncated", "std_mean", "scalar: truncated"),
        ("relu-nan", "relu", "nan"),
        ("sum-half-accumulator", "sum", "accumulator: 16 bits"),
        ("softmax-no-max", "softmax", "overflow: moderate values"),
        ("mm-depth-tail", "mm", "terms: last"),
        # The least case of each of these gives what some other mistake would.
        ("mul-aliased-out", "mul", None),
        ("std-one-pass", "std_mean", None),
        ("std-no-infinity", "std_mean", None),
        ("std-empty-zero", "std_mean", None),
        ("index-int8", "index_select", None),
    ],
)
def test_a_planted_fault_gets_its_diagnosis_or_none(opsieve, fault, op, diagnosis):
    done = opsieve("check", "--device", f"sim:{fault}", "--op", op, "--cases", 1200, *SMALL)
    # Without the maximum, an infinite logit also leaves 0 for NaN beside it, with no overflow.
    apart = [f for f in done.findings if op == "softmax" and f["manner"] == "a number for nan"]
    assert {f.get("diagnosis") for f in done.findings if f not in apart} == {diagnosis}
    assert len(done.summary["causes"]) == 1


KERNELS = """
import os, torch

def dense(x):
    return x.as_strided(x.shape, torch.empty(x.shape).stride())
def in_tf32(x):
    return (x.view(torch.int32) & ~0x1FFF).view(torch.float32)
def flushed(x):
    return x.where(x.abs() >= 2.0**-126, x * 0)

def neg(x): return -dense(x)
def abs(x): return dense(x).abs()
def relu(x): return x.relu() * float(os.environ.get("FACTOR", 1))
def floor(x): return dense(x).floor()
def mm(a, b): return in_tf32(a) @ in_tf32(b)
def bmm(a, b): return a.half().float() @ b.half().float()
def add(a, b, alpha=1): return a + b
def remainder(a, b): return torch.fmod(a, b)
def sqrt(x): return flushed(x).sqrt()
def log(x): return flushed(x).log() * float(os.environ.get("FACTOR", 1))
def rsqrt(x): return flushed(x).rsqrt()
def reciprocal(x): return flushed(x).reciprocal()
def mul(a, b):
    return ((a.float() * b.float()).view(torch.int32) >> 16).short().view(torch.bfloat16)
"""
STRIDED = tensor("float32", [3], strides=[2], values=[1.5, -2.5, 3.5])
SUBNORMAL = tensor("float32", [1], fill=1e-38)
IMPL = (*TORCH, "--impl", "kernels.py")


def numbers(*shape, dtype="float32"):
    return tensor(dtype, shape, random={"low": -4, "high": 4})


@pytest.fixture
def cases(tmp_path):
    """Writes the kernels, and a failing case of each operator that is asked for."""
    (tmp_path / "kernels.py").write_text(KERNELS)
    operands = {
        **dict.fromkeys(("neg", "abs", "floor"), (STRIDED,)),
        **dict.fromkeys(("sqrt", "log", "rsqrt", "reciprocal"), (SUBNORMAL,)),
        "relu": [numbers(4)],
        "mm": [numbers(2, 3), numbers(3, 2)],
        "bmm": [numbers(1, 2, 3), numbers(1, 3, 2)],
        "add": [numbers(3), numbers(3)],
        "remainder": [tensor("float32", [1], fill=-7), tensor("float32", [1], fill=2)],
        "mul": [numbers(9, dtype="bfloat16"), numbers(9, dtype="bfloat16")],
    }
    args = {"add": {"alpha": 3}}
    return lambda ops: [
        write_case(tmp_path / f"{op}.json", op, *operands[op], args=args.get(op, {}))
        for op in ops.split()
    ]


def test_causes_span_operators_and_lead_every_report(opsieve, cases):
    files = cases("neg abs mm bmm add remainder sqrt log mul")
    done = opsieve("triage", *IMPL, *files)
    causes = done.summary["causes"]
    assert {x["diagnosis"]: sorted(x["operators"]) for x in causes} == {
        "strides: input": ["abs", "neg"],
        "narrowed: TF32": ["mm"],
        "narrowed: float16": ["bmm"],
        "argument: alpha": ["add"],
        "operator: fmod": ["remainder"],
        "flush": ["log", "sqrt"],
        "truncation": ["mul"],
    }
    grouped = [each for cause in causes for each in cause["findings"]]
    assert sorted(grouped) == sorted(f["id"] for f in done.findings)
    order = [x["diagnosis"] for x in causes]
    assert set(order[:3]) == {"operator: fmod", "argument: alpha", "strides: input"}
    assert "the result is what contiguous strides for a would give" in done.stdout
    for text in (done.stdout, (done.out / "summary.md").read_text()):
        assert text.index(causes[-1]["title"]) < text.index(causes[0]["findings"][0])


def test_a_users_own_operator_is_diagnosed(opsieve, tmp_path):
    (tmp_path / "kernels.py").write_text(
        "import torch, opsieve\n"
        "@opsieve.kernel(reference=lambda x: x * x.sigmoid(), inputs=['n d'], dtypes='float32')\n"
        "def gate(x):\n"
        "    x = x.as_strided(x.shape, x.stride(), 0)\n"
        "    return x * x.sigmoid()\n"
    )
    done = opsieve("check", *IMPL, "--cases", 200, "--stop-early", *SMALL)
    assert diagnoses(done) == {"offset: input"}


def test_a_finding_gives_the_true_value(opsieve, tmp_path):
    case = write_case(tmp_path / "a.json", "softmax", tensor("float32", [2], values=[100, 99]))
    case.write_text(case.read_text().replace('"inputs"', '"args": {"dim": 0}, "inputs"'))
    done = opsieve("replay", "--device", "sim:softmax-no-max", case)
    assert done.findings[0]["true"] == "0.7310585786"
    assert "  true      0.7310585786\n" in done.stdout


@pytest.mark.parametrize(
    ("kinds", "status"),
    [("crash,value", 0), ("none", 0), ("Value, special", 1), ("all", 1), ("valeu", 2), (",", 2)],
)
def test_fail_on_chooses_what_fails_the_run(opsieve, kinds, status):
    search = ("check", "--device", "sim:relu-nan", "--op", "relu", "--cases", 300, *SMALL)
    done = opsieve(*search, "--fail-on", kinds)
    assert done.status == status
    if status == 2:
        assert "--fail-on" in done.stderr
        return
    assert [(f["known"], f["fails"]) for f in done.findings] == [(False, bool(status))]
    assert ET.parse(done.out / "junit.xml").find("testsuite").get("failures") == str(status)


def test_a_wrong_number_that_shrinks_to_a_near_miss_still_fails_on_value(opsieve, tmp_path):
    ones = {"dtype": "float16", "shape": [60_000], "fill": 0.001}
    case = write_case(tmp_path / "sum.json", "sum", ones)
    device = ("--device", "sim:sum-half-accumulator")
    assert [f["kind"] for f in opsieve("triage", *device, case).findings] == ["precision"]
    assert opsieve("triage", *device, case, "--fail-on", "value").status == 1


@pytest.mark.usefixtures("in_a_folder_with_the_program")
def test_a_test_is_warned_of_a_kind_that_it_spares():
    def relu(x):
        return x.relu().where(x == x, 0)

    with pytest.warns(UserWarning, match="relu-special"):
        api.check(relu, dtypes="float32", cases=200, max_elements=9, fail_on=["crash", "value"])


def test_one_entry_stands_for_a_cause_and_for_nothing_else(opsieve, cases, tmp_path):
    known = ("--known", "k.toml")
    assert opsieve("triage", *IMPL, *cases("neg sqrt"), *known, "--accept").status == 0
    entries = {
        x.get("diagnosis"): x for x in tomllib.loads((tmp_path / "k.toml").read_text())["issue"]
    }
    # Exploring has found the other operators.
    strides = entries["strides: input"]
    assert {strides["op"], *strides["also"]} == {"abs", "floor", "neg"}
    assert entries["flush"]["also"] == "every operator"

    others = cases("abs floor log rsqrt")
    done = opsieve("triage", *IMPL, *others, *known)
    assert (done.status, len(done.findings), len(done.summary["causes"])) == (0, 4, 2)
    # Beside the subnormal, the other element of this case is grossly wrong.
    both = write_case(tmp_path / "both.json", "log", tensor("float32", [2], values=[1e-38, 5]))
    done = opsieve("triage", *IMPL, both, *cases("relu add"), *known, env={"FACTOR": 1.5})
    assert {f["op"] for f in done.findings if not f["known"]} == {"log", "relu", "add"}


UNWRITTEN = """
import os

def neg(x):
    result = -x
    if not x.is_contiguous() or (x.numel() > 4 and "TAIL" in os.environ):
        result.view(-1)[-1] = 0
    return result
"""


def test_an_entry_that_needs_a_view_is_no_excuse_for_a_call_that_needs_none(opsieve, tmp_path):
    (tmp_path / "neg.py").write_text(UNWRITTEN)
    triage = ("triage", *TORCH, "--impl", "neg.py", "--op", "neg")
    strided = write_case(tmp_path / "strided.json", "neg", STRIDED)
    # Its offset is not what makes it fail.
    long = write_case(tmp_path / "long.json", "neg", tensor("float32", [9], offset=1, fill=2))
    tail = {"env": {"TAIL": 1}}
    assert diagnoses(opsieve(*triage, strided, "--known", "one.toml", "--accept")) == {"unwritten"}
    done = opsieve(*triage, long, "--known", "one.toml", **tail)
    assert (done.status, diagnoses(done)) == (1, {"unwritten"})
    opsieve(*triage, strided, long, "--known", "both.toml", "--accept", **tail)
    assert opsieve(*triage, strided, long, "--known", "both.toml", **tail).status == 0


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("diagnosis = 'flsh'", "did you mean 'flush'"),
        ("also = ['mul']", "it needs a `diagnosis`"),
        ("diagnosis = 'flush'\nalso = ['mull']", "did you mean 'mul'"),
    ],
)
def test_a_mistyped_cause_is_refused(opsieve, tmp_path, keys, cause):
    (tmp_path / "k.toml").write_text(f"version = 4\n[[issue]]\nop = 'div'\ntrigger = {{}}\n{keys}")
    done = opsieve("check", "--cases", 1, "--known", "k.toml")
    assert (done.status, cause in done.stderr) == (2, True), done.stderr


# The stray byte is harmless, so the death of the next call is acted out.
STRAY = """
import ctypes, os, torch

damaged = False

def neg(x):
    global damaged
    result = -x
    if x.numel() >= 5:
        ctypes.memset(result.data_ptr() + result.nbytes + {beyond}, 0, {width})
        damaged = True
    return result

def abs(x):
    if damaged:
        os.abort()
    return x.abs()
"""


@pytest.mark.parametrize("beyond", [0, 64], ids=["into the padding", "into the next page"])
def test_a_stray_write_is_filed_under_the_call_that_made_it(opsieve, tmp_path, beyond):
    width = "1" if not beyond else "int('guard' in open('/proc/self/maps').read())"
    (tmp_path / "kernels.py").write_text(STRAY.format(beyond=beyond, width=width))
    write_case(tmp_path / "a.json", "neg", numbers(9))
    write_case(tmp_path / "b.json", "abs", numbers(2))
    done = opsieve("triage", *IMPL, "a.json", "b.json")
    [finding] = done.findings
    assert (finding["op"], finding["kind"]) == ("neg", "memory")
    assert done.case(finding)["inputs"][0]["shape"] == [5]
    assert opsieve("replay", *IMPL, done.out / finding["case"]).status == 1


def test_guard_pages_stop_pytorchs_histc_and_no_correct_call(opsieve):
    guarded = (*TORCH, "--device-option", "guard_pages=true")
    seeds = REGRESSIONS.parent / "seeds" / "div"
    done = opsieve("replay", *guarded, REGRESSIONS / "torch" / "histc-heap.json", seeds)
    assert [f["op"] for f in done.findings if f["kind"] in ("memory", "crash")] == ["histc"]
    assert done.summary["cases"] > 30


def test_a_trigger_names_a_result_near_overflow_and_strides_that_look_contiguous(opsieve, tmp_path):
    (tmp_path / "kernels.py").write_text(
        "import torch\ndef sinh(x): return (x.exp() / 2).where(x > 80, x.sinh())\n"
    )
    case = write_case(tmp_path / "a.json", "sinh", tensor("float32", [1], fill=89))
    assert "a result near overflow" in opsieve("triage", *IMPL, case).findings[0]["trigger"]
    [finding] = opsieve("triage", *TORCH, REGRESSIONS / "torch" / "cat-one-out.json").findings
    assert "strides: unusual" in finding["trigger"] and "any layout" not in finding["trigger"]


def test_a_repro_has_no_long_line(opsieve, cases, tmp_path):
    cases("")
    values = [1.0] * 300 + [x / 7 for x in range(300)]
    case = write_case(tmp_path / "a.json", "relu", tensor("float32", [600], values=values))
    done = opsieve("replay", *IMPL, case, env={"FACTOR": 2})
    repro = done.out / done.findings[0]["repro"]
    data = [x for x in repro.read_text().splitlines() if x.count(",") > 5]
    assert "[1.0] * 300" in data[0] and max(map(len, data)) <= 100
    assert [run(sys.executable, repro, env={"FACTOR": x}).returncode for x in (2, 1)] == [1, 0]
