"""What users made with a release still opens whole. docs/architecture.md says how one is frozen."""

import json
import shutil
import sys

import pytest
import tomllib
from tool import BUILD, PACKAGE, ROOT, succeed

RELEASES = sorted(path for path in (ROOT / "tests" / "releases").iterdir() if path.is_dir())


@pytest.fixture(autouse=True, params=RELEASES, ids=lambda path: path.name)
def release(request, tmp_path):
    """A copy, in the folder where the program runs."""
    return shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)


def holds(new, old):
    """Whether `new` is `old`, but for added keys."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(k in new and holds(new[k], old[k]) for k in old)
    if isinstance(old, list):
        return isinstance(new, list) and len(new) == len(old) and all(map(holds, new, old))
    return repr(new) == repr(old)  # 2 is not 2.0, and -0.0 is not 0.0


def assert_all_kept(new, old):
    assert len(new) == len(old) > 0
    assert [item for item in old if not any(holds(other, item) for other in new)] == []


def read(path):
    return json.loads(path.read_text())


def cases_in(folder):
    return [read(path) for path in folder.glob("*.json")]


def plugin(release, source, name, *flags):
    """Built with the release's own header."""
    sources = ("-I", "plugin/include", f"plugin/{source}.c")
    succeed("cc", "-shared", "-fPIC", *sources, *flags, "-o", f"{name}.so", "-lm", cwd=release)
    return ("--device", f"plugin:{name}.so")


def defects(findings):
    return sorted((finding["op"], finding["manner"]) for finding in findings)


@pytest.mark.parametrize("folder", ["cases", "written"])
def test_case_files_keep_every_key_and_reach_a_plugin_bit_for_bit(opsieve, release, folder):
    assert opsieve("corpus", "merge", "again", folder).stderr == ""
    assert_all_kept(cases_in(release / "again"), cases_in(release / "written"))

    done = opsieve("replay", folder, *plugin(release, "spy", "spy"), env={"CALLS": "calls.jsonl"})
    assert done.summary["unreadable"] == []
    new, old = (
        list(map(json.loads, (place / "calls.jsonl").read_text().splitlines()))
        for place in (release, release / "plugin")
    )
    assert_all_kept(new, old)


def test_a_corpus_is_merged_resumed_and_minimized(opsieve, release):
    files = [path for path in (release / "corpus").rglob("*") if path.is_file()]
    assert opsieve("replay", "corpus").summary["cases"] == len(files)
    opsieve("corpus", "merge", "again", "corpus")
    for shelf in ("failures", "regressions"):
        assert_all_kept(cases_in(release / "again" / shelf), cases_in(release / "corpus" / shelf))
    assert len(list((release / "again").rglob("*.json"))) == len(files)

    faulty = ("--device", "sim:relu-nan")
    done = opsieve("fuzz", *faulty, "--corpus", "corpus", "--op", "relu", "--cases", 1)
    assert (done.status, done.summary["unreadable"]) == (1, [])
    assert opsieve("corpus", "minimize", "corpus", *faulty).status == 0
    assert all(path.exists() for path in files if path.parent.name != "corpus")


def test_a_results_folder_gives_its_findings_and_histograms_again(opsieve, release):
    old = read(release / "results" / "summary.json")
    done = opsieve("triage", "results", "--device", old["device"])
    assert (done.status, defects(done.findings)) == (1, defects(old["findings"]))

    def counts(table, *keys):
        if isinstance(table, int):
            return {keys: table}
        return {k: n for key in table for k, n in counts(table[key], *keys, key).items()}

    new = counts(read(done.out / "histograms.json")["operators"])
    stored = counts(read(release / "results" / "histograms.json")["operators"])
    assert [keys for keys, count in stored.items() if new.get(keys, 0) < count] == []


@pytest.mark.parametrize(("name", "cases"), [("accepted", "results"), ("by-hand", "known/cases")])
def test_each_known_issue_excuses_its_defect_until_that_is_fixed(opsieve, release, name, cases):
    known = release / "known" / f"{name}.toml"
    issues = tomllib.loads(known.read_text())["issue"]
    device = read(release / "results" / "summary.json")["device"]
    if name == "by-hand":
        device = "sim:" + ",".join(issue["reason"] for issue in issues)
    done = opsieve("triage", cases, "--device", device, "--known", known)
    assert (done.status, len(done.findings), done.summary["fixed"]) == (0, len(issues), [])
    shown = "".join(finding["text"] for finding in done.findings)
    assert all(issue["reason"] in shown and issue.get("link", "") in shown for issue in issues)

    fixed = opsieve("triage", cases, "--known", known).summary["fixed"]
    assert sorted(f["id"] for f in fixed) == sorted(i["id"] for i in issues if "example" in i)


def test_accepting_more_keeps_the_entries_of_a_file(opsieve, release):
    known = release / "known" / "accepted.toml"
    old = tomllib.loads(known.read_text())["issue"]
    given = ("triage", "known/cases", "--device", "sim:relu-nan", "--known", known)
    assert (opsieve(*given, "--accept").status, opsieve(*given).status) == (0, 0)
    assert_all_kept(tomllib.loads(known.read_text())["issue"][:-1], old)


def test_each_key_of_a_profile_excuses_what_it_did(opsieve, release):
    device = plugin(release, "kernels", "kernels")
    keys = {path.stem for path in (release / "profiles" / "cases").iterdir()}
    excused = {
        "default": set(),
        "ieee": set(),
        "fast-math": {"flush_subnormals", "approximate_division"},
        "ascend-saturating": {"saturate"},
        "profiles/rules.toml": {"flush_subnormals", "approximate_division", "ulps"},
        "profiles/every-key.toml": keys,
    }
    for profile, passing in excused.items():
        done = opsieve("replay", "profiles/cases", *device, "--profile", profile)
        failing = {(release / finding["source"]).stem for finding in done.findings}
        assert (done.summary["cases"], failing) == (len(keys), keys - passing), profile


def test_a_plugin_is_checked_and_its_answers_are_understood(opsieve, release):
    relu = ("check", *plugin(release, "kernels", "kernels"), "--op", "relu", "--cases", 200)
    done = opsieve(*relu)
    assert (done.status, done.summary["cases"], done.summary["unsupported"]) == (0, 200, 0)
    for fault, got in {"tail": "-1", "error": "it says no", "failed": "it is broken"}.items():
        done = opsieve(*relu, "--stop-early", "--shrink-time", 0.2, env={"FAULT": fault})
        assert (done.status, got in done.findings[0]["got"]) == (1, True)


def test_a_plugin_with_the_releases_hooks_still_guides_the_fuzzer(opsieve, release):
    succeed("cc", "-c", "-fPIC", "-O2", "plugin/coverage_hooks.c", cwd=release)
    hooks = ("-fsanitize-coverage=trace-pc,trace-cmp", "coverage_hooks.o")
    search = ("--op", "relu", "--cases", 20_000, "--stop-early", "--shrink-time", 0.2)
    done = opsieve(
        "fuzz", *plugin(release, "kernels", "k", *hooks), *search, env={"FAULT": "magic"}
    )
    assert done.status == 1


def test_a_cmake_project_builds_and_gets_its_tests(release):
    succeed("cmake", "--install", BUILD, "--prefix", release / "prefix")
    build = release / "build"
    prefix = f"-DCMAKE_PREFIX_PATH={release / 'prefix'}"
    succeed("cmake", "-S", release / "plugin", "-B", build, "-GNinja", prefix)
    succeed("cmake", "--build", build)
    ctest = ("ctest", "--test-dir", build, "--output-on-failure", "--no-tests=error")
    assert "own.stack" in succeed(*ctest, "-N", "-L", "property").stdout
    succeed(*ctest, "-R", "kernels.relu")
    summary = read(build / "opsieve-out" / "kernels.relu" / "summary.json")
    assert (summary["cases"], summary["seed"]) == (200, 5)
    succeed(*ctest, "-L", "fuzz")
    succeed(build / "fuzz_kernels", "--cases", 10, cwd=release)


def test_every_operator_keeps_its_signature(opsieve, release):
    listed = {op["name"]: op for op in json.loads(opsieve("ops", "--json").stdout)["operators"]}
    for old in read(release / "operators.json")["operators"]:
        new = listed[old["name"]]
        assert new["inputs"][: len(old["inputs"])] == old["inputs"]
        assert all({*old[key]} <= {*new[key]} for key in ("keywords", "args", "calls", "dtypes"))


@pytest.mark.parametrize("part", ["flags", "torch", "api"])
def test_a_script_of_flags_and_python_calls_runs(release, part):
    if part == "flags":
        plugin(release, "kernels", "sanitized", "-g", "-fsanitize=undefined")
    succeed(sys.executable, "script.py", part, cwd=release, env=PACKAGE)
