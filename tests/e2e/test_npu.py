"""The torch:npu adapter and its repros, against a stand-in for torch_npu."""

import json
import sys

import pytest
from tool import REGRESSIONS, ROOT, run, tensor, write_case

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
        ("conv", "value", ("conv2d", *[tensor("float32", [1, 1, 1, 1], fill=0.1)] * 2, {})),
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


def test_the_device_that_was_named_is_the_one_waited_for(replay):
    assert replay(None, "--device", "torch:npu:1", error="ERR01007").summary["unsupported"] == 2


def test_a_call_that_would_fall_back_to_the_cpu_is_unsupported(replay):
    done = replay(fault="falls-back")
    assert (done.status, done.summary["unsupported"]) == (3, 1)


def test_an_older_version_s_fallback_is_read_from_its_log(opsieve):
    hidden = {"TORCH_NPU_DISABLED_WARNING": 1, "RANK": 3}
    env = {**STANDIN, **hidden, "STANDIN_FAULT": "falls-back", "STANDIN_OLD": 1}
    done = opsieve("replay", *NPU, *[REGRESSIONS / "ok-mul-empty.json"] * 2, env=env)
    assert done.summary["fallback"] == done.summary["cases"] == 2
    assert "fell back to the CPU" in done.stdout
    assert done.stderr.count("CAUTION") == 1


def test_a_write_before_a_storage_is_seen(replay):
    assert "place -1" in replay(None, "--shrink-time", 0.1, fault="writes-before").stdout


def test_its_log_outlives_a_crash(replay):
    assert (
        "the last thing that it said" in replay(None, "--shrink-time", 0.1, fault="aborts").stderr
    )


def test_a_missing_cann_says_what_to_do(replay):
    done = replay(fault="no-cann")
    assert done.status == 3
    assert "set_env.sh" in done.stderr


def test_a_device_that_prints_disturbs_nothing(replay):
    done = replay(None, "--json", fault="prints")
    assert (done.status, json.loads(done.stdout)["cases"]) == (0, 1)
    assert "{noise" in done.stderr
