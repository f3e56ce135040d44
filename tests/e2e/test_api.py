"""The Python package: opsieve.check and opsieve.assert_correct."""

import ctypes
import functools
import shutil
import sys
import time

import pytest
import torch
from tool import PACKAGE, ROOT, run

import opsieve

F = torch.nn.functional

pytestmark = pytest.mark.usefixtures("in_a_folder_with_the_program")


def test_a_failure_is_minimal_remembered_and_tried_first():
    def topk_of_first(limit):
        def my_topk(x, k):
            return x[..., : max(limit, k)].topk(k) if x.dim() else x.topk(k)

        return my_topk

    with pytest.raises(AssertionError, match=r"(?s)my_topk\(a, k=\d\).*float16\[33\]"):
        opsieve.check(topk_of_first(32), op="topk", dtypes=["float16"])
    with pytest.raises(opsieve.Failed, match=r"float16\[33\]") as again:
        opsieve.check(topk_of_first(32), op="topk", dtypes=["float16"], cases=1, seed=2)
    assert again.value.summary["cases"] <= 3
    assert opsieve.check(topk_of_first(10**9), op="topk", dtypes=["float16"])["cases"] > 2000


def test_a_crash_fails_the_test_and_no_more():
    with pytest.raises(AssertionError, match=r"(?s)died of SIGSEGV.*float32\[6\]"):
        opsieve.check(lambda x: ctypes.string_at(0) if x.numel() > 5 else -x, "neg", dtypes="float")


def test_checking_nothing_is_no_pass_and_wrong_usage_no_failure():
    def relu(x):
        raise NotImplementedError

    with pytest.raises(opsieve.NotChecked, match="no case was checked"):
        opsieve.check(relu, cases=20)
    with pytest.raises(ValueError, match=r"^relu: dtypes: .*did you mean 'float16'"):
        opsieve.check(relu, dtypes=["flaot16"])
    with pytest.raises(ValueError, match="both reference= and inputs="):
        opsieve.check(relu, reference=relu)
    with pytest.raises(ValueError, match="a dimension is like"):
        opsieve.check(relu, reference=relu, inputs=["n%2"])


def rms(x, w):
    return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6) * w


def rms_in_another_order(x, w):
    squares = x.float().square().flip(-1).cumsum(-1)[..., -1:]
    return (w * x.float() / torch.sqrt(squares / x.shape[-1] + 1e-6)).to(x.dtype)


@pytest.mark.parametrize("slack", [None, 4])
def test_a_reference_takes_another_order_of_operations(slack):
    dtypes = ["float16", "bfloat16", "float32"]
    spec = {"x": "... d", "w": "d"}
    counts = opsieve.check(
        rms_in_another_order, reference=rms, inputs=spec, dtypes=dtypes, slack=slack
    )
    counts = counts["operators"]["rms_in_another_order"]
    assert counts["vacuous_elements"] < counts["elements"] / 10


def test_a_reference_takes_a_formula_that_cancels():
    def cross_entropy(x, target):
        return x.logsumexp(1) - x.gather(1, target[:, None])[:, 0]

    reference = functools.partial(F.cross_entropy, reduction="none")
    inputs = ["n c", opsieve.Input("n", indexes="c")]
    opsieve.check(cross_entropy, reference=reference, inputs=inputs, dtypes="float32", empty=False)


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (lambda x, w: rms(x.half(), w.half()).float(), "a wrong number"),
        (lambda x, w: rms(x, w).double(), "the wrong dtype"),
        (lambda x, w: (rms(x, w), w), "the wrong number of results"),
        (lambda x, w: rms(x, w) + 0 * w.mul_(2), "changed an input"),
    ],
)
def test_an_operator_of_ones_own_is_guarded_too(wrong, cause):
    with pytest.raises(AssertionError, match=cause):
        opsieve.check(wrong, reference=rms, inputs=["n d", "d"], dtypes=["float32"])


def test_inputs_may_be_indices_constants_and_squares():
    def lookup(table, ids, mix, scale):
        assert mix.shape == (4, 4) and ids.dtype == torch.int64 and scale == 2
        return table[ids] @ mix * scale, ids + 1

    inputs = ["rows 4", opsieve.Input("n", indexes="rows"), "4 4"]
    summary = opsieve.check(lookup, reference=lookup, inputs=inputs, args={"scale": 2}, cases=300)
    assert (summary["cases"], summary["unsupported"]) == (300, 0)


@pytest.mark.parametrize(
    ("example", "tests"),
    [("triton", 2), ("swiglu", 2), pytest.param("serving", 6, marks=pytest.mark.full)],
)
def test_the_examples_pass(tmp_path, example, tests):
    folder = shutil.copytree(ROOT / "examples" / example, tmp_path / example)
    env = {**PACKAGE, "TRITON_INTERPRET": int(not torch.cuda.is_available())}
    done = run(sys.executable, "-m", "pytest", "-q", cwd=folder, env=env)
    assert f"{tests} passed" in done.stdout, done.stdout


def test_assert_correct_takes_right_results():
    torch.manual_seed(0)
    a, b = torch.randn(3, 4), torch.rand(4) + 1
    index = torch.tensor([[0], [3], [1]])
    opsieve.assert_correct("div", a // b, a, b, rounding_mode="floor")
    opsieve.assert_correct("mul", a.T.bfloat16() * 0.3, a.T.bfloat16(), 0.3)
    opsieve.assert_correct("topk", a.topk(2, 0), a, 2, 0)
    opsieve.assert_correct("cat", torch.cat([a, a], 1), [a, a], dim=1)
    opsieve.assert_correct("gather", a.gather(1, index), a, 1, index)
    opsieve.assert_correct("layer_norm", F.layer_norm(a, [4], None, b), a, [4], None, b)
    opsieve.assert_correct("sum", a.sum(dtype=torch.double), a.numpy(), dtype=torch.double)
    opsieve.assert_correct("clamp", a.clamp(max=0.5), a, max=0.5)
    normalized = F.batch_norm(a, b.clone(), b.clone(), training=True)
    opsieve.assert_correct("batch_norm", normalized, a, b, b, training=True)


def test_assert_correct_refuses_what_assert_close_takes():
    a, b = torch.tensor([560.0, 7]).bfloat16(), torch.tensor([3.0, 3]).bfloat16()
    wrong = torch.tensor([187.0, 2]).bfloat16()
    torch.testing.assert_close(wrong, (a.double() // b.double()).bfloat16())
    with pytest.raises(AssertionError, match=r"(?s)result\[0\] = 187.0.*accepted +186.0"):
        opsieve.assert_correct("div", wrong, a, b, rounding_mode="floor")
    with pytest.raises(AssertionError, match=r"float32\[2\]"):
        opsieve.assert_correct("mul", (a * b).float(), a, b)
    with pytest.raises(ValueError, match="did you mean 'div'"):
        opsieve.assert_correct("dvi", wrong, a, b)
    with pytest.raises(opsieve.NotChecked):
        opsieve.assert_correct("to", torch.tensor(0), torch.tensor(1e30), dtype=torch.int64)


def test_a_check_that_ran_out_of_time_after_a_few_cases_warns():
    def slow_neg(x):
        time.sleep(0.2)
        return -x

    with pytest.warns(UserWarning, match=r"checked only \d+ of 2000 cases"):
        opsieve.check(slow_neg, "neg", dtypes="float32", time=1)
