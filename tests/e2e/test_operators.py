"""Every operator on PyTorch: its bound is sound and tight."""

import json
import runpy
import sys

import pytest
from confirm import confirm_all, unconfirmed
from tool import BUILD, ONE_FOR_EACH, ROOT, TORCH, run, tensor, write_case

WRONG = ROOT / "tests" / "e2e" / "wrong"
LISTED = json.loads(run(BUILD / "opsieve", "ops", "--json").stdout)["operators"]
# The CPU has no kernel for these.
OPERATORS = [op["name"] for op in LISTED if op["name"] not in ("ifmr", "rms_norm_backward")]
DIFFERENTIABLE = [op["name"] for op in LISTED if op["gradient"]]
# These damage PyTorch's heap, after which no run is the same twice.
UNSTEADY = ["histc", "tril", "triu", "adaptive_max_pool3d_backward"]
STEADY = [op for op in OPERATORS if op not in UNSTEADY]


def caught(opsieve, kind, names, *args):
    """Those whose wrong version gives wrong numbers where PyTorch's own does not."""
    ops = ",".join(names)
    devices = ("--device", "torch:cpu:0", "--against", "torch:cpu", "--python", sys.executable)
    env = {"PYTHONPATH": WRONG, "WRONG": kind}
    done = opsieve("check", *devices, "--op", ops, "--shrink-time", 0.001, *args, env=env)
    numbers = ("value", "special", "range", "precision")
    return {f["op"] for f in done.findings if not f["shared"] and f["kind"] in numbers}


def test_zeros_fail_for_every_operator(opsieve):
    narrow = ("--dtype", ONE_FOR_EACH, "--max-elements", 30, "--cases", 12 * len(OPERATORS))
    found = caught(opsieve, "zeros", OPERATORS, *narrow, "--only", "calls")
    assert found == set(OPERATORS) - {"split"}  # zeros in its views change its input: `memory`


def test_zeros_fail_for_every_gradient(opsieve):
    narrow = ("--dtype", "float32", "--max-elements", 30, "--cases", 12 * len(DIFFERENTIABLE))
    found = caught(opsieve, "zeros", DIFFERENTIABLE, *narrow, "--only", "gradients")
    assert found == set(DIFFERENTIABLE)


@pytest.mark.usefixtures("same_kernels_everywhere")
def test_typical_wrong_versions_fail(opsieve):
    names = runpy.run_path(WRONG / "sitecustomize.py")["TYPICAL"]
    narrow = ("--dtype", "float32,bfloat16", "--max-elements", 300, "--cases", 200 * len(names))
    assert caught(opsieve, "typical", names, *narrow, "--only", "calls") == set(names)


def check_each(opsieve, ops, cases, *args):
    done = opsieve("check", *TORCH, "--op", ",".join(ops), "--cases", cases * len(ops), *args)
    assert set(done.summary["operators"]) == set(ops)
    if ops == UNSTEADY:
        # What follows from a damaged heap need not happen again in a script.
        left, printed = unconfirmed(done, sys.executable)
        assert len(left) < len(done.findings)
        assert {f["kind"] for f in left} <= {"crash", "flaky"}, printed
    else:
        confirm_all(done, sys.executable)
    return done


@pytest.mark.usefixtures("same_kernels_everywhere")
def test_each_finding_of_a_short_run_is_confirmed_outside_the_oracle(opsieve):
    done = check_each(opsieve, STEADY, 150, "--max-elements", 600)
    for op, counts in done.summary["operators"].items():
        # For these the CPU lacks several scalings, dtypes or layouts.
        is_partial = op in ("_scaled_mm", "avg_pool3d") or op.endswith("_backward")
        assert counts["judged"] > (50 if is_partial else 100), op


@pytest.mark.full
@pytest.mark.parametrize("ops", [STEADY, UNSTEADY], ids=["steady", "unsteady"])
def test_no_false_alarm_and_few_vacuous_elements_in_a_long_run(opsieve, ops):
    scope = ("--max-elements", 1000, "--seed", 5, "--jobs", 2, "--shrink-time", 2)
    with_gradients = [op for op in ops if op in DIFFERENTIABLE]
    runs = [
        check_each(opsieve, ops, 20_000, *scope, "--only", "calls"),
        check_each(opsieve, with_gradients, 5000, *scope, "--only", "gradients"),
    ]
    for op in ops:
        counts = [done.summary["operators"].get(op, {}) for done in runs]
        vacuous, judged = (
            sum(n.get(k, 0) for n in counts) for k in ("vacuous_elements", "elements")
        )
        assert vacuous <= (0.04 if op in ("std", "std_mean") else 0.03) * judged, op


def test_a_search_finds_that_remainder_overflows_in_its_vector_loop(opsieve):
    done = opsieve("check", *TORCH, "--op", "remainder", "--cases", 1000)
    overflows = [f for f in done.findings if "values: huge" in f["trigger"]]
    assert [f["kind"] for f in overflows] == ["range"]
    assert "or more elements" in overflows[0]["trigger"]


def test_exhaustive_tries_every_16_bit_value(opsieve):
    done = opsieve("check", "--exhaustive", "--op", "exp,relu,mm")
    # In two dtypes, each contiguous and strided.
    assert {op: n["elements"] for op, n in done.summary["operators"].items()} == {
        "exp": 4 * 65536,
        "relu": 4 * 65536,
    }
    assert done.status == 0
    faulty = opsieve("check", "--exhaustive", "--op", "relu", "--device", "sim:relu-nan")
    assert faulty.case(faulty.findings[0])["inputs"][0]["fill"] == "nan"
    refused = opsieve("check", "--exhaustive", "--op", "mm")
    assert (refused.status, "needs a unary operator" in refused.stderr) == (2, True)


def test_operands_may_be_listed_named_or_left_out(opsieve, tmp_path):
    x, row = tensor("float32", [2, 3], values=[1, 2, 3, 5, 8, 13]), tensor("float32", [3])
    index = tensor("int64", [2, 1], fill=2)
    calls = [
        ("cat", [[x, x]], {"dim": 1}),
        ("stack", [x, x], {}),
        ("clamp", [x], {"max": 6}),
        ("clamp", [x, None, row], {}),
        ("layer_norm", [x], {"normalized_shape": 3, "bias": row}),
        ("layer_norm", [x, row], {"normalized_shape": [3]}),
        ("batch_norm", [x, row, row], {"training": True}),
        ("gather", [x], {"index": index, "dim": 1}),
        ("to", [x], {"dtype": "torch.half"}),
        ("copy_", [x, row], {}),
    ]
    for i, (op, inputs, args) in enumerate(calls):
        write_case(tmp_path / "cases" / f"{i}.json", op, *inputs, args=args)
    done = opsieve("replay", *TORCH, "cases")
    assert (done.status, done.summary["cases"]) == (0, len(calls))
    assert not any(n["vacuous"] or n["invalid"] for n in done.summary["operators"].values())
    assert done.summary["operators"]["batch_norm"]["elements"] == 6 + 3 + 3


def test_the_table_in_the_docs_is_the_programs(opsieve):
    table = opsieve("ops", "--markdown").stdout
    assert table.count("\n") == len(LISTED) + 2
    assert table in (ROOT / "docs" / "operators.md").read_text()
    assert f"[{len(LISTED)} operators]" in (ROOT / "README.md").read_text()


def test_a_product_too_large_to_judge_is_sampled_and_the_rest_counted(opsieve, tmp_path):
    matrix = tensor("float32", [700, 700], random={"low": 0, "high": 1})
    done = opsieve("replay", *TORCH, write_case(tmp_path / "a.json", "mm", matrix, matrix))
    counts = done.summary["operators"]["mm"]
    assert (done.status, counts["vacuous_elements"]) == (0, 0)
    assert counts["elements"] + counts["not_sampled_elements"] == 700 * 700
    assert 10_000 < counts["elements"] <= 2**24 / 700
