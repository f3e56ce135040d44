"""MLX on the CPU. Its arrays have strides, so it gets views too."""

from __future__ import annotations

import importlib.metadata
from collections.abc import Iterator
from typing import Any

import mlx.core as mx
import numpy as np

from opsieve.adapters.foreign_adapter import (
    COMPARISONS,
    FLOATS,
    INTEGERS,
    NOT_0_DIM,
    ORDERED,
    REALS,
    Claim,
    ForeignAdapter,
    claim,
    in_own_dtype,
)

INEXACT = [*FLOATS, "complex64"]
NUMBERS = INTEGERS + INEXACT
ALL = ["bool", *NUMBERS]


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
    yield claim("where", "mx.where(a, b, c)", ALL)
    yield claim("clamp", "mx.clip(a, b, c)", REALS)
    yield claim("clone", "mx.contiguous(a)", ALL)


def claims() -> Iterator[Claim]:
    yield from elementwise()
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
    for op in ("var", "std"):
        yield claim(op, f"mx.{op}(a, {along}, ddof=1)", INEXACT, **NOT_0_DIM)
        yield claim(op, f"mx.{op}(a, {along})", INEXACT, args={"correction": 0}, **NOT_0_DIM)
    yield claim("logsumexp", f"mx.logsumexp(a, {along})", ORDERED, **NOT_0_DIM)
    yield claim("softmax", "mx.softmax(a, {dim})", FLOATS, **NOT_0_DIM)
    ordered = "mx.sort(a, {dim}), mx.argsort(a, {dim}).astype(mx.int64)"
    yield claim("sort", ordered, ORDERED, **NOT_0_DIM)
    for op in ("mm", "bmm"):
        yield claim(op, "a @ b", FLOATS)


class Adapter(ForeignAdapter):
    NAME = "MLX"
    PREAMBLE = """\
import mlx.core as mx
import numpy as np

mx.set_default_device(mx.cpu)
wait, view = mx.eval, mx.as_strided
def array(values, dtype, shape):
    if dtype == "bfloat16": return array(values, "float32", shape).astype(mx.bfloat16)
    kept = mx.float64 if dtype == "float64" else None
    return mx.array(np.array(values, dtype).reshape(shape), kept)
def gradients(function, inputs, incoming): return mx.vjp(function, inputs, [incoming])[1]
"""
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
        dtype = str(result.dtype).rpartition(".")[2]
        if dtype != "bfloat16":
            return dtype, np.array(result)
        return dtype, (np.array(result.astype(mx.float32)).view("uint32") >> 16).astype("uint16")
