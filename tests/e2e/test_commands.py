"""replay, shrink, show, ops and devices."""

import json
import re
import shlex
import sys

from tool import BUILD, REGRESSIONS, REPORTED, input_elements, run, tensor, write_case


def test_replay_runs_files_as_they_are(opsieve, tmp_path):
    path = write_case(tmp_path / "a.json", "mul", tensor("int8", [3, 11]), 2)
    done = opsieve("replay", "--device", "sim:mul-tail", path, *REPORTED)
    [finding] = done.findings
    assert done.status == 1
    assert done.summary["cases"] + done.summary["unsupported"] == 1 + len(REPORTED)
    assert finding["source"] == str(path)
    assert done.case(finding)["inputs"][0]["shape"] == [3, 11]


def test_shrink_minimizes_a_file_and_leaves_it_alone(opsieve, tmp_path):
    data = tensor("float16", [300, 1000], random={"low": 1, "high": 9, "seed": 3})
    path = write_case(tmp_path / "a.json", "topk", data, args={"k": 900})
    before = path.read_text()
    done = opsieve("shrink", "--device", "sim:topk-tile-index", path)
    assert input_elements(done.case(done.findings[0])) == 257
    assert path.read_text() == before
    assert opsieve("shrink", path).status == 0


def test_the_printed_command_replays_the_finding(opsieve, tmp_path):
    out = tmp_path / "it's a $(folder)"
    done = opsieve("check", "--device", "sim:mul-tail", "--op", "mul", "--cases", 200, "--out", out)
    [line] = [line for line in done.stdout.splitlines() if line.startswith("  replay")]
    command = shlex.quote(f"{BUILD}/") + line.split(None, 1)[1]
    assert run("sh", "-c", command, cwd=tmp_path).returncode == 1


def test_show_prints_the_call_and_what_is_accepted(opsieve):
    lines = opsieve("show", REGRESSIONS / "div-floor-bfloat16.json").stdout.splitlines()
    assert 'call  torch.div(a, b, rounding_mode="floor")' in lines
    assert "  result[1]  186.0" in lines


def test_ops_lists_every_operator(opsieve):
    listed = json.loads(opsieve("ops", "--json").stdout)["operators"]
    assert {"mul", "conv2d", "ifmr"} <= {op["name"] for op in listed}
    assert [line.split()[0] for line in opsieve("ops").stdout.splitlines()[1:]] == [
        op["name"] for op in listed
    ]
    assert next(op for op in listed if op["name"] == "div")["args"] == ["rounding_mode"]


def test_devices_says_what_can_run_here(opsieve):
    listed = json.loads(opsieve("devices", "--json", "--python", sys.executable).stdout)["devices"]
    status = {row["device"]: row["status"] for row in listed}
    assert (status["sim"], status["torch:cpu"]) == ("ready", "ready")
    assert status["torch:npu"] == "unavailable"


def test_a_size_may_have_a_fraction_and_no_sign(opsieve, tmp_path):
    write_case(tmp_path / "a.json", "neg", tensor("float32", [150]))
    statuses = [
        opsieve("show", "a.json", f"--memory-limit={size}").status
        for size in ("1.5GB", "1.5 KiB", "0.5KB", "-1", "2 lightyears")
    ]
    assert statuses == [0, 0, 2, 2, 2]


def test_the_replay_command_works_for_a_folder_that_starts_with_a_dash(opsieve):
    search = ("check", "--device", "sim:mul-tail", "--op", "mul", "--cases", 500, "--out", "-x")
    command = re.search(r"replay +opsieve (.*)", opsieve(*search).stdout)[1]
    assert opsieve(*shlex.split(command)).status == 1
