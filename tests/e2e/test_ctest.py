"""`ctest -L property`, pointed at other devices."""

import re
import sys

import pytest
from tool import BUILD, run


@pytest.fixture
def ctest(tmp_path):
    # A copy of the test list, so that runs side by side keep their logs apart.
    (tmp_path / "CTestTestfile.cmake").write_text(f'subdirs("{BUILD / "tests"}")')

    def run_one(test, **settings):
        env = {f"OPSIEVE_{key.upper()}": value for key, value in settings.items()}
        env = {"OPSIEVE_OUT": tmp_path, "OPSIEVE_CASES": 400, "RC_PARAMS": "max_success=1", **env}
        return run("ctest", "--test-dir", tmp_path, "-L", "property", "-V", "-R", test, env=env)

    return run_one


def test_a_failure_prints_the_minimal_case_and_can_be_accepted(ctest, opsieve, tmp_path):
    failed = ctest("mul.layouts_agree", device="sim:mul-tail")
    assert failed.returncode != 0
    assert "float32[17] = all 1.0" in failed.stdout
    case = re.search(r"opsieve replay --device sim:mul-tail (\S+)", failed.stdout)[1]
    opsieve("triage", "--device", "sim:mul-tail", case, "--known", "k.toml", "--accept")
    known = ctest("mul.layouts_agree", device="sim:mul-tail", known=tmp_path / "k.toml")
    assert known.returncode == 0
    assert "1 known" in known.stdout


@pytest.mark.parametrize("excuse", [{"profile": "fast-math"}, {"against": "sim:flush-subnormals"}])
def test_a_profile_or_a_reference_excuses_a_failure(ctest, excuse):
    assert ctest("mul.matches_oracle", device="sim:flush-subnormals").returncode != 0
    assert ctest("mul.matches_oracle", device="sim:flush-subnormals", **excuse).returncode == 0


def test_the_seed_is_fixed_unless_it_is_set(ctest):
    def row(**settings):
        return re.search(r": div .*", ctest("div.matches_oracle", **settings).stdout)[0]

    assert row() == row(seed=1) != row(seed=2)


def test_on_pytorch_an_unsupported_operator_shows_as_skipped(ctest):
    done = ctest("(ifmr|topk).matches_oracle", device="torch:cpu", python=sys.executable)
    assert re.search(r"ifmr.matches_oracle \.+\*+Skipped", done.stdout)
    assert re.search(r"topk.matches_oracle \.+ +Passed", done.stdout)
