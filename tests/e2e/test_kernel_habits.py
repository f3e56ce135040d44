"""Custom operators, Triton's autotuner, compiling, and pytest."""

import sys

import pytest
import torch
from tool import PACKAGE, TORCH, run

import opsieve

pytestmark = pytest.mark.usefixtures("in_a_folder_with_the_program")
INTERPRETED = {**PACKAGE, "TRITON_INTERPRET": 1}


@torch.library.custom_op("opsieve_tests::softmax", mutates_args=())
def custom_softmax(x: torch.Tensor, dim: int) -> torch.Tensor:
    return x.double().softmax(dim).to(x.dtype)


def save_result(ctx, inputs, output):
    ctx.save_for_backward(output)


def forgets_the_sum(ctx, grad):
    return grad * ctx.saved_tensors[0], None


custom_softmax.register_autograd(forgets_the_sum, setup_context=save_result)


def double(x):
    x.mul_(2)


LIBRARY = torch.library.Library("opsieve_tests", "FRAGMENT")
LIBRARY.define("double_(Tensor(a!) x) -> ()")
LIBRARY.impl("double_", double, "CPU")


@pytest.mark.parametrize("operator", [custom_softmax, torch.ops.opsieve_tests.softmax])
def test_a_custom_operator_is_taken_as_it_is(operator):
    assert opsieve.check(operator, dtypes="float32", cases=200)["unsupported"] == 0
    with pytest.raises(opsieve.Failed, match="a_grad"):
        opsieve.check(operator, dtypes="float32", grad=True)


def test_the_schema_says_which_inputs_are_changed():
    def reference(x):
        x += x

    opsieve.check(torch.ops.opsieve_tests.double_, reference=reference, inputs=["n"], cases=100)


SCRIPT = """
import opsieve, torch

@torch.library.custom_op("script::add_one", mutates_args=["x"])
def add_one(x: torch.Tensor) -> None:
    x[:5] += 1

def reference(x):
    x += 1

opsieve.check(add_one, reference=reference, inputs=["n"])
"""


def test_a_custom_operator_of_a_script_reaches_the_worker(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    assert "float32[6]" in run(sys.executable, "script.py", env=PACKAGE).stderr


TUNED = """
import opsieve, torch, triton, triton.language as tl

@triton.autotune([triton.Config({"BLOCK": n}) for n in (16, 32, 8, 64)], key=["n"])
@triton.jit
def negate(x, y, n, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + places, -1.0 * tl.load(x + places, places < n), places < n)

@opsieve.kernel(dtypes="float32", ranks=[1], contiguous=True, max_elements=100, finite=True)
def neg(x):
    y = torch.ones_like(x)
    negate[(triton.cdiv(len(x), 16),)](x, y, len(x))
    return y
"""


def test_each_configuration_is_run_and_a_finding_names_the_one(opsieve):
    (opsieve.folder / "kernels.py").write_text(TUNED)
    done = opsieve("check", *TORCH, "--impl", "kernels.py", "--cases", 200, env=INTERPRETED)
    [finding] = done.findings
    assert "negate(BLOCK=8, " in finding["text"]
    assert done.case(finding)["options"] == {"autotune": 2}
    assert (
        "result[8] is 1.0"
        in run(sys.executable, done.out / finding["repro"], env=INTERPRETED).stderr
    )


COMPILED = """
import time, torch

def slow_compiler(graph, inputs):
    time.sleep(2)
    print("compiled")
    return graph

@torch.compile(backend=slow_compiler, dynamic=False)
def relu(x):
    return x.relu()
"""


def test_compiling_is_no_hang_and_a_signature_gets_several_sets_of_values(opsieve):
    (opsieve.folder / "kernels.py").write_text(COMPILED)
    limits = ("--dtype", "float32", "--cases", 16, "--timeout", 1, "--max-elements", 50)
    done = opsieve("check", *TORCH, "--impl", "kernels.py", *limits)
    assert (done.status, done.summary["cases"]) == (0, 16)
    assert 1 <= done.stderr.count("compiled") <= 2


TESTS = """
import opsieve, pytest, torch

@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_tanh(dtype):
    declared = {"reference": torch.tanh, "inputs": {"x": "n d"}, "grad": True}
    opsieve.check(torch.tanh, dtypes=dtype, cases=200, **declared)
"""


@pytest.mark.parametrize("workers", [0, 2])
def test_pytest_shows_what_was_covered(tmp_path, workers):
    (tmp_path / "test_tanh.py").write_text(TESTS)
    plugin = ("-p", "opsieve.pytest_plugin", "-n", workers)
    shown = run(sys.executable, "-m", "pytest", *plugin, env=PACKAGE).stdout
    assert "2 passed" in shown and shown.count("tanh: 200 cases judged; 50 gradients") == 2
    assert "float16; strided, transposed" in shown and "gradients of x" in shown
