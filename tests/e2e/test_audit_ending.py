"""However a script or its audit ends, the findings until then are kept."""

import json
import signal
import subprocess
import sys
import time

import pytest
from tool import BUILD, process_tree

WAITS = """
import os, pathlib, time
torch.ones(3).tanh()
while not pathlib.Path("go").exists():
    time.sleep(0.02)
torch.ones(3).sin()
print("the script ended", flush=True)
"""


def start(scripts):
    """Returns once the first finding has been shrunk and saved."""
    scripts.plant(("tanh", "wrong_tail"), ("sin", "wrong_tail"))
    scripts.write(WAITS)
    words, out = scripts.command()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    env = {**scripts.env, "TMPDIR": str(scripts.folder)}
    process = subprocess.Popen(
        [BUILD / "opsieve", *map(str, words)], cwd=scripts.folder, env=env, **pipes
    )
    while not any(x["repeats"] for x in findings_in(out)):
        assert process.poll() is None
        time.sleep(0.05)
    return process, out


def findings_in(out):
    file = out / "summary.json"
    return json.loads(file.read_text())["findings"] if file.exists() else []


def test_the_status_and_output_of_a_script_that_fails(scripts):
    scripts.write("print('loss', torch.ones(2).sum().item())\ntorch.ones(2) + torch.ones(3)")
    done = scripts.audit("--json")
    summary = json.loads(done.stdout)
    assert (done.status, summary["script_status"], summary["findings"]) == (3, 1, [])
    assert ("loss 2.0" in done.stderr, "must match the size" in done.stderr) == (True, True)
    assert summary["not_judged"] == {"it raised an error": 1}


def test_a_command_without_pytorch_is_no_pass(opsieve):
    done = opsieve("audit", "--out", "out", "--", sys.executable, "-c", "pass")
    assert (done.status, "no PyTorch call was seen" in done.stderr) == (3, True)


def test_a_crash_is_blamed_on_the_call_that_was_running(scripts):
    scripts.plant(("tanh", "wrong_tail"), ("exp", "crash_past_100"))
    scripts.write("x = torch.arange(200.0)\nx[:50].exp(), x[:3].tanh()\nx.exp()")
    done = scripts.audit()
    wrong, crash = done.findings
    assert (done.status, done.summary["script_status"], wrong["op"]) == (1, 139, "tanh")
    assert (crash["kind"], crash["aten"], crash["line"]) == ("crash", "aten::exp", 6)
    assert scripts.repro_fails(done, crash)


def test_a_script_that_is_killed_in_a_call_has_not_crashed(scripts):
    scripts.write(
        """
        import os, planted
        planted.plant("exp", lambda *_: os.kill(os.getpid(), 9))
        torch.ones(2).exp()
        """
    )
    done = scripts.audit()
    assert (done.status, done.findings, done.summary["script_status"]) == (3, [], 137)
    assert [x["aten"] for x in done.summary["ended_in"]] == ["aten::exp"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_script_and_leaves_a_report(scripts, number):
    process, _ = start(scripts)
    process.send_signal(number)
    printed, _ = process.communicate()
    assert (process.returncode, "new tanh-value" in printed) == (1, True)
    assert f"the script ended with status {128 + number}" in printed


def test_if_the_judge_is_killed_its_findings_stay_and_the_script_goes_on(scripts):
    process, out = start(scripts)
    assert len(process_tree(process.pid)) > 1
    process.kill()
    process.wait()
    (scripts.folder / "go").touch()
    printed, errors = process.communicate()
    assert (printed, "no longer audited" in errors) == ("the script ended\n", True)
    [finding] = findings_in(out)
    assert (out / finding["repro"]).exists()


def test_if_results_cannot_be_written_they_are_still_printed(scripts):
    process, out = start(scripts)
    (out / "junit.xml").unlink()
    (out / "junit.xml" / "in the way").mkdir(parents=True)
    (scripts.folder / "go").touch()
    printed, errors = process.communicate()
    assert (process.returncode, "junit.xml" in errors) == (1, True)
    assert ("new tanh-value" in printed, "new sin-value" in printed) == (True, True)
    [finding] = findings_in(out)
    assert (out / finding["case"]).exists()
