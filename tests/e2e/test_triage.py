"""Grouping, known issues, and findings across devices."""

import json

import pytest
import tomllib
from tool import REPORTED, TORCH, tensor, write_case

MUL = ("--op", "mul", "--cases", 2000)


def sim(*faults):
    return ("--device", "sim:" + ",".join(faults))


@pytest.fixture
def known(opsieve, tmp_path):
    """A file that accepts mul-tail."""
    path = tmp_path / "known.toml"
    found = opsieve("check", *sim("mul-tail"), *MUL)
    assert opsieve("triage", *sim("mul-tail"), found.out, "--known", path, "--accept").status == 0
    return path


def test_one_defect_across_dtypes_is_one_finding_with_its_trigger(opsieve):
    [finding] = opsieve(
        "check", *sim("div-floor-negative"), "--op", "div", "--cases", 2000
    ).findings
    assert finding["trigger"] == "int8, int16, int32 or int64; rounding_mode: floor; any layout"
    assert finding["cases"] > 20


def test_a_broad_defect_hides_no_other_and_ids_outlast_the_seed(opsieve):
    faults = ("mul-tail", "mul-offset", "mul-out-dense", "mul-host-first")
    alone = {f["id"] for fault in faults for f in opsieve("check", *sim(fault), *MUL).findings}
    together = opsieve("check", *sim(*faults), *MUL, "--seed", 2).findings
    assert {f["id"] for f in together} == alone
    assert [f["kind"] for f in together] == ["memory", "value", "value", "error"]


def test_triage_takes_files_folders_crash_files_and_earlier_results(opsieve, tmp_path):
    earlier = opsieve("check", *sim("mul-tail"), *MUL)
    write_case(tmp_path / "pile" / ("crash-" + "0a" * 20), "mul", tensor("int8", [50]), 3)
    write_case(tmp_path / "one.json", "mul", tensor("float16", [3, 7]), 3)
    faults = sim("mul-tail", "div-int-trap")
    done = opsieve("triage", *faults, earlier.out, "pile", "one.json", *REPORTED)
    assert [(f["kind"], f["cases"]) for f in done.findings] == [("crash", 1), ("value", 3)]

    def reached(run):
        tables = json.loads((run.out / "histograms.json").read_text())["operators"]["mul"]
        return tables["reached"]["dtype: int8"]["failed"]

    assert reached(done) == reached(earlier) + 1


def test_a_known_finding_is_shown_and_does_not_fail_the_run(opsieve, known):
    [entry] = tomllib.loads(known.read_text())["issue"]
    assert entry["trigger"]["elements"] == 17
    known.write_text(known.read_text().replace('link = ""', 'link = "tracker/12"'))
    done = opsieve("check", *sim("mul-tail"), *MUL, "--seed", 2, "--known", known)
    assert (done.status, [f["known"] for f in done.findings]) == (0, [True])
    assert "tracker/12" in done.stdout


def test_a_known_issue_excuses_no_other_defect(opsieve, known):
    done = opsieve("check", *sim("mul-tail", "mul-offset"), *MUL, "--known", known)
    assert (done.status, [f["known"] for f in done.findings]) == (1, [False, True])


def test_an_issue_whose_example_passes_is_reported_as_fixed(opsieve, known):
    done = opsieve("check", *MUL, "--known", known)
    assert (done.status, len(done.summary["fixed"])) == (0, 1)
    assert "now passes" in done.stdout


def test_accepting_keeps_what_a_person_wrote(opsieve, known):
    written = "# ask the kernel team\n" + known.read_text()
    known.write_text(written)
    for _ in range(2):
        opsieve("triage", *sim("div-int-trap"), *REPORTED, "--known", known, "--accept")
    assert known.read_text().startswith(written)
    assert [issue["op"] for issue in tomllib.loads(known.read_text())["issue"]] == ["mul", "div"]


def test_a_trigger_on_the_dtype_argument_is_accepted_and_read_back(opsieve, tmp_path):
    logits = tensor("float32", [2], values=[2, 1])
    write_case(tmp_path / "a.json", "log_softmax", logits, args={"dim": 0, "dtype": "float16"})
    given = (*TORCH, "a.json", "--known", "k.toml", "--shrink-time", 1e-9)
    assert opsieve("triage", *given, "--accept").status == 0
    [entry] = tomllib.loads((tmp_path / "k.toml").read_text())["issue"]
    assert entry["trigger"]["to dtype"]
    assert opsieve("triage", *given).status == 0


def test_an_entry_can_be_typed_by_hand(opsieve, tmp_path):
    (tmp_path / "k.toml").write_text(
        'version = 1\n[[issue]]\nop = "div"\nreason = "C division"\n'
        'trigger = {dtype = "Int32", rounding_mode = "floor"}\n'
    )
    assert opsieve("replay", *sim("div-floor-negative"), *REPORTED, "--known", "k.toml").status == 0
    assert opsieve("replay", *sim("div-floor-formula"), *REPORTED, "--known", "k.toml").status == 1


def test_a_table_says_which_device_broke_and_which_fixed(opsieve):
    devices = ("--device", "sim", *sim("div-int-trap"), *sim("mul-tail"))
    done = opsieve("triage", *devices, *REPORTED)
    [finding] = done.findings
    assert list(finding["devices"].values()) == ["passes", "fails", "passes"]
    assert "broken in sim:div-int-trap, fixed in sim:mul-tail" in done.stdout
