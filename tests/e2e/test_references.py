"""reference=: derived bounds, the measured tolerance, gradients, and what is stored in 16 bits."""

import math
import sys

import pytest
import torch
from tool import PACKAGE, TORCH, run

import opsieve
from opsieve import Input, OneOf

F = torch.nn.functional
pytestmark = pytest.mark.usefixtures("in_a_folder_with_the_program")


def counts(function, **declared):
    summary = opsieve.check(function, **{"cases": 300, "max_elements": 2000, **declared})
    [n] = summary["operators"].values()
    return n


def failure(function, **declared):
    """Its finding, whose repro must fail too."""
    with pytest.raises(opsieve.Failed) as failed:
        counts(function, **declared)
    repro = str(failed.value).split("  repro     ")[1].splitlines()[0]
    assert "AssertionError" in run(sys.executable, repro, env=PACKAGE).stderr
    return failed.value.summary["findings"][0]


def in_float64(function):
    def wide(*inputs):
        results = function(*(x.double() if x.is_floating_point() else x for x in inputs))
        return results.to(inputs[0].dtype)

    return wide


def softmax(x):
    return x.softmax(-1)


def softmax_by_hand(x):
    weights = (x - x.amax(-1, keepdim=True)).exp()
    return weights / weights.sum(-1, keepdim=True)


def written_in_parts(x, y):
    out = torch.empty_like(x)
    for row in range(len(x)):
        out[row] = x[row] * y[row]
    out[:, ::2] += y[:, ::2].tanh()
    return out.roll(1, 0).tril()


def without_oracles(x, y):
    return F.logsigmoid(x) + F.mish(y) + torch.logaddexp(x, y) + (x / 100).exp2()


REFERENCES = {
    "layer_norm": (lambda x, w, b: F.layer_norm(x, w.shape, w, b), ["n d", "d", "d"]),
    "group_norm": (lambda x, w: torch.group_norm(x, 2, w), ["n 2*c d", "2*c"]),
    "rms_norm": (lambda x, w: F.rms_norm(x, w.shape, w, 1e-6), ["... d", "d"]),
    "geglu": (lambda x, y: F.gelu(x, approximate="tanh") * y, ["n d", "n d"]),
    "cross_entropy": (F.cross_entropy, ["n d", Input("n", indexes="d", ignore=-100)]),
    "embedding": (lambda w, i: w[i] * F.embedding(i, w), ["v d", Input("n", indexes="v")]),
    "attention": (F.scaled_dot_product_attention, ["h n d", "h s d", "h s d"]),
    "linear": (lambda x, w, b: F.linear(x, w, b).relu(), ["... d", "e d", "e"]),
    "softmax_by_hand": (softmax_by_hand, [Input("n d", special=-math.inf)]),
    "written_in_parts": (written_in_parts, ["3 d", "3 d"]),
    "without_oracles": (without_oracles, ["n d", "n d"]),
}


@pytest.mark.parametrize("name", REFERENCES)
def test_a_traced_reference_takes_the_exact_answer_and_refuses_one_that_is_a_little_off(name):
    reference, inputs = REFERENCES[name]
    declared = {"reference": reference, "inputs": inputs, "empty": False, "grad": True}
    exact = in_float64(reference)
    n = counts(exact, **declared)
    assert n["gradients"] > 50 and not n["empirical"]
    assert n["vacuous_elements"] < n["elements"] / 5

    def wrong_gradient(x, *others):
        return exact(x.detach() + (x - x.detach()).nan_to_num() * 1.001, *others)

    with pytest.raises(opsieve.Failed, match="a_grad"):
        counts(wrong_gradient, dtypes="float32", **declared)


@pytest.mark.parametrize("slack", [None, 4])
def test_a_softmax_that_zeroes_small_results_is_found(slack):
    def zeroing(x):
        return F.threshold(softmax(x), 1e-7, 0)

    found = failure(zeroing, reference=softmax, inputs=["n d"], dtypes="float32", slack=slack)
    assert found["accepted"].endswith("(empirical)") == (slack is not None)


def test_a_reference_in_float64_does_not_ask_that_of_the_kernel():
    assert not counts(softmax, reference=in_float64(softmax), inputs=["n d"])["empirical"]


def deep(x, w):
    for _ in range(6):
        x = x @ w
    return x


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        (lambda x, w: torch.lgamma(x.abs() + 3) @ w, "there is no oracle for aten::lgamma"),
        (lambda x, w: torch.from_numpy(x.numpy() * 3) @ w, "outside PyTorch, through numpy"),
        (lambda x, w: x @ w * (1 + (x / 2).sum().item() ** 2), "through aten::_local_scalar_dense"),
        (lambda x, w: (x @ w).sort().values, "ties may change the indices that sort returns"),
        (deep, "the bound is vacuous after mm"),
    ],
)
def test_what_has_no_derived_bound_gets_the_measured_one_and_says_why(reference, cause):
    inputs = [Input("2 96", low=-1, high=1), Input("96 96", low=-1, high=1)]
    declared = {"reference": reference, "inputs": inputs, "dtypes": "float32"}
    n = counts(in_float64(reference), cases=40, max_elements=None, **declared)
    assert any(cause in why for why in n["empirical_by_reason"]), n


def flash(q, k, v):
    scores = q.float() @ k.float().T
    weights = (scores - scores.amax(-1, keepdim=True)).exp()
    return (weights.to(v.dtype).float() @ v.float() / weights.sum(-1, keepdim=True)).to(v.dtype)


def attention(q, k, v):
    return ((q.float() @ k.float().T).softmax(-1) @ v.float()).to(v.dtype)


def test_attention_may_store_its_probabilities_but_not_its_scores():
    declared = {"reference": attention, "inputs": ["n d", "s d", "s d"], "empty": False}
    counts(flash, dtypes="float16", **declared)

    def stored_scores(q, k, v):
        return ((q.float() @ k.float().T).half().float().softmax(-1) @ v.float()).half()

    assert "stores_16bit" in failure(stored_scores, dtypes="float16", **declared)["text"]


def test_a_failure_names_the_setting_that_explains_it_and_that_setting_passes():
    def swiglu(gate, up):
        return (F.silu(gate.float()) * up.float()).to(up.dtype)

    def stores_the_gate(gate, up):
        return F.silu(gate) * up

    declared = {"reference": swiglu, "inputs": ["n", "n"]}
    assert "stores_16bit=[" in failure(stores_the_gate, **declared)["text"]
    counts(stores_the_gate, stores_16bit=["silu"], **declared)
    off = failure(lambda *x: swiglu(*x) * 1.05, stores_16bit=True, dtypes="float16", **declared)
    assert "stores_16bit" not in off["text"]
    with pytest.raises(ValueError, match="did you mean 'silu'"):
        counts(swiglu, stores_16bit="sillu", **declared)


class Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, mistake=""):
        ctx.mistake, y = mistake, softmax(x.float()).to(x.dtype)
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, grad):
        y = ctx.saved_tensors[0].float()
        if ctx.mistake == "strides" and grad.untyped_storage().size() >= 8 * grad.numel():
            grad = grad.as_strided(y.shape, y.stride())
        result = (y * (grad - (grad * y).sum(-1, keepdim=True))).to(grad.dtype)
        return grad.contiguous().copy_(result) if ctx.mistake == "in place" else result, None


AS_OPERATOR = {
    "op": "softmax",
    "args": {"dim": -1},
    "ranks": [2],
    "dtypes": "float32",
    "finite": True,
}
AS_REFERENCE = {"reference": lambda x: softmax(x.float()).to(x.dtype), "inputs": ["n d"]}


@pytest.mark.parametrize("declared", [AS_OPERATOR, AS_REFERENCE], ids=["op", "reference"])
def test_gradients_are_judged_on_request_with_incoming_ones_of_every_layout(declared):
    def with_mistake(mistake):
        return lambda x: Softmax.apply(x, mistake)

    declared = {**declared, "contiguous": True, "empty": False}
    assert counts(with_mistake("strides"), **declared)["gradients"] == 0
    assert counts(Softmax, grad=True, **declared)["gradients"] > 50
    assert "strides [" in failure(with_mistake("strides"), grad=True, **declared)["text"]
    assert "grad changed" in failure(with_mistake("in place"), grad=True, **declared)["got"]
    counts(with_mistake("in place"), grad=True, overwrites="grad", **declared)


def test_only_the_gradients_that_are_named_are_asked_for():
    def scaled(x, scale):
        return (x * scale.detach()).flatten(0, -2), x.sum(-1)

    def reference(x, scale):
        return (x * scale).flatten(0, -2), x.sum(-1)

    declared = {"reference": reference, "inputs": {"x": "... n d", "scale": "d"}}
    assert counts(scaled, grad="x", **declared)["unsupported"] == 0
    assert "b_grad" in failure(scaled, grad=True, **declared)["got"]


def test_a_result_whose_shape_has_no_formula_must_be_declared():
    def head(x):
        return x[: 3 * len(x) // 2 - len(x) + 1] * 2

    declared = {"reference": head, "inputs": ["n"], "grad": True, "empty": False}
    with pytest.raises(ValueError, match="cannot tell the shape of result 0"):
        counts(head, **declared)
    assert counts(head, results="n//2+1", **declared)["gradients"] > 50


IMPL = """
import opsieve, torch

@opsieve.kernel(reference=torch.nn.functional.linear, inputs=["n d", "e d"], grad=True)
def linear(x, w):
    return x @ (w + (w - w.detach()) * (len(x) > 2)).T
"""


@pytest.mark.parametrize("command", ["check", "fuzz"])
def test_an_impl_file_has_gradients_and_its_reference_still_calls_the_built_in(opsieve, command):
    (opsieve.folder / "kernels.py").write_text(IMPL)
    options = (*TORCH, "--impl", "kernels.py")
    done = opsieve(command, *options, "--dtype", "float32", "--cases", 2000, "--stop-early")
    [finding] = done.findings
    assert done.case(finding)["inputs"][0]["shape"] == [3, 1]
    assert not done.summary["operators"]["linear"]["empirical"]
    assert opsieve("replay", *options, done.out / finding["case"]).status == 1


def test_arguments_vary_and_a_trigger_names_the_one_that_matters():
    def reference(x, eps, negate):
        return -(x + eps) if negate else x + eps

    args = {"eps": OneOf(1e-5, 1e-6), "negate": OneOf(False, True)}
    found = failure(lambda x, eps, negate: x + eps, reference=reference, inputs=["n"], args=args)
    assert "negate: true" in found["trigger"] and "1e-0" not in found["trigger"]
