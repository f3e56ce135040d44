"""The torch:npu adapter and its repros, against a stand-in for torch_npu."""

import json
import sys

import pytest
from tool import ROOT, run, tensor, write_case

NPU = ("--device", "torch:npu", "--python", sys.executable)
STANDIN = {"PYTHONPATH": ROOT / "tests" / "e2e" / "standin"}
PAIR = tensor("float32", [2, 2], values=[1, 2, 3, 4])


@pytest.fixture
def replay(opsieve, tmp_path):
    def replay_one(case=None, *args, **standin):
        op, *inputs, keys = case or ("mul", PAIR, PAIR, {})
        path = write_case(tmp_path / "case.json", op, *inputs, **keys)
        env = {**STANDIN, **{f"STANDIN_{key.upper()}": value for key, value in standin.items()}}
        return opsieve("replay", *NPU, path, *args, env=env)

    return replay_one


def test_the_seeds_run_with_their_formats(opsieve):
    seeds = [ROOT / "corpus" / "seeds" / op for op in ("mul", "topk", "ifmr")]
    done = opsieve("replay", *NPU, *seeds, env=STANDIN)
    assert (done.status, done.summary["unsupported"]) == (0, 0)


def test_another_implementation_of_ifmr_passes(opsieve):
    done = opsieve(
        "check", *NPU, "--op", "ifmr", "--cases", 1000, "--max-elements", 600, env=STANDIN
    )
    assert (done.status, done.summary["cases"]) == (0, 1000)


@pytest.mark.parametrize(
    ("fault", "kind", "case"),
    [
        ("format", "value", ("mul", {**PAIR, "format": 29}, PAIR, {})),
        ("view", "value", ("mul", {**PAIR, "strides": [1, 3], "offset": 2}, 0.1, {})),
        ("jit", "value", ("mul", PAIR, PAIR, {"options": {"jit_compile": True}})),
        ("dtype", "meta", None),
        ("aliases", "meta", None),
        ("changes-input", "memory", None),
        (
            "dense-out",
            "memory",
            ("mul", PAIR, 2, {"call": "out", "out": [{**PAIR, "strides": [4, 2]}]}),
        ),
        ("accepts-anything", "error", ("mul", PAIR, tensor("float32", [3]), {})),
        ("indices", "value", ("topk", PAIR, {"args": {"k": 1}})),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_repro_fails_while_the_fault_is_there(replay, fault, kind, case):
    done = replay(case, fault=fault)
    [finding] = done.findings
    assert finding["kind"] == kind
    repro = done.out / finding["repro"]
    faulty = run(sys.executable, repro, env={**STANDIN, "STANDIN_FAULT": fault})
    assert "AssertionError" in faulty.stderr
    fixed = run(sys.executable, repro, env=STANDIN)
    assert fixed.returncode == 0, fixed.stderr


@pytest.mark.parametrize(
    ("error", "status"), [("not implemented for DT_FLOAT", 3), ("ERR01007", 3), ("EZ9999", 1)]
)
def test_an_asynchronous_error_is_read_by_its_code(replay, error, status):
    assert replay(None, "--shrink-time", 0.1, error=error).status == status


def test_a_refused_format_is_unsupported(replay):
    done = replay(("mul", {**PAIR, "format": 3}, 2, {}), fault="refuses-formats")
    assert (done.status, done.summary["unsupported"]) == (3, 1)


def test_a_fallback_to_the_cpu_is_reported(replay):
    done = replay(fault="falls-back")
    assert done.summary["operators"]["mul"]["fallback"] == 1
    assert "fell back to the CPU" in done.stdout


def test_a_missing_cann_says_what_to_do(replay):
    done = replay(fault="no-cann")
    assert done.status == 3
    assert "set_env.sh" in done.stderr


def test_a_device_that_prints_disturbs_nothing(replay):
    done = replay(None, "--json", fault="prints")
    assert (done.status, json.loads(done.stdout)["cases"]) == (0, 1)
    assert "{noise" in done.stderr
