"""--impl: a file of Python functions in place of PyTorch's."""

import sys

import pytest
from tool import PACKAGE, REGRESSIONS, TORCH, input_elements, run, tensor, write_case


def write(tmp_path, source):
    file = tmp_path / "my kernels" / "kernels.py"
    file.parent.mkdir(exist_ok=True)
    file.write_text("import opsieve\nimport torch\nfrom math import sqrt\n" + source)
    return file


SIGNATURES = """
F = torch.nn.functional
def helper(): pass
def add(x, y): return torch.add(x, y)
def topk(x, k, dim=0, block=128): return x.topk(k, dim)
def cat(tensors, dim): return torch.cat(tensors, dim)
def gather(x, dim, places): return x.gather(dim, places)
def exp(x, *, out=None): return torch.exp(x, out=out)
def neg(x, out): torch.neg(x, out=out)
def relu_(x): x.clamp_(min=0)
def layer_norm(x, gain, eps):
    return F.layer_norm(x.double(), x.shape[-1:], gain.double(), eps=eps).to(x.dtype)
def sqrt_(x): raise NotImplementedError("later")
maximum = torch.maximum
"""


def test_each_function_is_called_as_its_parameters_allow(opsieve, tmp_path):
    narrow = ("--dtype", "float32", "--max-elements", 50, "--cases", 2000)
    done = opsieve("check", *TORCH, "--impl", write(tmp_path, SIGNATURES), *narrow)
    counts = done.summary["operators"]
    assert (done.status, counts.pop("sqrt")["unsupported_by_reason"]) == (0, {"later": 200})
    assert len(counts) == 9
    assert all((n["judged"], n["invalid"]) == (200, 0) for n in counts.values())


LIMITED = """
@opsieve.kernel(op="topk", dtypes=[torch.half], ranks=[2, 3], contiguous=True, empty=False,
                args={"k": 3, "dim": -1}, max_elements=300)
def top3(x):
    if not (x.dtype == torch.half and x.dim() in (2, 3) and x.is_contiguous()):
        raise SystemExit
    if not 0 < x.numel() <= 300 or x.shape[-1] < 3:
        raise SystemExit
    return x[..., :8].topk(3)
"""


@pytest.mark.parametrize("command", ["check", "fuzz"])
def test_generators_and_shrinker_stay_within_the_limits(opsieve, tmp_path, command):
    impl = write(tmp_path, LIMITED)
    done = opsieve(command, *TORCH, "--impl", impl, "--cases", 500)
    assert (done.summary["cases"], done.summary["unsupported"]) == (500, 0)
    assert {f["kind"] for f in done.findings} <= {"value", "special"}
    finding = done.findings[0]
    assert done.case(finding)["inputs"][0]["shape"] == [1, 9]
    assert "top3(a)" in done.stdout

    repro = (sys.executable, done.out / finding["repro"])
    assert "AssertionError: values are" in run(*repro, env=PACKAGE).stderr
    write(tmp_path, LIMITED.replace("[..., :8]", ""))
    assert run(*repro, env=PACKAGE).returncode == 0


def test_a_file_outside_the_limits_is_counted_and_not_run(opsieve, tmp_path):
    files = (REGRESSIONS / "ok-topk-ties.json", REGRESSIONS / "ok-mul-empty.json")
    done = opsieve("replay", *TORCH, "--impl", write(tmp_path, LIMITED), *files)
    assert (done.status, done.summary["unsupported"]) == (3, 2)
    assert "top3 does not take float32" in done.stdout


OWN = """
def rope(x, cos, sin):
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)

angle = opsieve.Input("seq half", low=-1, high=1)

@opsieve.kernel(reference=rope, inputs={"x": "... seq 2*half", "cos": angle, "sin": angle})
def fast_rope(x, cos, sin):
    assert cos.abs().le(1).all()
    return rope(x, cos, sin.reshape(-1)[:1].expand(sin.shape) if sin.numel() else sin)
"""


def test_an_operator_of_ones_own_is_shrunk_and_replayed(opsieve, tmp_path):
    impl = ("--impl", write(tmp_path, OWN))
    done = opsieve("check", *TORCH, *impl, "--cases", 100, "--stop-early")
    finding = done.findings[0]
    assert (finding["kind"], input_elements(done.case(finding))) == ("value", 4 + 2 + 2)
    assert not done.summary["operators"]["fast_rope"]["empirical"]
    assert opsieve("replay", *TORCH, *impl, done.out / finding["case"]).status == 1
    assert "right is" in run(sys.executable, done.out / finding["repro"], env=PACKAGE).stderr


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def multiply_fast(a, b): pass", "no function is named after an operator"),
        ("1 / 0", "ZeroDivisionError: division by zero (kernels.py, line 4)"),
        ("def softmax(x): pass", 'fix it with args={"dim": ...}'),
        ("def softmax(x, dim, axis): pass", "nothing to pass for 'axis'"),
        ("relu = opsieve.kernel(lambda x: x, rank=2)", "did you mean 'ranks'"),
        ("topk = opsieve.kernel(abs, args={'k': 9}, max_elements=8, empty=False)", "no valid call"),
        ("f = opsieve.kernel(abs, reference=torch.mm, inputs=['n', 'n'])", "the reference raised"),
        ("f = g = opsieve.kernel(lambda x: x, op='relu')", "f and g take the same calls"),
    ],
)
def test_a_mistake_in_the_file_is_named(opsieve, tmp_path, source, cause):
    done = opsieve("check", *TORCH, "--impl", write(tmp_path, source), "--cases", 10)
    assert (done.status, cause in done.stderr) == (2, True), done.stderr


def test_impl_needs_a_file_and_a_torch_device(opsieve, tmp_path):
    assert "no such file" in opsieve("check", "--impl", "absent.py").stderr
    done = opsieve("check", "--device", "sim", "--impl", write(tmp_path, ""))
    assert (done.status, "needs a torch: device" in done.stderr) == (2, True)


def test_a_result_of_the_wrong_shape_fails_a_gradient_case(opsieve, tmp_path):
    """Autograd would sum the incoming gradient to that shape, which gives the right gradient."""
    file = write(
        tmp_path, "@opsieve.kernel(op='neg', grad=True)\ndef neg(x): return -x.squeeze()\n"
    )
    x, grad = tensor("float32", [1, 2], fill=1, requires_grad=True), tensor("float32", [1, 2])
    case = write_case(tmp_path / "case.json", "neg", x, grad_outputs=[grad])
    done = opsieve("replay", *TORCH, "--impl", file, case)
    [finding] = done.findings
    assert "a result has the shape [2], and its incoming gradient [1, 2]" in finding["got"]
    assert (
        "has the shape [2]" in run(sys.executable, done.out / finding["repro"], env=PACKAGE).stderr
    )


ROW_BY_ROW = """
@opsieve.kernel(op="scaled_dot_product_attention", args={"is_causal": True}, grad=True)
def attend(q, k, v):
    rows = [(k[: i + 1] @ row).softmax(0) @ v[: i + 1] for i, row in enumerate(q)]
    y = torch.stack(rows)
    if y.requires_grad: y.register_hook(hook)
    return y
"""


@pytest.mark.parametrize(
    ("hook", "status"), [("lambda grad: grad", 0), ("lambda grad: grad.nan_to_num(posinf=0)", 1)]
)
def test_attention_may_skip_masked_keys_but_not_an_infinite_gradient(
    opsieve, tmp_path, hook, status
):
    file = write(tmp_path, f"{ROW_BY_ROW}hook = {hook}\n")
    x = tensor("float32", [2, 1], values=[1, 2], requires_grad=True)
    keys = {
        "args": {"is_causal": True},
        "grad_outputs": [tensor("float32", [2, 1], values=["inf", 1])],
    }
    case = write_case(tmp_path / "case.json", "scaled_dot_product_attention", x, x, x, **keys)
    done = opsieve("replay", *TORCH, "--impl", file, case)
    assert (done.status, done.summary["cases"]) == (status, 1)
