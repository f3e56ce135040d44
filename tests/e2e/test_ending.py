"""However a run ends, it ends soon and leaves its report. bench/deadline.py measures how soon."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
from tool import PACKAGE, TORCH, process_tree, run

TAIL = ("check", "--device", "sim:mul-tail", "--op", "mul")
# Far more than any of these needs, and far less than its kernel sleeps.
PATIENCE = 120


def summary_in(out):
    return json.loads((out / "summary.json").read_text())


def wait_for(condition):
    for _ in range(PATIENCE * 20):
        if condition():
            return True
        time.sleep(0.05)
    return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_that_also_ends_the_reader_loses_nothing(opsieve, number):
    command, out = opsieve.command(*TAIL, "--time", 600)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert b"found in mul" in process.stdout.readline()
        process.stdout.close()
        process.send_signal(number)
        assert process.wait(PATIENCE) == 1
    assert summary_in(out)["interrupted"]
    assert summary_in(out)["findings"]


def test_a_reader_that_has_left_changes_nothing(opsieve):
    command, out = opsieve.command(*TAIL, "--cases", 2000)
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run(command, stdout=writer, stderr=writer).returncode == 1
    os.close(writer)
    assert summary_in(out)["findings"]


@pytest.mark.parametrize("words", [(*TAIL, "--cases", 2000, "--json"), ("ops",)])
def test_output_that_cannot_be_written_is_an_error(opsieve, words):
    command, out = opsieve.command(*words)
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, b"No space left" in done.stderr) == (2, True)
    assert words == ("ops",) or summary_in(out)["findings"]


def check(opsieve, source, *args):
    (opsieve.folder / "kernel.py").write_text("import time\n" + source)
    command, out = opsieve.command("check", *TORCH, "--impl", "kernel.py", *args)
    return run(*command, cwd=opsieve.folder, timeout=PATIENCE), out


def test_a_kernel_that_always_hangs_is_reported_in_time(opsieve):
    done, out = check(opsieve, "def neg(x): time.sleep(9999)", "--time", 20, "--timeout", 1)
    assert (done.returncode, summary_in(out)["findings"][0]["kind"]) == (1, "hang")


def test_a_large_call_that_hangs_is_no_pass_though_its_own_limit_is_far_off(opsieve):
    source = "def neg(x): time.sleep(9999 * (x.numel() > 60_000)); return -x"
    done, out = check(opsieve, source, "--time", 15, "--timeout", 2, "--dtype", "float32")
    assert (done.returncode, summary_in(out)["findings"][0]["kind"]) == (1, "hang")


def test_a_file_that_hangs_on_import_is_given_up(opsieve):
    done, out = check(opsieve, "time.sleep(9999)", "--time", 1, "--timeout", 1)
    assert (done.returncode, "still loading kernel.py" in done.stderr) == (3, True)
    assert "still loading" in summary_in(out)["remarks"][0]


def test_a_failure_that_there_is_no_time_to_shrink_is_kept(opsieve):
    done, out = check(opsieve, "def neg(x): time.sleep(2); return x + 1", "--time", 1)
    [finding, *_] = summary_in(out)["findings"]
    assert (done.returncode, finding["unshrunk"]) == (1, "the time ran out")


def test_one_signal_ends_a_file_that_hangs_on_import(opsieve, tmp_path):
    (tmp_path / "kernel.py").write_text("import time\nopen('loading', 'w')\ntime.sleep(9999)")
    command, _ = opsieve.command("check", *TORCH, "--impl", "kernel.py")
    with subprocess.Popen(command, cwd=tmp_path) as process:
        assert wait_for((tmp_path / "loading").exists)
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 3


def is_running(folder):
    try:
        return "zombie" not in (folder / "status").read_text()
    except OSError:
        return False


def test_nothing_outlives_the_python_that_called_check(tmp_path):
    (tmp_path / "caller.py").write_text(
        "import time, opsieve\n"
        "def neg(x): open('called', 'w'), time.sleep(9999)\n"
        "opsieve.check(neg, 'neg', time=9999, timeout=9999)\n"
    )
    env = {**os.environ, **{key: str(value) for key, value in PACKAGE.items()}}
    with subprocess.Popen([sys.executable, "caller.py"], cwd=tmp_path, env=env) as caller:
        called = wait_for((tmp_path / "called").exists)
        tree = process_tree(caller.pid)
        caller.kill()
    assert (called, len(tree) >= 4) == (True, True)
    assert wait_for(lambda: not any(map(is_running, tree)))


def test_a_worker_that_is_killed_leaves_no_file_of_openmp(opsieve):
    source = (
        "import os\n"
        "def neg(x):\n"
        "    mark = f'/dev/shm/__KMP_REGISTERED_LIB_{os.getpid()}_{os.getuid()}'\n"
        "    open(mark, 'a').close()\n"
        "    print(mark, file=open('marks', 'a'), flush=True)\n"
        "    os.abort()\n"
    )
    check(opsieve, source, "--cases", 1, "--shrink-time", 1e-9)
    marks = (opsieve.folder / "marks").read_text().split()
    assert [mark for mark in marks if os.path.exists(mark)] == []
