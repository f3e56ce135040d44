"""The bare libFuzzer targets, built with coverage, ASan and UBSan."""

import json
import re
import zipfile

import pytest
from tool import REGRESSIONS, ROOT, run

pytestmark = pytest.mark.full
TARGETS = ROOT / "build-sanitize"
FAMILIES = {
    "elementwise": {"mul", "div", "exp", "relu", "where", "to", "copy_", "clone"},
    "movement": {"cat"},
    "reduction": {"std_mean", "sum"},
    "selection": {"topk"},
    "normalization": {"softmax"},
    "contraction": {"mm", "_int_mm", "_scaled_mm"},
    "indexing": {"index_select"},
    "calibration": {
        "ifmr",
        *(f"{x}quantize_per_{y}" for x in ("", "de") for y in ("tensor", "channel")),
    },
}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_target_grows_a_corpus_of_case_files(opsieve, tmp_path, family):
    (tmp_path / "corpus").mkdir()
    done = run(TARGETS / f"fuzz_{family}", "-seed=1", "-runs=150", "corpus", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert int(re.search(r"DONE +cov: (\d+)", done.stderr)[1]) > 100
    files = list((tmp_path / "corpus").iterdir())
    assert set() < {json.loads(file.read_text())["op"] for file in files} <= FAMILIES[family]
    assert opsieve("replay", "corpus").summary["cases"] == len(files)


def test_a_finding_becomes_a_crash_file_that_triage_takes(opsieve, tmp_path):
    device = {"OPSIEVE_DEVICE": "sim:div-floor-negative"}
    done = run(TARGETS / "fuzz_elementwise", "-runs=0", REGRESSIONS, env=device, cwd=tmp_path)
    assert done.returncode != 0
    assert "new div-value" in done.stderr
    [crash] = tmp_path.glob("crash-*")
    accept = ("--device", device["OPSIEVE_DEVICE"], "--known", "known.toml", "--accept")
    assert len(opsieve("triage", crash, *accept).findings) == 1
    known = {**device, "OPSIEVE_KNOWN": "known.toml"}
    assert run(TARGETS / "fuzz_elementwise", crash, env=known, cwd=tmp_path).returncode == 0


def fuzz_the_reader(program, folder, limit):
    (folder / "corpus").mkdir()
    flags = ("-seed=1", limit, f"-dict={ROOT / 'fuzz' / 'targets' / 'case_file.dict'}")
    done = run(
        program,
        *flags,
        "corpus",
        REGRESSIONS,
        ROOT / "corpus/seeds/div",
        cwd=folder,
    )
    assert done.returncode == 0, done.stderr[-5000:]
    assert any((folder / "corpus").iterdir())
    return done.stderr.splitlines()[-1]


def test_the_reader_takes_any_bytes(tmp_path):
    fuzz_the_reader(TARGETS / "fuzz_case_file", tmp_path, "-runs=3000")


def test_clusterfuzzlite_builds_targets_and_the_reader_lasts_ten_minutes(tmp_path):
    out = tmp_path / "out"
    flags = "-O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all"
    env = {"CXX": "clang++-19", "CXXFLAGS": f"{flags} -fsanitize=fuzzer-no-link", "OUT": out}
    env.update(LIB_FUZZING_ENGINE="-fsanitize=fuzzer", WORK=tmp_path)
    built = run(ROOT / ".clusterfuzzlite" / "build.sh", env=env, cwd=ROOT)
    assert built.returncode == 0, built.stdout + built.stderr
    for name in (f"fuzz_{x}" for x in (*FAMILIES, "case_file")):
        zipfile.ZipFile(out / f"{name}_seed_corpus.zip").extractall(tmp_path / name)
        done = run(out / name, "-seed=1", "-max_total_time=10", name, cwd=tmp_path)
        assert done.returncode == 0, done.stderr[-5000:]
    print(fuzz_the_reader(out / "fuzz_case_file", tmp_path, "-max_total_time=600"))
