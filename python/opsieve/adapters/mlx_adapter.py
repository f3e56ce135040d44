"""MLX on the CPU. Its arrays have strides, so it gets views too."""

from __future__ import annotations

import importlib.metadata
from collections.abc import Iterator
from typing import Any

import mlx.core as mx
import numpy as np

from opsieve.adapters.foreign_adapter import (
    AT,
    COMPARISONS,
    EACH,
    FLOATS,
    FUNCTIONS,
    INTEGERS,
    NOT_0_DIM,
    ORDERED,
    REALS,
    UP_TO_FLOAT32,
    Claim,
    ForeignAdapter,
    as_in_numpy,
    claim,
    forward_only,
    in_own_dtype,
)

INEXACT = [*FLOATS, "complex64"]
NUMBERS = INTEGERS + INEXACT
ALL = ["bool", *NUMBERS]
POOL = """\
def pool(layer, x, dims, size, stride, padding):
    window = each(dims, size), each(dims, stride or size), each(dims, padding)
    return mx.moveaxis(layer(*window)(mx.moveaxis(x, 1, -1)), -1, 1)
"""


def elementwise() -> Iterator[Claim]:
    for op, symbol in {"add": "+", "sub": "-", "mul": "*"}.items():
        yield claim(op, f"a {symbol} b", NUMBERS if op == "sub" else ALL)
    yield claim("div", "a / b", ALL)
    # Python's operators, which divmod's documentation takes for Python's meaning.
    yield claim("div", "a // b", REALS, args={"rounding_mode": "floor"})
    yield claim("remainder", "a % b", REALS)
    yield claim("pow", "mx.power(a, b)", REALS)
    for op in ("maximum", "minimum"):
        yield claim(op, f"mx.{op}(a, b)", ORDERED)
    for op, symbol in COMPARISONS.items():
        yield claim(op, f"a {symbol} b", ALL)
    yield claim("neg", "-a", NUMBERS)
    for op in ("abs", "round"):
        yield claim(op, f"mx.{op}(a)", NUMBERS)
    for op in ("reciprocal", "sqrt", "rsqrt", "exp", "log", "sin", "cos", "sinh", "tanh"):
        yield claim(op, f"mx.{op}(a)", ORDERED)
    for op in ("erf", "sigmoid"):
        yield claim(op, f"mx.{op}(a)", ORDERED)
    for op, name in FUNCTIONS.items():
        yield claim(op, f"mx.{name}(a)", ORDERED)
    yield claim("atan2", "mx.arctan2(a, b)", ORDERED)
    for op in ("and", "or"):
        yield claim(f"logical_{op}", f"mx.logical_{op}(a, b)", ORDERED)
    yield claim("logical_not", "mx.logical_not(a)", ORDERED)
    yield claim("isinf", "mx.isinf(a)", ORDERED)
    yield claim("where", "mx.where(a, b, c)", ALL)
    yield claim("clamp", "mx.clip(a, b, c)", REALS)
    yield claim("clone", "mx.contiguous(a)", ALL)


def layers() -> Iterator[Claim]:
    # It is the greater of a and slope * a, which is another function for a slope above 1.
    yield claim("leaky_relu", "nn.leaky_relu(a)", FLOATS)
    yield claim("elu", "nn.elu(a, {alpha})", FLOATS)
    yield claim("hardswish", "nn.hardswish(a)", FLOATS)
    # Above 20, PyTorch's is the identity.
    yield claim("softplus", "nn.softplus(a)", UP_TO_FLOAT32)
    yield claim("mse_loss", "nn.losses.mse_loss(a, b, {reduction})", FLOATS, broadcast=False)
    for dims in (1, 2, 3):
        window = f"{dims}, {{kernel_size}}, {{stride}}, {{padding}}"
        for op in ("max", "avg"):
            pooled = f"pool(nn.{op.title()}Pool{dims}d, a, {window})"
            yield claim(f"{op}_pool{dims}d", pooled, FLOATS, ranks=[dims + 2], invalid=False)


def movements() -> Iterator[Claim]:
    # Its slices take 32 bits.
    part = "slice(*slice({start}, {end}, {step}).indices(a.shape[{dim}]))"
    yield claim("slice", f"a[at(a, {{dim}}, {part})]", ALL)
    yield claim("select", "a[at(a, {dim}, {index})]", ALL, invalid=False)
    strided = "mx.as_strided(a, {size}, {stride}, {offset})"
    yield claim("as_strided", strided, ALL, contiguous=True, invalid=False)


def claims() -> Iterator[Claim]:
    yield from elementwise()
    yield from layers()
    yield from as_in_numpy("mx", ALL)
    yield from movements()
    yield claim("cat", "mx.concatenate({tensors}, {dim})", ALL)
    yield claim("stack", "mx.stack({tensors}, {dim})", ALL)
    for op in ("tril", "triu"):
        yield claim(op, f"mx.{op}(a, {{diagonal}})", ALL, ranks=[2])
    # "Indexing Arrays" leaves an index out of bounds undefined, so none is sent.
    yield claim("index_select", "mx.take(a, b.reshape(-1), {dim})", ALL, invalid=False, **NOT_0_DIM)

    along = "axis={dim}, keepdims={keepdim}"
    total = f"mx.sum(a, {along})"
    yield claim("sum", total, ["int64", *INEXACT], **NOT_0_DIM)
    # It sums narrower integers in 32 bits, unsigned for uint8.
    narrow = ["bool", "uint8", "int8", "int16", "int32"]
    yield claim("sum", f"{total}.astype(mx.int32)", narrow, args={"dtype": "int32"}, **NOT_0_DIM)
    yield claim("mean", f"mx.mean(a, {along})", INEXACT, **NOT_0_DIM)
    yield claim("cumsum", "mx.cumsum(a, {dim})", INEXACT, **NOT_0_DIM)
    yield claim("cumsum", "mx.cumsum(a, {dim})", ["bool"], args={"dtype": "int32"}, **NOT_0_DIM)
    yield from in_own_dtype("cumsum", "mx.cumsum(a, {dim})", INTEGERS)
    for op in ("max", "min"):
        yield claim(f"a{op}", f"mx.{op}(a, {along})", ORDERED, **NOT_0_DIM)
        yield claim(f"arg{op}", f"mx.arg{op}(a, {along}).astype(mx.int64)", REALS, **NOT_0_DIM)
        both = f"mx.{op}(a, {along}), mx.arg{op}(a, {along}).astype(mx.int64)"
        yield forward_only(claim(op, both, REALS, **NOT_0_DIM))
    for op in ("var", "std"):
        yield claim(op, f"mx.{op}(a, {along}, ddof=1)", INEXACT, **NOT_0_DIM)
        yield claim(op, f"mx.{op}(a, {along})", INEXACT, args={"correction": 0}, **NOT_0_DIM)
    yield claim("logsumexp", f"mx.logsumexp(a, {along})", ORDERED, **NOT_0_DIM)
    yield claim("softmax", "mx.softmax(a, {dim})", FLOATS, **NOT_0_DIM)
    ordered = "mx.sort(a, {dim}), mx.argsort(a, {dim}).astype(mx.int64)"
    yield forward_only(claim("sort", ordered, ORDERED, **NOT_0_DIM))
    yield claim("prod", f"mx.prod(a, {along})", ["int64", *FLOATS], **NOT_0_DIM)
    yield claim("cumprod", "mx.cumprod(a, {dim})", ["int64", *FLOATS], **NOT_0_DIM)
    # Over two axes it is the norm of a matrix.
    for dim in (0, -1):
        norm = f"mx.linalg.norm(a, {{ord}}, {dim}, {{keepdim}})"
        yield claim("vector_norm", norm, FLOATS, args={"dim": [dim]}, **NOT_0_DIM)
    for op in ("mm", "bmm", "matmul"):
        yield claim(op, "a @ b", FLOATS)
    yield claim("baddbmm", "mx.addmm(a, b, c)", FLOATS)
    yield claim("linear", "(a @ b.T + c)", ["float32", "float64"])


class Adapter(ForeignAdapter):
    NAME = "MLX"
    PREAMBLE = f"""\
import mlx.core as mx
import mlx.nn as nn
import numpy as np

mx.set_default_device(mx.cpu)
mx.disable_compile()  # else an activation runs the C++ compiler for each dtype and layout
wait, view = mx.eval, mx.as_strided
def array(values, dtype, shape):
    if dtype == "bfloat16": return array(values, "float32", shape).astype(mx.bfloat16)
    kept = mx.float64 if dtype == "float64" else None
    return mx.array(np.array(values, dtype).reshape(shape), kept)
def compiled(function):
    def run(*inputs):
        mx.enable_compile()
        try:
            wait(results := mx.compile(function)(*inputs))
        finally:
            mx.disable_compile()
        return results
    return run
def gradients(function, inputs, incoming):
    wait(results := mx.vjp(function, inputs, [incoming])[1])
    return results
{AT}{EACH}{POOL}"""
    GRADIENT_DTYPES = ("float32", "float64")
    CLAIMS = tuple(claims())
    DTYPES = ALL
    # Only PyTorch's cat leaves out an empty vector among arrays of other shapes.
    UNSUPPORTED_ERROR = (
        r"not (yet )?(supported|implemented)|must have the same number of dimensions"
    )

    def version(self) -> str:
        return importlib.metadata.version("mlx")

    def upload(self, bits: Any, dtype: str) -> Any:
        if dtype == "bfloat16" and bits.size:
            return mx.array(bits).view(mx.bfloat16)
        return mx.array(bits, getattr(mx, dtype.replace("bool", "bool_")))

    def download(self, result: Any) -> tuple[str, Any]:
        mx.eval(result)  # an error aborts the process if it is NumPy that asks for the values
        dtype = str(result.dtype).rpartition(".")[2]
        if dtype != "bfloat16":
            return dtype, np.array(result)
        return dtype, (np.array(result.astype(mx.float32)).view("uint32") >> 16).astype("uint16")
