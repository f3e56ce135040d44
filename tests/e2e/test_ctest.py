"""`ctest -L property`, pointed at other devices."""

import re
import sys

import pytest
from tool import BUILD, run


@pytest.fixture
def ctest(tmp_path):
    # A copy of the test list, so that runs side by side keep their logs apart.
    (tmp_path / "CTestTestfile.cmake").write_text(f'subdirs("{BUILD / "tests"}")')

    def run_one(test, *more, **settings):
        env = {f"OPSIEVE_{key.upper()}": value for key, value in settings.items()}
        env = {"OPSIEVE_OUT": tmp_path, "OPSIEVE_CASES": 400, "RC_PARAMS": "max_success=1", **env}
        chosen = ("-L", "property", "-R", test, "--no-tests=error", *more)
        return run("ctest", "--test-dir", tmp_path, "-V", *chosen, env=env)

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


def listed(done):
    return re.findall(r"Test +#\d+: (\S+)", done.stdout)


def test_an_operator_that_the_device_lacks_is_named_once_and_has_no_test_on_it(ctest):
    done = ctest(r"^(mul|conv2d)\.", "--show-only")
    assert len(re.findall(r"sim lacks \d+ operators.* conv2d", done.stdout + done.stderr)) == 1
    names = listed(done)
    assert {"mul.matches_oracle", "conv2d.changed_element_fails"} <= set(names)
    assert "conv2d.matches_oracle" not in names


def test_on_pytorch_a_family_shares_a_process(ctest):
    settings = {"device": "torch:cpu", "python": sys.executable, "op": "ifmr,topk,sort"}
    done = ctest(".", "-LE", "device-free", cases=40, **settings)
    assert (done.returncode, listed(done)) == (0, ["selection.properties"])
    assert "torch:cpu lacks 1 operator" in done.stderr
    assert len(re.findall(r"OK \] (topk|sort)\.", done.stdout)) == 14


def test_a_device_that_will_not_start_fails_the_label(ctest):
    done = ctest(".", device="sim:mul-tial")
    assert (done.returncode != 0, listed(done)) == (True, ["device.starts"])
    assert "did you mean 'mul-tail'" in done.stdout


def test_an_operator_that_the_device_lacks_gets_its_device_free_tests(ctest):
    alone = ctest(".", "-L", "device-free", op="glu")
    assert (alone.returncode, "glu.changed_element_fails" in listed(alone)) == (0, True)
    whole = ctest(".", op="glu")
    assert (whole.returncode != 0, "device.starts" in listed(whole)) == (True, True)


def test_the_two_results_of_a_pair_are_compared(ctest):
    assert "elements agreed within pairs" in ctest("^cat.slice_agrees_with_whole").stdout
    failed = ctest("^where.layouts_agree", device="sim:where-mask-dense")
    assert "the two calls disagree where both must be exact" in failed.stdout


KERNELS = """
import opsieve, torch
@opsieve.kernel(reference=torch.neg, inputs=["n"], dtypes="float32")
def minus(x): return x.abs()
@opsieve.kernel(op="to", dtypes="float32", args={"dtype": "int8"}, max_elements=9)
def narrow(x): raise NotImplementedError
@opsieve.kernel(reference=lambda x: x[:0], inputs=["n"], dtypes="float32")
def nothing(x): return x[:0]
"""


def test_kernels_of_ones_own_are_tested_and_checking_nothing_is_no_pass(ctest, tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)
    settings = {"device": "torch:cpu", "python": sys.executable, "impl": tmp_path / "kernels.py"}
    done = ctest("properties", cases=20, **settings)
    assert re.search(r"elementwise.properties \.+\*+Skipped", done.stdout)
    assert re.search(r"own.properties \.+\*+Failed", done.stdout)
    assert "new minus-value" in done.stdout
    assert "This test checked nothing" in done.stdout
