"""The true value always passes: of every operator and gradient, and at the ends of the range."""

import itertools
import os
import random
import sys
from pathlib import Path

import pytest
from confirm import WRONG_NUMBERS
from tool import TORCH, tensor, write_case

HERE = Path(__file__).parent
EXACT_KERNELS = (*TORCH, "--impl", HERE / "exact_kernels.py")
# The greatest power of 2 that each dtype holds.
REACH = {"float16": 15, "bfloat16": 127, "float32": 127, "float64": 1023}
UNARY = "reciprocal sqrt rsqrt exp log sin cos sinh tanh erf sigmoid silu gelu"
BINARY = "mul add sub div floor_divide remainder fmod maximum"
ALONG = "sum mean cumsum std var std_mean var_mean softmax log_softmax logsumexp"
ROWS, ROW = [2, 3], [3]
NUMBER, WIDER, POSITIVE, INDEX = "number", "0-dim float64", "variances", "indices"
# An operator, the shapes of its inputs, and its arguments.
CALLS = [
    *((op, [ROWS], {}) for op in UNARY.split()),
    ("gelu", [ROWS], {"approximate": "tanh"}),
    *((op, [ROWS, ROW], {}) for op in [*BINARY.split(), "pow"]),
    *((op, [ROWS, NUMBER], {}) for op in ("mul", "add", "div", "remainder")),
    *((op, [ROWS, WIDER], {}) for op in ("mul", "div")),
    ("div", [ROWS, ROW], {"rounding_mode": "trunc"}),
    ("add", [ROWS, ROW], {"alpha": NUMBER}),
    *((op, [ROWS], {"dim": 1}) for op in ALONG.split()),
    ("glu", [ROWS], {"dim": 0}),
    ("mm", [ROWS, [3, 2]], {}),
    ("bmm", [[2, 1, 2], [2, 2, 2]], {}),
    ("addmm", [[2], ROWS, [3, 2]], {"alpha": NUMBER, "beta": NUMBER}),
    ("conv1d", [[2, 3], [2, 1, 2], [2]], {"groups": 2}),
    ("conv2d", [[1, 2, 3], [2, 1, 2, 2], [2]], {}),
    ("conv3d", [[1, 2, 1, 2], [1, 1, 2, 1, 2], [1]], {}),
    ("conv_transpose1d", [[2, 2], [2, 1, 3], [1]], {"stride": 2, "padding": 1}),
    ("conv_transpose2d", [[2, 1, 2], [2, 1, 1, 2], [2]], {"groups": 2}),
    ("conv_transpose3d", [[1, 2, 1, 1], [1, 1, 2, 1, 1], [1]], {}),
    ("avg_pool2d", [[1, 2, 3]], {"kernel_size": 2, "stride": 1}),
    ("layer_norm", [ROWS, ROW, ROW], {"normalized_shape": ROW}),
    ("rms_norm", [ROWS, ROW], {"normalized_shape": ROW, "eps": 1e-5}),
    *(("batch_norm", [[2, 3], ROW, POSITIVE, ROW, ROW], {"training": x}) for x in (False, True)),
    ("nll_loss", [[3, 3], INDEX, POSITIVE], {}),
    ("scatter_add", [ROW, INDEX, ROW], {"dim": 0}),
    ("scaled_dot_product_attention", [[2, 2], [1, 2], [1, 2]], {}),
    ("scaled_dot_product_attention", [[3, 2], [3, 2], [3, 2]], {"is_causal": True}),
    ("scaled_dot_product_attention", [[2, 2], [3, 2], [3, 2], ROWS], {"scale": 2}),
]


def draw_call(draw, dtype, shapes, args):
    def number(reach):
        """Near the greatest value, near its root, ordinary, or near the least normal one."""
        power = draw.choice([reach, reach, reach // 2 + 2, 2, 2, 6 - reach]) - draw.randrange(5)
        return draw.choice([-1, 1, 1, 0]) * draw.choice([1, 1.25, 1.75]) * 2.0**power

    def operand(shape):
        if shape == NUMBER:
            return number(REACH[dtype])
        if shape == WIDER:
            return tensor("float64", [], fill=number(150))
        if shape == INDEX:
            return tensor("int64", ROW, values=draw.choices(range(3), k=3))
        if shape == POSITIVE:
            return tensor(dtype, ROW, values=[abs(number(REACH[dtype])) for _ in range(3)])
        places = itertools.product(*map(range, shape))
        return tensor(dtype, shape, values=[number(REACH[dtype]) for _ in places])

    return map(operand, shapes), {k: operand(v) if v == NUMBER else v for k, v in args.items()}


def quick_and_full(name, quick, full):
    return pytest.mark.parametrize(name, [quick, pytest.param(full, marks=pytest.mark.full)])


@quick_and_full("each", 8, 50)
def test_the_true_value_passes_at_the_ends_of_the_range(opsieve, tmp_path, each):
    """There a product, a square or a sum on the way overflows."""
    draw = random.Random(1)
    calls = list(itertools.product(CALLS, REACH, range(each)))
    for n, ((op, shapes, args), dtype, _) in enumerate(calls):
        inputs, args = draw_call(draw, dtype, shapes, args)
        write_case(tmp_path / "cases" / f"{n}.json", op, *inputs, args=args)
    done = opsieve("replay", *EXACT_KERNELS, "--shrink-time", 0.1, "cases")
    assert (done.status, done.summary["cases"]) == (0, len(calls)), done.stdout


def search(opsieve, device, only, cases, env=None):
    narrow = ("--dtype", "bfloat16,float32,float64", "--max-elements", 12, "--shrink-time", 0.01)
    done = opsieve("check", *device, "--only", only, "--cases", cases, *narrow, env=env)
    assert done.status in (0, 1), done.stdout + done.stderr
    assert done.summary["unsupported"] < cases / 5
    return done


def without_a_verdict(done):
    return {op for op, counts in done.summary["operators"].items() if counts["judged"] == 0}


@quick_and_full("cases", 2000, 50_000)
def test_the_true_value_of_each_operator_passes(opsieve, cases):
    done = search(opsieve, EXACT_KERNELS, "calls", cases)
    # The kernels have only the common rules of promotion.
    assert not [f["text"] for f in done.findings if f["kind"] != "meta"]
    assert without_a_verdict(done) <= {"ifmr", "dropout", "native_dropout"}


@quick_and_full("cases", 1200, 30_000)
def test_each_true_gradient_passes(opsieve, tmp_path, cases):
    (tmp_path / "sitecustomize.py").write_text(
        'import sys\nif "cpu:0" in sys.orig_argv: import exact_autograd\n'
    )
    device = ("--device", "torch:cpu:0", "--python", sys.executable)
    env = {"PYTHONPATH": f"{tmp_path}{os.pathsep}{HERE}"}
    done = search(opsieve, device, "gradients", cases, env)
    # The forward calls are PyTorch's, and some of those raise.
    assert not [f["text"] for f in done.findings if f["kind"] in WRONG_NUMBERS]
    assert without_a_verdict(done) == {"dropout", "native_dropout"}


def test_a_search_finds_a_bound_that_is_wrapped(opsieve, tmp_path):
    (tmp_path / "wraps.py").write_text(
        "import torch\n"
        "def clamp(x, min=None, max=None):\n"
        "    limits = [torch.tensor(n).to(x.dtype) if type(n) is int else n for n in (min, max)]\n"
        "    return torch.clamp(x, *limits)\n"
    )
    narrow = ("--dtype", "int8", "--max-elements", 20, "--shrink-time", 0.2)
    done = opsieve("check", *TORCH, "--impl", "wraps.py", *narrow, "--cases", 400)
    assert [f for f in done.findings if "beyond the dtype" in f["trigger"]]
