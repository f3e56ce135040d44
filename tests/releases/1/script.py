"""What a user's scripts rely on: `python script.py flags`, `api` or `torch`, in a copy of this folder
that also holds sanitized.so, a build of plugin/kernels.c with UBSan. `opsieve` is on the PATH."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

NUMBER = (int, float)
SUMMARY = dict(
    version=1, command=str, device=str, description=str, profile=str, seed=int, cases=int, vacuous=int,
    fallback=int, unsupported=int, skipped=int, seconds=NUMBER, interrupted=bool, operators=dict,
    findings=list, fixed=list, unreadable=list,
)
COUNTS = dict(
    judged=int, failed=int, vacuous=int, fallback=int, invalid=int, unsupported=int, skipped=int,
    elements=int, vacuous_elements=int, unsupported_by_reason=dict,
)
FINDING = dict(
    id=str, op=str, kind=str, shared=bool, known=bool, case=str, repro=(str, type(None)), report=str,
    cases=int, trigger=str, manner=str, got=str, accepted=str, text=str,
)
FILES = ["summary.json", "histograms.json", "junit.xml", "summary.md", "report.html"]
BUILT_IN_KNOWN = "inductor-2.14.1 jax-0.12.1 mlx-0.31.1 ort-1.32.0 torch-1.13.1 torch-2.14.1 torch-2.5.1".split()


def has(table, **wanted):
    """Each key has this value, or is of this type. There may be other keys."""
    for key, value in wanted.items():
        is_type = isinstance(value, (type, tuple))
        assert isinstance(table[key], value) if is_type else table[key] == value, (key, value, table)
    return table


def run(status, line, **env):
    done = subprocess.run(["opsieve", *line.split()], capture_output=True, text=True, env={**os.environ, **env})
    assert done.returncode == status, (line, done.returncode, done.stdout, done.stderr)
    return done.stdout


def whole(summary):
    has(summary, **SUMMARY)
    for counts in summary["operators"].values():
        has(counts, **COUNTS)
    for finding in summary["findings"]:
        has(finding, **FINDING)
    return summary


def search(status, line, out="opsieve-out", **env):
    summary = whole(json.loads(run(status, line + " --json", **env)))
    assert summary == json.loads(Path(out, "summary.json").read_text())
    named = [f[key] for f in summary["findings"] for key in ("case", "report", "repro") if f[key]]
    assert all(Path(out, file).exists() for file in FILES + named)
    return summary


def flags():
    assert run(0, "--version").startswith("opsieve ")
    assert "check" in run(0, "--help")

    reading = "--profile ieee --memory-limit 1GiB"
    device = f"--device sim --python python3 --timeout 30 {reading}"
    running = (
        f"{device} --against sim --device-option threads=2 --device-option jit_compile=true --op div,mul "
        "--dtype bfloat16,int16 --max-elements 1,000 --time 600 --seed 7 --jobs 2 --shrink-time 5 "
        "--known known/by-hand.toml --out there"
    )
    commands = {
        "check --cases 2e2 --shard 1/2 --stop-early --remember remembered": 100,
        "check --cases 20 --corpus known/cases": int,
        "fuzz --cases 200 --shard 0/2 --stop-early --corpus new-corpus": int,
        "replay floor.json known/cases": 2,
        "shrink floor.json": 1,
        "triage floor.json known/cases": 2,
    }
    for command, cases in commands.items():
        summary = search(0, f"{command} {running}", "there")
        has(summary, command=command.split()[0], device="sim", against="sim", profile="ieee", seed=7, cases=cases)
        assert summary["operators"].keys() <= {"div", "mul"}
        has(summary["fixed"][0], id="with-an-example", op="div", reason="div-floor-negative")
    assert list(Path("new-corpus").glob("*.json"))
    has(search(0, "check --exhaustive --op relu --dtype float16")["operators"]["relu"], elements=2 * 65536)

    tail = "check --device sim:mul-tail --op mul --cases 300"
    has(search(1, f"{tail} --remember remembered")["findings"][0], op="mul", kind="value", known=False, repro=None)
    search(1, "check --device sim:mul-tail --op mul --cases 1 --max-elements 20 --remember remembered")
    has(search(0, f"{tail} --against sim:mul-tail")["findings"][0], shared=True)
    assert search(1, "check --device sim:mul-tail --op mul --stop-early")["cases"] < 100_000
    has(search(0, "triage remembered --device sim:mul-tail --known new.toml --accept")["findings"][0], known=True)
    has(search(0, "triage remembered --device sim:mul-tail --known new.toml")["findings"][0], known=True)
    for name in BUILT_IN_KNOWN:
        run(0, f"check --op ifmr --cases 1 --max-elements 9 --known {name}")

    summary = search(1, "replay cases/before.json --device sim --device sim:mul-sticky", "opsieve-out/replay")
    has(summary, devices=["sim", "sim:mul-sticky"])
    has(summary["findings"][0], source="cases/before.json", devices={"sim": "passes", "sim:mul-sticky": "fails"})
    findings = search(1, "check --device sim:mul-race --op mul --dtype float64 --cases 600 --shrink-time 0.2")["findings"]
    has(next(f for f in findings if f["kind"] == "flaky")["rate"], failures=int, runs=int)
    sanitized = "replay known/cases/relu.json --device plugin:sanitized.so --out there"
    has(search(1, sanitized, "there", FAULT="overflow")["findings"][0], kind="crash", stack=str, repro=str)

    Path("cut.json").write_text('{"version": 1, ')
    [unreadable] = has(search(2, "replay cut.json floor.json --out there", "there"), cases=1)["unreadable"]
    assert "cut.json" in unreadable
    run(2, "check --op no_such_operator")
    run(2, "show floor.json --memory-limit 1")
    run(3, "check --device torch:cpu --python no-such-python")
    run(3, "check --device torch:cpu", OPSIEVE_PYTHON="no-such-python")
    has(search(3, "replay cases/default.json --out there", "there"), cases=0, unsupported=1)

    endless = subprocess.Popen("opsieve fuzz --op mul --max-elements 99 --json".split(), stdout=subprocess.PIPE)
    while endless.poll() is None and len(list(Path("opsieve-corpus").glob("*.json"))) < 2:
        time.sleep(0.01)
    endless.send_signal(signal.SIGINT)
    has(whole(json.loads(endless.communicate()[0])), interrupted=True)
    assert endless.returncode == 0

    assert "186" in run(0, f"show floor.json {reading}")
    run(0, f"corpus merge merged corpus new-corpus {reading}")
    run(0, f"corpus minimize merged {device}")
    assert "| `mul` |" in run(0, "ops --markdown") and "mul" in run(0, "ops")
    listed = has(json.loads(run(0, f"ops --json {device}")), version=1)["operators"]
    assert "mul" in [op["name"] for op in listed]
    devices = has(json.loads(run(0, "devices --json --python no-such-python")), version=1)
    has(devices["devices"][0], device="sim", status="ready", details=str)
    has(devices["planted_faults"][0], fault=str, operator=str, description=str)
    names = {"torch:cpu", "torch:cuda", "torch:npu", "inductor:cpu", "jax:cpu", "mlx:cpu", "ort:cpu"}
    assert names <= {row["device"] for row in devices["devices"] if row["status"] == "unavailable"}


def torch():
    summary = search(0, "check --impl kernels.py --dtype float32 --cases 80 --max-elements 50", OPSIEVE_PYTHON=sys.executable)
    has(summary, device="torch:cpu", impl=str)
    assert all(counts["judged"] > 5 for counts in summary["operators"].values())
    assert summary["operators"].keys() == {"neg", "mul", "softmax", "own"}
    has(summary["operators"]["own"], empirical=True)

    Path("model.py").write_text("import torch\ntorch.ones(3).exp().lgamma()\n")
    calls = json.loads(run(0, f"record --corpus calls --json --memory-limit 1GiB -- {sys.executable} model.py"))
    has(calls, version=1, corpus="calls", calls=2, covered=int, left_out=int)
    has(calls["operators"]["exp"], calls=1, cases=1)
    for reason in calls["no_oracle"].values():
        has(reason, calls=1, why=str)
    run(3, "record --out calls -- false")


def raised(kind, function, *args, **keywords):
    try:
        function(*args, **keywords)
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__}")


def api():
    import kernels
    import torch

    import opsieve

    assert issubclass(opsieve.Failed, AssertionError) and issubclass(opsieve.NotChecked, RuntimeError)
    summary = opsieve.check(
        lambda x: -x, op="neg", device=torch.device("cpu"), cases=50, time=600, seed=3, timeout=60,
        profile=Path("profiles/rules.toml"), known="known/accepted.toml", store="new-store", dtypes=[torch.float16],
    )
    has(whole(summary), cases=50, seed=3, findings=[])

    # Only the failure that this release stored can show it.
    failed = raised(opsieve.Failed, opsieve.check, kernels.rare, "relu", cases=1, store="store")
    assert "1234.5" in str(failed)
    has(whole(failed.summary)["findings"][0], op="relu", kind="value", repro=str)
    raised(ValueError, opsieve.check, lambda x: x)
    assert isinstance(kernels.rows, opsieve.Kernel) and kernels.rows(torch.ones(1, 2)).tolist() == [[0.5, 0.5]]

    a, b = torch.tensor([7.0, -7.0]), torch.tensor(2.0)
    opsieve.assert_correct("div", torch.tensor([3.0, -4.0]), a, b, rounding_mode="floor", profile="ieee")
    opsieve.assert_correct("topk", tuple(a.topk(1)), a, 1)
    raised(opsieve.Failed, opsieve.assert_correct, "div", torch.tensor([3.0, -3.0]), a, b, rounding_mode="floor")
    raised(opsieve.NotChecked, opsieve.assert_correct, "div", a.int(), a.int(), 0, rounding_mode="floor")
    raised(ValueError, opsieve.assert_correct, "no_such_operator", a, a)

    def module(word):
        return subprocess.check_output([sys.executable, "-m", "opsieve", word], text=True)

    assert module("--version").startswith("opsieve ") and module("--cmake-dir").endswith("share/cmake/opsieve\n")


if __name__ == "__main__":
    {"flags": flags, "api": api, "torch": torch}[sys.argv[1]]()
