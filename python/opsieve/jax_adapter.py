"""JAX on the CPU. jax.numpy promises NumPy's answers, and is claimed where they are PyTorch's."""

from __future__ import annotations

from collections.abc import Iterator
from types import MappingProxyType
from typing import Any

import jax
import numpy as np

from opsieve.foreign_adapter import (
    COMPARISONS,
    FLOATS,
    RANKED,
    REALS,
    WIDE,
    Claim,
    ForeignAdapter,
    claim,
)

NUMBERS = [*REALS, "complex64", "complex128"]
ALL = ["bool", *NUMBERS]


def claims() -> Iterator[Claim]:
    for op, symbol in {"add": "+", "sub": "-", "mul": "*"}.items():
        yield claim(op, f"a {symbol} b", NUMBERS)
    yield claim("div", "a / b", [*FLOATS, "complex64", "complex128"])
    yield claim("div", "a // b", REALS, args={"rounding_mode": "floor"})
    for op in ("floor_divide", "remainder", "fmod", "maximum", "minimum"):
        yield claim(op, f"jnp.{op}(a, b)", REALS)
    yield claim("pow", "jnp.power(a, b)", FLOATS)
    for op, symbol in COMPARISONS.items():
        yield claim(op, f"a {symbol} b", REALS)
    yield claim("neg", "-a", NUMBERS)
    yield claim("abs", "jnp.abs(a)", REALS)
    for op in ("round", "reciprocal", "sqrt", "exp", "log", "sin", "cos", "sinh", "tanh"):
        yield claim(op, f"jnp.{op}(a)", FLOATS)
    for op in ("rsqrt", "erf"):
        yield claim(op, f"jax.lax.{op}(a)", FLOATS)
    yield claim("where", "jnp.where(a, b, c)", ALL)
    yield claim("clamp", "jnp.clip(a, b, c)", REALS)
    yield claim("cat", "jnp.concatenate({tensors}, {dim})", ALL, empty=False)
    yield claim("stack", "jnp.stack({tensors}, {dim})", ALL)
    for op in ("tril", "triu"):
        yield claim(op, f"jnp.{op}(a, {{diagonal}})", ALL)
    yield claim("index_select", "jnp.take(a, b, {dim})", ALL, empty=False, **RANKED)

    along = "axis={dim}, keepdims={keepdim}"
    yield claim("sum", f"jnp.sum(a, {along})", [*FLOATS, "int8", "int32", "int64"], **RANKED)
    yield claim("mean", f"jnp.mean(a, {along})", FLOATS, **RANKED)
    for op in ("amax", "amin", "argmax", "argmin"):
        yield claim(op, f"jnp.{op}(a, {along})", REALS, **RANKED)
    for op, dtypes in {"var": FLOATS, "std": WIDE}.items():  # NumPy's std roots a 16-bit var
        yield claim(op, f"jnp.{op}(a, {along}, ddof=1)", dtypes, **RANKED)
        yield claim(op, f"jnp.{op}(a, {along})", dtypes, args={"correction": 0}, **RANKED)
    order = "a, {dim}, descending={descending}"
    ordered = f"jnp.sort({order}), jnp.argsort({order})"
    yield claim("sort", ordered, REALS, args={"stable": True}, **RANKED)

    # These are formulas in the input's dtype, so for 16 bits they promise no float32 inside.
    for op in ("relu", "sigmoid", "silu"):
        yield claim(op, f"jax.nn.{op}(a)", WIDE)
    yield claim("gelu", "jax.nn.gelu(a, approximate=False)", WIDE)
    yield claim("gelu", "jax.nn.gelu(a, approximate=True)", WIDE, args={"approximate": "tanh"})
    yield claim("cumsum", "jnp.cumsum(a, {dim})", [*WIDE, "int64"], **RANKED)
    yield claim("logsumexp", f"jax.nn.logsumexp(a, {along})", WIDE, **RANKED)
    for op in ("softmax", "log_softmax"):
        yield claim(op, f"jax.nn.{op}(a, {{dim}})", WIDE, empty=False, **RANKED)
    for op in ("mm", "bmm"):
        yield claim(op, 'jnp.matmul(a, b, precision="highest")', [*WIDE, "int32"])


class Adapter(ForeignAdapter):
    NAME = "JAX"
    PREAMBLE = """\
import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_x64", True)
wait = jax.block_until_ready
def array(values, dtype, shape): return jnp.asarray(np.array(values, dtype).reshape(shape))
def view(x, shape, strides, offset): return x[offset:][: np.prod(shape, dtype=int)].reshape(shape)
"""
    CLAIMS = tuple(claims())
    # XLA flushes subnormals on the CPU, as its documentation says.
    TAKES = MappingProxyType({"contiguous": True, "subnormals": False})
    LACKING = "UNIMPLEMENTED"
    MAX_CALLS = 20_000  # each new signature stays compiled, in a mapping of its own
    calls = 0

    def version(self) -> str:
        return str(jax.__version__)

    def upload(self, bits: Any, dtype: str) -> Any:
        self.calls += 1
        if self.calls % self.MAX_CALLS == 0:
            jax.clear_caches()
        return jax.device_put(bits.view(jax.numpy.dtype(dtype)))

    def download(self, result: Any) -> tuple[str, Any]:
        return str(result.dtype), np.asarray(result)
