"""`opsieve fuzz`, its corpus, and the script behind the continuous jobs."""

import json
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from tool import (
    BUILD,
    REGRESSIONS,
    ROOT,
    TORCH,
    input_elements,
    process_tree,
    run,
    tensor,
    write_case,
)

TAIL = ("--device", "sim:mul-tail")


def contents(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()}


def assert_no_file_is_cut(folder):
    assert [json.loads(text) for text in contents(folder).values()] != []


def start(opsieve, *args, **options):
    command, out = opsieve.command("fuzz", "--corpus", opsieve.folder / "corpus", *args)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, **pipes, **options), out


def test_a_campaign_goes_on_after_findings_crashes_and_hangs(opsieve, tmp_path):
    faults = ("--device", "sim:mul-tail,div-int-trap,topk-zero-hang", "--timeout", 1)
    write_case(tmp_path / "corpus" / "hang.json", "topk", tensor("int8", []), args={"k": 0})
    shutil.copy(REGRESSIONS / "div-trunc-int-min.json", tmp_path / "corpus")
    scope = ("--op", "mul,div,std_mean,topk,ifmr", "--cases", 6000)
    done = opsieve("fuzz", *faults, "--corpus", "corpus", *scope, "--jobs", 2)
    assert done.status == 1
    sizes = {f["kind"]: input_elements(done.case(f)) for f in done.findings}
    assert sizes == {"crash": 2, "hang": 1, "value": 34}
    summary = done.summary
    assert summary["cases"] + summary["unsupported"] + summary["skipped"] == 6002
    assert len(summary["operators"]) == 5
    replayed = opsieve("replay", "corpus")
    assert (replayed.status, replayed.summary["cases"]) == (0, len(contents(tmp_path / "corpus")))


def test_a_campaign_on_pytorch_finds_a_real_defect(opsieve):
    done = opsieve("fuzz", *TORCH, "--op", "std_mean", "--dtype", "float32", "--cases", 2000)
    assert any("values: inf" in f["trigger"] for f in done.findings)


def test_what_pytorch_launches_tells_apart_cases_that_are_otherwise_alike(opsieve, tmp_path):
    """Its CPU convolves a small image by itself, and gives a filter of 4 by 4 to oneDNN."""

    def kept(*filters):
        corpus = tmp_path / str(len(list(tmp_path.iterdir())))
        for side in filters:
            operands = (tensor("float32", [1, 1, 8, 8]), tensor("float32", [1, 1, side, side]))
            write_case(corpus / f"{side}.json", "conv2d", *operands)
        assert opsieve("corpus", "minimize", corpus, *TORCH).status == 0
        return len(contents(corpus))

    assert (kept(2, 3), kept(3, 4)) == (1, 2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_gives_a_report_of_the_work_so_far(opsieve, number):
    tool, out = start(opsieve, *TAIL, "--jobs", 2)
    assert "found in mul" in tool.stderr.readline()
    tool.send_signal(number)
    assert "interrupted; 1 new finding" in tool.communicate()[0]
    assert tool.returncode == 1
    assert json.loads((out / "summary.json").read_text())["interrupted"]


def test_a_kill_loses_no_finding_and_leaves_nothing_behind(opsieve, tmp_path):
    tool, _ = start(opsieve, *TAIL, "--jobs", 2)
    saved = Path(tool.stderr.readline().partition("saved as ")[2].strip())
    processes = process_tree(tool.pid)
    assert len(processes) >= 5
    tool.kill()
    tool.communicate()  # each of them holds standard error or a socket, and ends with the tool

    def running(process):
        try:
            return "(zombie)" not in (process / "status").read_text()
        except OSError:
            return False

    for _ in range(600):
        if not any(map(running, processes)):
            break
        time.sleep(0.1)
    assert not any(map(running, processes))
    assert_no_file_is_cut(tmp_path / "corpus")
    assert opsieve("replay", *TAIL, saved).status == 1
    resumed = opsieve("fuzz", *TAIL, "--corpus", "corpus", "--cases", 1)
    assert (resumed.status, resumed.summary["unreadable"]) == (1, [])
    assert resumed.summary["cases"] > 1


def test_when_no_more_can_be_written_the_report_is_printed_and_no_file_is_cut(opsieve, tmp_path):
    tool, _ = start(opsieve, *TAIL, restore_signals=False)  # so SIGXFSZ stays ignored
    tool.stderr.readline()
    resource.prlimit(tool.pid, resource.RLIMIT_FSIZE, (100, 100))
    stdout, stderr = tool.communicate()
    assert tool.returncode == 2
    assert "cannot write it" in stderr
    assert "float32[17] = all 1.0" in stdout
    assert_no_file_is_cut(tmp_path / "corpus")
    assert opsieve("fuzz", *TAIL, "--corpus", "corpus", "--cases", 1).status == 1


def test_minimizing_keeps_the_coverage_the_regressions_and_the_failures(opsieve, tmp_path):
    corpus = tmp_path / "corpus"
    opsieve("fuzz", *TAIL, "--corpus", corpus, "--op", "mul", "--cases", 3000)
    for copy in ("regressions", "again/regressions"):
        shutil.copytree(REGRESSIONS, corpus / copy)
    (corpus / "cut.json").write_text('{"version": 1, "op"')

    def reached():
        histograms = json.loads((opsieve("replay", corpus).out / "histograms.json").read_text())
        return set(histograms["operators"]["mul"]["reached"])

    before, classes = contents(corpus), reached()
    done = opsieve("corpus", "minimize", corpus, *TAIL)
    assert done.status == 0
    assert "cut.json: the file is truncated" in done.stderr
    after = contents(corpus)
    assert len(after) < 0.8 * len(before)
    assert all(name.startswith("mul-") for name in set(before) - set(after))
    assert reached() == classes
    opsieve("corpus", "minimize", corpus, *TAIL)
    assert contents(corpus) == after


def test_merging_in_any_order_gives_the_same_corpus(opsieve, tmp_path):
    for name, shard in zip("abc", ("1/3", "2/3", "3/3")):
        opsieve("fuzz", *TAIL, "--corpus", name, "--cases", 900, "--shard", shard)
    shutil.copytree(REGRESSIONS, tmp_path / "b" / "regressions")
    (tmp_path / "c" / "cut.json").write_text("{")
    done = opsieve("corpus", "merge", "abc", "a", "b", "c")
    assert done.status == 0
    assert "skipped c/cut.json" in done.stderr
    opsieve("corpus", "merge", "cb", "c", "b")
    opsieve("corpus", "merge", "a", "cb", "b")
    merged = contents(tmp_path / "abc")
    assert merged == contents(tmp_path / "a")
    assert len(merged) > len(contents(tmp_path / "cb")) > len(contents(tmp_path / "b"))
    assert len(contents(tmp_path / "abc" / "regressions")) == len(contents(REGRESSIONS))


def test_the_shards_of_a_check_add_up_to_the_whole(opsieve):
    def elements(*shard):
        operators = opsieve("check", "--cases", 1003, *shard).summary["operators"]
        return sum(counts["elements"] for counts in operators.values())

    assert sum(elements("--shard", f"{i}/3") for i in range(3)) == elements() > 0


@pytest.fixture
def job(tmp_path):
    def run_job(verb, *args, **settings):
        settings.setdefault("min_cases", 0)  # how many fit in its seconds depends on the machine
        env = {f"OPSIEVE_{key.upper()}": value for key, value in settings.items()}
        env.update(OPSIEVE=BUILD / "opsieve", OPSIEVE_SEED=1, GITHUB_STEP_SUMMARY=tmp_path / "s.md")
        return run(ROOT / "ci" / "fuzz", verb, tmp_path / "a campaign", *args, env=env).returncode

    return run_job


def test_a_job_keeps_its_corpus_and_fails_only_on_new_findings(job, opsieve, tmp_path):
    assert job("run", 2, device="sim:div-int-trap") == 1
    assert "div-crash" in (tmp_path / "s.md").read_text()
    accept = ("--device", "sim:div-int-trap", "--known", "known.toml", "--accept")
    opsieve("triage", "a campaign/results", *accept)
    assert job("run", 2, device="sim:div-int-trap", known=tmp_path / "known.toml") == 0
    assert contents(tmp_path / "a campaign" / "corpus" / "failures")
    assert job("run", 2, device="sim:no-such-fault") == 2


def test_a_merge_reports_the_shards_findings_and_notices_a_missing_shard(job, tmp_path):
    assert job("shard", 2, "1/2", device="sim:div-int-trap") == 0
    assert job("merge", 2, device="sim:div-int-trap") == 3
    assert job("shard", 2, "2/2", device="sim:div-int-trap") == 0
    assert job("merge", 2, device="sim:div-int-trap") == 1
    assert sorted(p.name for p in (tmp_path / "a campaign").iterdir()) == ["corpus", "results"]
