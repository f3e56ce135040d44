"""MLX on the CPU. Its arrays have strides, so it gets views too."""

from __future__ import annotations

import importlib.metadata
from collections.abc import Iterator
from typing import Any

import mlx.core as mx
import numpy as np

from opsieve.foreign_adapter import COMPARISONS, INTEGERS, RANKED, Claim, ForeignAdapter, claim

# Its documentation supports float64 only for some operations, without saying which.
FLOATS = ["float16", "bfloat16", "float32"]
REALS = INTEGERS + FLOATS
ALL = ["bool", *REALS, "complex64"]
FINITE: dict[str, object] = {"finite": True, "empty": False}  # it does not say what these give


def claims() -> Iterator[Claim]:
    for op, symbol in {"add": "+", "sub": "-", "mul": "*"}.items():
        yield claim(op, f"a {symbol} b", [*REALS, "complex64"])
    yield claim("div", "a / b", FLOATS)
    # Python's operators, which divmod's documentation takes for Python's meaning.
    yield claim("div", "a // b", REALS, args={"rounding_mode": "floor"}, finite=True)
    yield claim("remainder", "a % b", REALS, finite=True)
    yield claim("pow", "mx.power(a, b)", FLOATS, finite=True)
    for op in ("maximum", "minimum"):
        yield claim(op, f"mx.{op}(a, b)", REALS, finite=True)
    for op, symbol in COMPARISONS.items():
        yield claim(op, f"a {symbol} b", REALS)
    yield claim("neg", "-a", REALS)
    yield claim("abs", "mx.abs(a)", REALS)
    for op in ("reciprocal", "sqrt", "rsqrt", "exp", "log", "sin", "cos", "sinh", "tanh"):
        yield claim(op, f"mx.{op}(a)", FLOATS)
    for op in ("erf", "sigmoid"):
        yield claim(op, f"mx.{op}(a)", FLOATS)
    yield claim("where", "mx.where(a, b, c)", ALL)
    yield claim("clone", "mx.contiguous(a)", ALL)
    yield claim("cat", "mx.concatenate({tensors}, {dim})", ALL, empty=False)
    yield claim("stack", "mx.stack({tensors}, {dim})", ALL)
    for op in ("tril", "triu"):
        yield claim(op, f"mx.{op}(a, {{diagonal}})", ALL, ranks=[2])
    yield claim("index_select", "mx.take(a, b.reshape(-1), {dim})", ALL, empty=False, **RANKED)

    # It promises no wider accumulator, so 16-bit sums are not claimed.
    along = "axis={dim}, keepdims={keepdim}"
    yield claim("sum", f"mx.sum(a, {along})", ["float32", "int64"], **RANKED)
    yield claim("mean", f"mx.mean(a, {along})", ["float32"], empty=False, **RANKED)
    yield claim("cumsum", "mx.cumsum(a, {dim})", ["float32", "int64"], **RANKED)
    for op in ("max", "min"):
        yield claim(f"a{op}", f"mx.{op}(a, {along})", REALS, **FINITE, **RANKED)
    for op in ("var", "std"):
        yield claim(op, f"mx.{op}(a, {along}, ddof=1)", ["float32"], **FINITE, **RANKED)
    yield claim("logsumexp", f"mx.logsumexp(a, {along})", ["float32"], **FINITE, **RANKED)
    yield claim("softmax", "mx.softmax(a, {dim}, precise=True)", FLOATS, **FINITE, **RANKED)
    ordered = "mx.sort(a, {dim}), mx.argsort(a, {dim}).astype(mx.int64)"
    yield claim("sort", ordered, REALS, **FINITE, **RANKED)
    for op in ("mm", "bmm"):
        yield claim(op, "a @ b", ["float32"])


class Adapter(ForeignAdapter):
    NAME = "MLX"
    PREAMBLE = """\
import mlx.core as mx
import numpy as np

mx.set_default_device(mx.cpu)
wait, view = mx.eval, mx.as_strided
def array(values, dtype, shape):
    if dtype == "bfloat16": return array(values, "float32", shape).astype(mx.bfloat16)
    return mx.array(np.array(values, dtype).reshape(shape))
"""
    CLAIMS = tuple(claims())
    LACKING = r"not (yet )?(supported|implemented)"

    def version(self) -> str:
        return importlib.metadata.version("mlx")

    def upload(self, bits: Any, dtype: str) -> Any:
        array = mx.array(bits)
        return (
            array.view(mx.bfloat16)
            if dtype == "bfloat16" and bits.size
            else array.astype(getattr(mx, dtype.replace("bool", "bool_")))
        )

    def download(self, result: Any) -> tuple[str, Any]:
        dtype = str(result.dtype).rpartition(".")[2]
        if dtype != "bfloat16":
            return dtype, np.array(result)
        return dtype, (np.array(result.astype(mx.float32)).view("uint32") >> 16).astype("uint16")
