"""Twenty planted faults across forty operators, to measure how failures are grouped into causes.

    opsieve check --device torch:cpu --impl bench/cause_faults.py

Each fault is one mistake in a shared helper, and each operator has exactly one. Otherwise a kernel
computes in float64 and rounds once. With FAULTS_OFF set in the environment, every fault is off.

The faults are held out: a model wrote them without reading the code that diagnoses failures.
"""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import opsieve

FAULTS: dict[str, tuple[str, tuple[str, ...]]] = {
    "half-scalar": (
        "A scalar argument is passed to the kernel as a float16, whatever the data's dtype.",
        ("add", "leaky_relu"),
    ),
    "tf32-operands": (
        "Both float32 operands of a matrix product are rounded to TF32.",
        ("mm", "bmm", "linear"),
    ),
    "narrow-accumulator": (
        "The running sum of 16-bit data is kept in that 16-bit dtype.",
        ("sum", "cumsum"),
    ),
    "truncating-store": (
        "A float32 becomes a bfloat16 by dropping its low 16 bits, without rounding.",
        ("mul", "to"),
    ),
    "flushed-inputs": (
        "Inputs that are subnormal in float32 are read as zero.",
        ("sqrt", "log"),
    ),
    "correction-ignored": (
        "The correction argument is ignored, so the divisor is always n - 1.",
        ("var", "std"),
    ),
    "padding-counted": (
        "count_include_pad is ignored, so padding always counts towards a window's size.",
        ("avg_pool1d", "avg_pool2d"),
    ),
    "strides-ignored": (
        "The first input's strides are ignored, and it is read as if it were contiguous.",
        ("abs", "maximum", "flip", "repeat"),
    ),
    "offset-ignored": (
        "The table's storage offset is ignored, and it is read from the start of its storage.",
        ("gather", "index_select"),
    ),
    "tail-dropped": (
        "A reduction over vectors of four leaves out the elements after the last whole vector.",
        ("amax", "amin"),
    ),
    "cubic-term-dropped": (
        "The tanh approximation of GELU lacks its cubic term.",
        ("gelu",),
    ),
    "zeros-unwritten": (
        "Only the kept triangle is written, and the rest of the output keeps what it held.",
        ("tril", "triu"),
    ),
    "unshifted-exp": (
        "The maximum is not subtracted before exp, which then leaves the range of float32.",
        ("softmax", "logsumexp"),
    ),
    "square-overflows": (
        "float16 data is squared before it is widened, so the squares leave the range of float16.",
        ("vector_norm", "rms_norm"),
    ),
    "reciprocal-division": (
        "A quotient is the dividend times the float32 reciprocal of the divisor.",
        ("div", "floor_divide"),
    ),
    "ties-away": (
        "Halves are rounded away from zero, as by C's roundf, and not to even.",
        ("round",),
    ),
    "nan-dropped": (
        "C's fmin and fmax are used, which return the other operand in place of a NaN.",
        ("minimum", "clamp"),
    ),
    "last-tie-wins": (
        "Among equal extremes the last index is returned, and not the first.",
        ("argmax", "argmin"),
    ),
    "edge-repeated": (
        "Reflection repeats the edge element, as NumPy's symmetric mode does.",
        ("pad",),
    ),
    "lost-updates": (
        "The addition is not atomic, so of the updates to one element only the last survives.",
        ("index_add", "scatter_add"),
    ),
}

ACTIVE = frozenset() if "FAULTS_OFF" in os.environ else frozenset(FAULTS)

FLOATS = ["float16", "bfloat16", "float32"]
FLOATS_AND_INTEGERS = [*FLOATS, "int32", "int64"]
RANKS = [1, 2, 3, 4]

Kernel = Callable[..., Tensor]


def on(fault: str) -> bool:
    if fault not in FAULTS:
        raise KeyError(fault)
    return fault in ACTIVE


def checked(op: str, **takes: Any) -> Callable[[Kernel], Kernel]:
    """Marks a kernel that takes small tensors of one dtype, unless `takes` says otherwise."""
    usual = {"dtypes": FLOATS, "max_elements": 4096, "mixed_dtypes": False, "empty": False}
    mark: Callable[[Kernel], Kernel] = opsieve.kernel(op=op, **{**usual, **takes})
    return mark


def rounded(exact: Tensor, dtype: torch.dtype) -> Tensor:
    """Rounds float64 once. PyTorch goes to 16 bits through float32, so that step rounds to odd."""
    if dtype not in (torch.float16, torch.bfloat16):
        return exact.to(dtype)
    single = exact.float()
    bits = single.view(torch.int32) - (single.double().abs() > exact.abs()).int()
    odd = (bits | (single.double() != exact).int()).view(torch.float32)
    return torch.where(single.isfinite(), odd, single).to(dtype)


def as_rows(x: Tensor, dim: int | Sequence[int] | None, keepdim: bool) -> tuple[Tensor, list[int]]:
    """Gives a matrix with one row for each result of a reduction, and the shape of the results."""
    listed = [dim] if isinstance(dim, int) else dim or range(x.dim())
    reduced = sorted(d % x.dim() for d in listed)
    kept = [d for d in range(x.dim()) if d not in reduced]
    shape = [n if d in kept else 1 for d, n in enumerate(x.shape) if keepdim or d in kept]
    return x.permute(kept + reduced).reshape(math.prod(shape), -1), shape


# half-scalar


def scalar_argument(value: float) -> float:
    if on("half-scalar"):
        return rounded(torch.tensor(value, dtype=torch.float64), torch.float16).item()
    return value


@checked("add", numbers=False)
def add_kernel(x: Tensor, y: Tensor, alpha: float = 1) -> Tensor:
    return rounded(x.double() + scalar_argument(alpha) * y.double(), x.dtype)


@checked("leaky_relu")
def leaky_relu_kernel(x: Tensor, negative_slope: float = 0.01) -> Tensor:
    return rounded(F.leaky_relu(x.double(), scalar_argument(negative_slope)), x.dtype)


# tf32-operands


def matrix_product(a: Tensor, b: Tensor) -> Tensor:
    def operand(x: Tensor) -> Tensor:
        if on("tf32-operands") and x.dtype == torch.float32:
            short = ((x.view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)
            x = torch.where(x.isfinite(), short, x)
        return x.double()

    return operand(a) @ operand(b)


@checked("mm")
def mm_kernel(a: Tensor, b: Tensor) -> Tensor:
    return rounded(matrix_product(a, b), a.dtype)


@checked("bmm")
def bmm_kernel(a: Tensor, b: Tensor) -> Tensor:
    return rounded(matrix_product(a, b), a.dtype)


@checked("linear")
def linear_kernel(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product = matrix_product(x, weight.t())
    return rounded(product if bias is None else product + bias.double(), x.dtype)


# narrow-accumulator


def running_sums(x: Tensor, dim: int) -> Tensor:
    if on("narrow-accumulator") and x.element_size() == 2:
        first, *rest = x.unbind(dim)
        sums = [first]
        for term in rest:
            sums.append(sums[-1] + term)
        return torch.stack(sums, dim)
    return rounded(x.double().cumsum(dim), x.dtype)


@checked("sum", ranks=RANKS)
def sum_kernel(x: Tensor, dim: Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
    rows, shape = as_rows(x, dim, keepdim)
    return running_sums(rows, 1)[:, -1].reshape(shape).clone()


@checked("cumsum", ranks=RANKS)
def cumsum_kernel(x: Tensor, dim: int) -> Tensor:
    return running_sums(x, dim)


# truncating-store


def stored(exact: Tensor, dtype: torch.dtype) -> Tensor:
    if on("truncating-store") and dtype == torch.bfloat16:
        return (exact.float().view(torch.int32) >> 16).short().view(torch.bfloat16)
    return rounded(exact, dtype)


@checked("mul", numbers=False)
def mul_kernel(x: Tensor, y: Tensor) -> Tensor:
    return stored(x.double() * y.double(), x.dtype)


@checked("to", mixed_dtypes=True)
def to_kernel(x: Tensor, dtype: torch.dtype) -> Tensor:
    if dtype not in (torch.float16, torch.bfloat16, torch.float32, torch.float64):
        raise NotImplementedError
    return stored(x.double(), dtype)


# flushed-inputs


def special_function(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    wide = x.double()
    if on("flushed-inputs"):
        wide = torch.where(wide.abs() < torch.finfo(torch.float32).tiny, wide * 0, wide)
    return rounded(function(wide), x.dtype)


@checked("sqrt")
def sqrt_kernel(x: Tensor) -> Tensor:
    return special_function(torch.sqrt, x)


@checked("log")
def log_kernel(x: Tensor) -> Tensor:
    return special_function(torch.log, x)


# correction-ignored


def variance(
    x: Tensor, dim: Sequence[int] | None, keepdim: bool, correction: float | None
) -> Tensor:
    if correction is None or on("correction-ignored"):
        correction = 1
    rows, shape = as_rows(x.double(), dim, keepdim)
    squares = (rows - rows.mean(1, keepdim=True)).square().sum(1)
    return (squares / max(rows.shape[1] - correction, 0)).reshape(shape)


@checked("var", ranks=RANKS)
def var_kernel(
    x: Tensor, dim: Sequence[int] | None = None, keepdim: bool = False, correction: float | None = 1
) -> Tensor:
    return rounded(variance(x, dim, keepdim, correction), x.dtype)


@checked("std", ranks=RANKS)
def std_kernel(
    x: Tensor, dim: Sequence[int] | None = None, keepdim: bool = False, correction: float | None = 1
) -> Tensor:
    return rounded(variance(x, dim, keepdim, correction).sqrt(), x.dtype)


# padding-counted


def window_means(
    pool: Callable[..., Tensor], x: Tensor, count_include_pad: bool, *window: object
) -> Tensor:
    counted = count_include_pad or on("padding-counted")
    return rounded(pool(x.double(), *window, count_include_pad=counted), x.dtype)


@checked("avg_pool1d")
def avg_pool1d_kernel(
    x: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    count_include_pad: bool = True,
) -> Tensor:
    return window_means(F.avg_pool1d, x, count_include_pad, kernel_size, stride, padding)


@checked("avg_pool2d")
def avg_pool2d_kernel(
    x: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    count_include_pad: bool = True,
) -> Tensor:
    return window_means(F.avg_pool2d, x, count_include_pad, kernel_size, stride, padding)


# strides-ignored


def dense_input(x: Tensor) -> Tensor:
    if not on("strides-ignored"):
        return x
    start = int(x.storage_offset())
    left = x.untyped_storage().nbytes() // x.element_size() - start
    memory = x.as_strided([min(left, x.numel())], [1], start)
    # A read past the end of the storage gives zeros, so that runs repeat and nothing crashes.
    return torch.cat([memory, x.new_zeros(x.numel() - memory.numel())]).reshape(x.shape)


@checked("abs", dtypes=FLOATS_AND_INTEGERS)
def abs_kernel(x: Tensor) -> Tensor:
    return dense_input(x).abs()


@checked("maximum", dtypes=FLOATS_AND_INTEGERS, numbers=False)
def maximum_kernel(x: Tensor, y: Tensor) -> Tensor:
    return torch.maximum(dense_input(x), y)


@checked("flip", dtypes=FLOATS_AND_INTEGERS)
def flip_kernel(x: Tensor, dims: Sequence[int]) -> Tensor:
    return dense_input(x).flip(list(dims))


@checked("repeat", dtypes=FLOATS_AND_INTEGERS)
def repeat_kernel(x: Tensor, repeats: Sequence[int]) -> Tensor:
    return dense_input(x).repeat(list(repeats))


# offset-ignored


def lookup_table(x: Tensor) -> Tensor:
    return x.as_strided(x.shape, x.stride(), 0) if on("offset-ignored") else x


@checked("gather", dtypes=FLOATS_AND_INTEGERS, ranks=RANKS)
def gather_kernel(x: Tensor, index: Tensor, dim: int) -> Tensor:
    return lookup_table(x).gather(dim, index)


@checked("index_select", dtypes=FLOATS_AND_INTEGERS, ranks=RANKS)
def index_select_kernel(x: Tensor, index: Tensor, dim: int) -> Tensor:
    return lookup_table(x).index_select(dim, index)


# tail-dropped


def vector_reduction(
    reduce: Callable[[Tensor, int], Tensor], x: Tensor, dim: Sequence[int] | None, keepdim: bool
) -> Tensor:
    rows, shape = as_rows(x, dim, keepdim)
    length = rows.shape[1]
    # Rows shorter than a vector take a scalar loop, which is right.
    if on("tail-dropped") and length >= 4:
        rows = rows[:, : length // 4 * 4]
    return reduce(rows, 1).reshape(shape)


@checked("amax", dtypes=FLOATS_AND_INTEGERS, ranks=RANKS)
def amax_kernel(x: Tensor, dim: Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
    return vector_reduction(torch.amax, x, dim, keepdim)


@checked("amin", dtypes=FLOATS_AND_INTEGERS, ranks=RANKS)
def amin_kernel(x: Tensor, dim: Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
    return vector_reduction(torch.amin, x, dim, keepdim)


# cubic-term-dropped


def normal_cdf(x: Tensor, approximate: str) -> Tensor:
    if approximate == "none":
        return torch.erfc(-x / math.sqrt(2)) / 2
    inner = x if on("cubic-term-dropped") else x + 0.044715 * x**3
    # (1 + tanh(u)) / 2, without the cancellation.
    return torch.sigmoid(2 * math.sqrt(2 / math.pi) * inner)


@checked("gelu", finite=True)
def gelu_kernel(x: Tensor, approximate: str = "none") -> Tensor:
    return rounded(x.double() * normal_cdf(x.double(), approximate), x.dtype)


# zeros-unwritten


def write_triangle(x: Tensor, keep: Tensor, out: Tensor | None) -> Tensor:
    if out is None:
        # Fixed bytes stand for what a fresh allocation holds, so that runs repeat.
        stale = torch.full([x.numel() * x.element_size()], 0x5A, dtype=torch.uint8)
        out = stale.view(x.dtype).reshape(x.shape)
    return out.copy_(torch.where(keep, x, out if on("zeros-unwritten") else torch.zeros_like(x)))


@checked("tril", dtypes=FLOATS_AND_INTEGERS)
def tril_kernel(x: Tensor, diagonal: int = 0, out: Tensor | None = None) -> Tensor:
    return write_triangle(x, torch.ones(x.shape[-2:], dtype=torch.bool).tril(diagonal), out)


@checked("triu", dtypes=FLOATS_AND_INTEGERS)
def triu_kernel(x: Tensor, diagonal: int = 0, out: Tensor | None = None) -> Tensor:
    return write_triangle(x, torch.ones(x.shape[-2:], dtype=torch.bool).triu(diagonal), out)


# unshifted-exp


def exponentials(x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """Gives exp(x - shift) and the shift."""
    peak = x.double().amax(dim, keepdim=True)
    if on("unshifted-exp"):
        return x.double().exp().float().double(), torch.zeros_like(peak)
    return (x.double() - peak).exp(), peak


@checked("softmax", ranks=RANKS, finite=True)
def softmax_kernel(x: Tensor, dim: int) -> Tensor:
    terms, _ = exponentials(x, dim)
    return rounded(terms / terms.sum(dim, keepdim=True), x.dtype)


@checked("logsumexp", ranks=RANKS, finite=True)
def logsumexp_kernel(x: Tensor, dim: Sequence[int], keepdim: bool = False) -> Tensor:
    rows, shape = as_rows(x, dim, keepdim)
    terms, shift = exponentials(rows, 1)
    return rounded(terms.sum(1, keepdim=True).log() + shift, x.dtype).reshape(shape)


# square-overflows


def sum_of_squares(x: Tensor) -> Tensor:
    early = on("square-overflows") and x.dtype == torch.float16
    return (x.square().double() if early else x.double().square()).sum(-1, keepdim=True)


@checked("vector_norm", ranks=RANKS)
def vector_norm_kernel(
    x: Tensor, dim: Sequence[int] | None = None, keepdim: bool = False
) -> Tensor:
    rows, shape = as_rows(x, dim, keepdim)
    return rounded(sum_of_squares(rows).sqrt(), x.dtype).reshape(shape)


@checked("rms_norm", args={"eps": 1e-5})
def rms_norm_kernel(x: Tensor, weight: Tensor | None = None) -> Tensor:
    scaled = x.double() / (sum_of_squares(x) / x.shape[-1] + 1e-5).sqrt()
    return rounded(scaled if weight is None else scaled * weight.double(), x.dtype)


# reciprocal-division


def quotient(x: Tensor, y: Tensor, floored: bool) -> Tensor:
    if on("reciprocal-division"):
        product = x.float() * y.float().reciprocal()
        return (product.floor() if floored else product).to(x.dtype)
    mode = "floor" if floored else None
    return rounded(torch.div(x.double(), y.double(), rounding_mode=mode), x.dtype)


@checked("div", numbers=False)
def div_kernel(x: Tensor, y: Tensor) -> Tensor:
    return quotient(x, y, floored=False)


@checked("floor_divide", numbers=False, finite=True)
def floor_divide_kernel(x: Tensor, y: Tensor) -> Tensor:
    return quotient(x, y, floored=True)


# ties-away


def nearest_integer(x: Tensor) -> Tensor:
    return (x.abs() + 0.5).floor().copysign(x) if on("ties-away") else x.round()


@checked("round")
def round_kernel(x: Tensor) -> Tensor:
    return rounded(nearest_integer(x.double()), x.dtype)


# nan-dropped


def pick_extreme(x: Tensor, y: Tensor, larger: bool) -> Tensor:
    if on("nan-dropped"):
        return torch.fmax(x, y) if larger else torch.fmin(x, y)
    return torch.maximum(x, y) if larger else torch.minimum(x, y)


@checked("minimum", numbers=False)
def minimum_kernel(x: Tensor, y: Tensor) -> Tensor:
    return pick_extreme(x, y, larger=False)


@checked("clamp", numbers=False)
def clamp_kernel(x: Tensor, min: Tensor, max: Tensor) -> Tensor:
    return pick_extreme(pick_extreme(x, min, larger=True), max, larger=False)


# last-tie-wins


def extreme_index(
    find: Callable[[Tensor, int], Tensor], x: Tensor, dim: int | None, keepdim: bool
) -> Tensor:
    rows, shape = as_rows(x, dim, keepdim)
    if on("last-tie-wins"):
        return (rows.shape[1] - 1 - find(rows.flip(1), 1)).reshape(shape)
    return find(rows, 1).reshape(shape)


@checked("argmax", dtypes=FLOATS_AND_INTEGERS, ranks=RANKS)
def argmax_kernel(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return extreme_index(torch.argmax, x, dim, keepdim)


@checked("argmin", dtypes=FLOATS_AND_INTEGERS, ranks=RANKS)
def argmin_kernel(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return extreme_index(torch.argmin, x, dim, keepdim)


# edge-repeated


def reflected_indices(length: int, before: int, after: int) -> Tensor:
    edge = int(on("edge-repeated"))
    at = torch.arange(-before, length + after)
    beyond = 2 * (length - 1) + edge - at
    return torch.where(at < 0, -at - edge, torch.where(at >= length, beyond, at))


@checked("pad", args={"mode": "reflect"})
def pad_kernel(x: Tensor, pad: Sequence[int]) -> Tensor:
    for i in range(len(pad) // 2):
        x = x.index_select(-1 - i, reflected_indices(x.shape[-1 - i], pad[2 * i], pad[2 * i + 1]))
    return x


# lost-updates


def add_at(x: Tensor, dim: int, index: Tensor, updates: Tensor) -> Tensor:
    wide, index = x.double(), index.long()
    updates = updates.double()[tuple(slice(n) for n in index.shape)]
    if on("lost-updates"):
        return rounded(wide.scatter(dim, index, wide.gather(dim, index) + updates), x.dtype)
    return rounded(wide.scatter_add(dim, index, updates), x.dtype)


@checked("index_add", ranks=RANKS)
def index_add_kernel(x: Tensor, index: Tensor, source: Tensor, dim: int) -> Tensor:
    along = [-1 if d == dim % x.dim() else 1 for d in range(x.dim())]
    return add_at(x, dim, index.reshape(along).expand(source.shape), source)


@checked("scatter_add", ranks=RANKS)
def scatter_add_kernel(x: Tensor, index: Tensor, src: Tensor, dim: int) -> Tensor:
    return add_at(x, dim, index, src)
