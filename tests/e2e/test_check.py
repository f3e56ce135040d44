"""`opsieve check` on sim."""

import json
import signal
import subprocess

import pytest
from test_narrow import NARROW
from tool import input_elements, tensor, write_case

# The operator, the kind of the worst finding, and how many input elements are enough to show it.
FAULTS = {
    "mul-tail": ("mul", "value", 34),
    "mul-offset": ("mul", "value", 2),
    "mul-half-scalar": ("mul", "range", 1),
    "mul-out-dense": ("mul", "memory", 4),
    "mul-out-dtype": ("mul", "meta", 2),
    "mul-host-first": ("mul", "error", 2),
    "mul-sticky": ("mul", "error", 2),
    "mul-race": ("mul", "flaky", 4),
    "div-floor-negative": ("div", "value", 2),
    "div-floor-formula": ("div", "value", 2),
    "div-reciprocal": ("div", "value", 2),
    "div-int-float32": ("div", "value", 2),
    "div-int-trap": ("div", "crash", 2),
    "div-first-dtype": ("div", "meta", 2),
    "div-unchecked-cast": ("div", "error", 2),
    "mul-aliased-out": ("mul", "value", 2),
    "div-scalar-narrowed": ("div", "range", 1),
    "div-complex-real": ("div", "meta", 2),
    "div-trunc-float": ("div", "meta", 2),
    "div-cast-first": ("div", "value", 2),
    "div-first-shape": ("div", "meta", 3),
    "std-correction-capped": ("std_mean", "special", 2),
    "std-no-infinity": ("std_mean", "special", 1),
    "std-empty-zero": ("std_mean", "special", 0),
    "topk-index-dtype": ("topk", "value", 258),
    "std-half-accumulator": ("std_mean", "value", 3),
    "std-one-pass": ("std_mean", "value", 3),
    "std-dropped-term": ("std_mean", "value", 4097),
    "std-correction-int32": ("std_mean", "special", 1),
    "std-correction-truncated": ("std_mean", "value", 2),
    "std-empty-dims": ("std_mean", "meta", 1),
    "std-padding": ("std_mean", "value", 1),
    "std-threads": ("std_mean", "range", 4097),
    "topk-nan-order": ("topk", "special", 2),
    "topk-tile-index": ("topk", "value", 257),
    "topk-scratch": ("topk", "memory", 2),
    "topk-zero-hang": ("topk", "hang", 1),
    "ifmr-last-tile": ("ifmr", "value", 257),
    "ifmr-offset": ("ifmr", "value", 1),
    "flush-subnormals": ("mul", "special", 2),
    "saturate": ("mul", "special", 2),
    "relu-nan": ("relu", "special", 1),
    "where-mask-dense": ("where", "value", 12),
    "cat-empty-part": ("cat", "value", 1),
    "sum-half-accumulator": ("sum", "value", 3),
    "softmax-no-max": ("softmax", "value", 1),
    "mm-depth-tail": ("mm", "value", 34),
    "index-int8": ("index_select", "value", 258),
    "exp-grad-expanded": ("exp", "value", 4),
    "relu-grad-zero": ("relu", "value", 1),
    "softmax-grad-tail": ("softmax", "value", 34),
    "index-grad-overwrites": ("index_select", "value", 3),
}


def test_every_planted_fault_is_tested(opsieve):
    listed = json.loads(opsieve("devices", "--json", "--python", "false").stdout)["planted_faults"]
    assert {f["fault"] for f in listed} == {*FAULTS, *NARROW}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found_shrunk_and_replayed(opsieve, fault):
    op, kind, elements = FAULTS[fault]
    device = ("--device", f"sim:{fault}", "--timeout", 1 if kind == "hang" else 60)
    done = opsieve("check", *device, "--op", op, "--cases", 10_000 if "thread" in fault else 3000)
    assert done.status == 1
    assert "planted" in done.stdout
    of_kind = [f for f in done.findings if f["kind"] == kind]
    assert min(input_elements(done.case(f)) for f in of_kind) <= elements
    correct = opsieve("replay", done.out / "findings").summary
    assert (correct["findings"], correct["cases"]) == ([], len(done.findings))
    if kind not in ("flaky", "hang"):
        assert opsieve("replay", *device, done.out / of_kind[0]["case"]).status == 1


def test_sim_has_no_finding_and_every_class_of_input_is_reached(opsieve):
    done = opsieve("check", "--json")
    summary = json.loads(done.stdout)
    assert (done.status, summary) == (0, done.summary)
    assert (summary["version"], summary["device"], summary["seed"]) == (1, "sim", 1)
    lacking = [op for op, counts in summary["operators"].items() if counts["judged"] == 0]
    assert summary["cases"] + summary["unsupported"] == 100_000 + len(lacking)
    assert f"not checked: {', '.join(lacking)}" in (done.out / "summary.md").read_text().replace(
        "\\", ""
    )
    assert summary["findings"] == []
    assert summary["seconds"] > 0
    reached = json.loads((done.out / "histograms.json").read_text())["operators"]
    common = ["elements: up to 65,536", "options: threads"]
    common += [f"layout: {x}" for x in ("strided", "transposed", "expanded", "offset", "format 4")]
    floats = [f"values: {x}" for x in ("huge", "tiny", "subnormal", "-0")]
    with_faults = {op for op, _, _ in FAULTS.values()}
    assert with_faults <= reached.keys() - lacking
    for op in reached.keys() - lacking:
        classes = common + ([] if op.startswith(("_int", "dequantize")) else floats)
        classes += [] if op.endswith("mm") else [f"rank: {rank}" for rank in range(1, 7)]
        classes += ["elements: over 65,536"] if op in with_faults else []
        assert [x for x in classes if "passed" not in reached[op]["reached"].get(x, {})] == [], op


def test_jobs_do_not_change_the_cases(opsieve):
    one, three, other = (
        opsieve("check", "--cases", 2001, "--seed", seed, "--jobs", jobs)
        for seed, jobs in ((5, 1), (5, 3), (6, 1))
    )
    assert one.summary["operators"] == three.summary["operators"] != other.summary["operators"]
    assert (one.out / "histograms.json").read_text() == (three.out / "histograms.json").read_text()


def test_the_search_and_the_shrinker_keep_to_the_scope(opsieve):
    scope = ("--device", "sim:mul-tail", "--op", "MUL", "--dtype", "fp16", "--cases", 500)
    assert opsieve("check", *scope, "--max-elements", 8).status == 0
    done = opsieve("check", *scope)
    assert list(done.summary["operators"]) == ["mul"]
    assert done.case(done.findings[0])["inputs"][0]["dtype"] == "float16"


@pytest.mark.parametrize(
    ("fault", "profile"), [("flush-subnormals", "fast-math"), ("saturate", "ascend-saturating")]
)
def test_a_profile_allows_what_it_says_and_no_more(opsieve, fault, profile):
    def check(faults):
        scope = ("--op", "mul", "--cases", 3000, "--profile", profile)
        return opsieve("check", "--device", f"sim:{faults}", *scope).status

    assert (check(fault), check(f"{fault},mul-offset")) == (0, 1)


def test_a_failure_that_needs_an_earlier_call_is_saved_with_it(opsieve):
    done = opsieve("check", "--device", "sim:mul-sticky", "--op", "mul", "--cases", 3000)
    [finding] = done.findings
    [earlier] = done.case(finding)["before"]
    assert (earlier["call"], earlier["inputs"][0]["shape"]) == ("inplace", [0])


def test_a_flaky_failure_has_its_rate(opsieve):
    done = opsieve("check", "--device", "sim:mul-race", "--op", "mul", "--cases", 3000)
    rate = next(f["rate"] for f in done.findings if f["kind"] == "flaky")
    assert 0 < rate["failures"] < rate["runs"]


def test_cases_that_match_a_crash_are_skipped_and_counted(opsieve):
    summary = opsieve(
        "check", "--device", "sim:div-int-trap", "--op", "div", "--cases", 5000
    ).summary
    assert summary["skipped"] > 0
    assert summary["cases"] + summary["unsupported"] + summary["skipped"] == 5000


def test_against_sets_shared_failures_apart(opsieve):
    scope = ("--against", "sim:mul-offset", "--op", "mul", "--cases", 2000)
    assert opsieve("check", "--device", "sim:mul-offset", *scope).status == 0
    done = opsieve("check", "--device", "sim:mul-offset,mul-tail", *scope)
    assert done.status == 1
    sizes = {f["shared"]: input_elements(done.case(f)) for f in done.findings}
    assert sizes == {True: 2, False: 34}


def test_an_interrupted_run_reports_its_work(opsieve):
    command, out = opsieve.command("check", "--device", "sim:mul-tail", "--time", 600)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert b"found in mul" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert b"interrupted" in process.communicate()[0]
    assert process.returncode == 1
    assert json.loads((out / "summary.json").read_text())["findings"]


@pytest.mark.parametrize("fault", ["std-one-pass", "topk-nan-order", "index-int8"])
def test_each_seed_gives_the_same_minimal_case(opsieve, fault):
    search = ("check", "--device", f"sim:{fault}", "--op", FAULTS[fault][0], "--stop-early")
    runs = [opsieve(*search, "--seed", seed) for seed in (1, 2, 3)]
    # A near miss and a wrong number are kept apart, so there is one case for each kind.
    cases = {(f["kind"], json.dumps(done.case(f))) for done in runs for f in done.findings}
    assert len(cases) == len(dict(cases)) < len(runs)


def test_sim_casts_the_least_int64_from_a_float(opsieve, tmp_path):
    least = tensor("float32", [1], fill=-(2.0**63))
    done = opsieve("replay", write_case(tmp_path / "to.json", "to", least, args={"dtype": "int64"}))
    assert (done.status, done.summary["vacuous"]) == (0, 0)
