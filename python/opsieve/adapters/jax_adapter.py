"""JAX on the CPU. jax.numpy promises NumPy's answers, and is claimed where they are PyTorch's."""

from __future__ import annotations

from collections.abc import Iterator
from types import MappingProxyType
from typing import Any

import jax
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
    SIGNED,
    UP_TO_FLOAT32,
    Claim,
    ForeignAdapter,
    as_in_numpy,
    claim,
    forward_only,
    in_own_dtype,
)

INEXACT = [*FLOATS, "complex64", "complex128"]
NUMBERS = INTEGERS + INEXACT
ALL = ["bool", *NUMBERS]
# For a claim of several steps, which in 16 bits would each round.
WIDE = ["float32", "float64"]
# Where a float is needed these become float32, as in PyTorch. int64 becomes float64.
NARROW = ["bool", "uint8", "int8", "int16", "int32"]
POOL = """\
def pool(x, start, combine, dims, size, stride, padding, dilation=1):
    def whole(each_dim, rest): return (rest,) * (x.ndim - dims) + each(dims, each_dim)
    window = whole(size, 1), whole(stride or size, 1), [(n, n) for n in whole(padding, 0)]
    start = np.array(start, x.dtype)
    return jax.lax.reduce_window(x, start, combine, *window, None, whole(dilation, 1))
"""


def elementwise() -> Iterator[Claim]:
    for op, symbol in {"add": "+", "sub": "-", "mul": "*"}.items():
        yield claim(op, f"a {symbol} b", NUMBERS if op == "sub" else ALL)
    yield claim("div", "a / b", NARROW + INEXACT)
    yield claim("div", "a // b", REALS, args={"rounding_mode": "floor"})
    for op in ("floor_divide", "remainder", "fmod"):
        yield claim(op, f"jnp.{op}(a, b)", REALS)
    for op in ("maximum", "minimum"):
        yield claim(op, f"jnp.{op}(a, b)", ORDERED)
    yield claim("pow", "jnp.power(a, b)", REALS)
    for op, symbol in COMPARISONS.items():
        yield claim(op, f"a {symbol} b", ALL)
    yield claim("neg", "-a", NUMBERS)
    for op in ("abs", "round"):
        yield claim(op, f"jnp.{op}(a)", NUMBERS)
    for op in ("reciprocal", "sqrt", "exp", "log", "sin", "cos", "sinh", "tanh"):
        yield claim(op, f"jnp.{op}(a)", NARROW + FLOATS)
    for op in ("rsqrt", "erf"):
        yield claim(op, f"jax.lax.{op}(a)", FLOATS)
    for op, name in FUNCTIONS.items():
        yield claim(op, f"jnp.{name}(a)", NARROW + FLOATS)
    yield claim("atan2", "jnp.arctan2(a, b)", NARROW + FLOATS)
    yield claim("trunc", "jnp.trunc(a)", REALS)
    for op in ("and", "or", "xor"):
        yield claim(f"logical_{op}", f"jnp.logical_{op}(a, b)", ALL)
    yield claim("logical_not", "jnp.logical_not(a)", ALL)
    yield claim("isinf", "jnp.isinf(a)", ALL)
    yield claim("where", "jnp.where(a, b, c)", ALL)
    yield claim("clamp", "jnp.clip(a, b, c)", REALS)


def activations() -> Iterator[Claim]:
    yield claim("relu", "jax.nn.relu(a)", REALS)
    for op in ("sigmoid", "silu"):
        yield claim(op, f"jax.nn.{op}(a)", FLOATS)
    yield claim("gelu", "jax.nn.gelu(a, approximate=False)", FLOATS)
    yield claim("gelu", "jax.nn.gelu(a, approximate=True)", FLOATS, args={"approximate": "tanh"})
    yield claim("leaky_relu", "jax.nn.leaky_relu(a, {negative_slope})", FLOATS)
    yield claim("elu", "jax.nn.elu(a, {alpha})", FLOATS)
    for op in ("sigmoid", "swish"):
        yield claim(f"hard{op}", f"jax.nn.hard_{op}(a)", FLOATS)
    # Above 20, PyTorch's is the identity.
    yield claim("softplus", "jax.nn.softplus(a)", UP_TO_FLOAT32)
    yield claim("logit", "jax.scipy.special.logit(a)", FLOATS)


def movements() -> Iterator[Claim]:
    yield claim("flip", "jnp.flip(a, {dims})", ALL, **NOT_0_DIM)
    for op, index in {"slice": "slice({start}, {end}, {step})", "select": "{index}"}.items():
        yield claim(op, f"a[at(a, {{dim}}, {index})]", ALL)
        yield claim(f"{op}_scatter", f"a.at[at(a, {{dim}}, {index})].set(b)", ALL)
    yield claim("index_add", "a.at[at(a, {dim}, b.reshape(-1))].add(c)", NUMBERS, **NOT_0_DIM)
    yield claim("nonzero", "jnp.argwhere(a)", ALL, **NOT_0_DIM)


def contractions() -> Iterator[Claim]:
    for op in ("mm", "bmm", "matmul"):
        yield claim(op, 'jnp.matmul(a, b, precision="highest")', FLOATS)
    yield claim("linear", '(jnp.inner(a, b, precision="highest") + c)', WIDE)
    for dims in (1, 2, 3):
        window = f"{dims}, {{kernel_size}}, {{stride}}, {{padding}}"
        greatest = f"pool(a, -np.inf, jax.lax.max, {window}, {{dilation}})"
        yield claim(f"max_pool{dims}d", greatest, FLOATS)
        count = f"int(np.prod(each({dims}, {{kernel_size}})))"
        yield claim(f"avg_pool{dims}d", f"pool(a, 0, jax.lax.add, {window}) / {count}", WIDE)


def claims() -> Iterator[Claim]:
    yield from elementwise()
    yield from activations()
    yield from as_in_numpy("jnp", ALL)
    yield from movements()
    yield from contractions()
    yield claim("cat", "jnp.concatenate({tensors}, {dim})", ALL)
    yield claim("stack", "jnp.stack({tensors}, {dim})", ALL)
    for op in ("tril", "triu"):
        yield claim(op, f"jnp.{op}(a, {{diagonal}})", ALL)
    yield claim("index_select", "jnp.take(a, b.reshape(-1), {dim})", ALL, **NOT_0_DIM)

    along = "axis={dim}, keepdims={keepdim}"
    yield claim("sum", f"jnp.sum(a, {along})", ["bool", *SIGNED, *INEXACT], **NOT_0_DIM)
    # jnp.sum documents a uint64 for this, which PyTorch's sum never gives.
    yield claim("sum", f'jnp.sum(a, {along}).astype("int64")', ["uint8"], **NOT_0_DIM)
    yield claim("mean", f"jnp.mean(a, {along})", INEXACT, **NOT_0_DIM)
    yield claim("cumsum", "jnp.cumsum(a, {dim})", ["bool", *INEXACT], **NOT_0_DIM)
    yield from in_own_dtype("cumsum", "jnp.cumsum(a, {dim})", INTEGERS)
    for op in ("amax", "amin", "argmax", "argmin"):
        yield claim(op, f"jnp.{op}(a, {along})", ORDERED, **NOT_0_DIM)
    for op in ("var", "std"):
        yield claim(op, f"jnp.{op}(a, {along}, ddof=1)", INEXACT, **NOT_0_DIM)
        yield claim(op, f"jnp.{op}(a, {along})", INEXACT, args={"correction": 0}, **NOT_0_DIM)
    order = "a, {dim}, descending={descending}"
    ordered = f"jnp.sort({order}), jnp.argsort({order})"
    yield forward_only(claim("sort", ordered, ORDERED, args={"stable": True}, **NOT_0_DIM))
    yield claim("logsumexp", f"jax.nn.logsumexp(a, {along})", NARROW + FLOATS, **NOT_0_DIM)
    for op in ("softmax", "log_softmax"):
        yield claim(op, f"jax.nn.{op}(a, {{dim}})", FLOATS, **NOT_0_DIM)
    yield claim("prod", f"jnp.prod(a, {along})", ["bool", *SIGNED, *FLOATS], **NOT_0_DIM)
    yield claim("cumprod", "jnp.cumprod(a, {dim})", ["bool", "int64", *FLOATS], **NOT_0_DIM)
    for op in ("max", "min"):
        both = f"jnp.{op}(a, {along}), jnp.arg{op}(a, {along})"
        yield forward_only(claim(op, both, ORDERED, **NOT_0_DIM))
    norm = f"jnp.linalg.vector_norm(a, ord={{ord}}, {along})"
    yield claim("vector_norm", norm, FLOATS, **NOT_0_DIM)


class Adapter(ForeignAdapter):
    NAME = "JAX"
    PREAMBLE = f"""\
import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_x64", True)
wait = jax.block_until_ready
def compiled(function): return jax.jit(function)
def array(values, dtype, shape): return jnp.asarray(np.array(values, dtype).reshape(shape))
def view(x, shape, strides, offset): return x[offset:][: np.prod(shape, dtype=int)].reshape(shape)
def gradients(function, inputs, incoming): return wait(jax.vjp(function, *inputs)[1](incoming))
{AT}{EACH}{POOL}"""
    GRADIENT_DTYPES = ("float32", "float64")
    CLAIMS = tuple(claims())
    DTYPES = ALL
    # "JAX - The Sharp Bits" says that some backends flush subnormals, and the CPU's does.
    LIMITS = MappingProxyType({"contiguous": True, "subnormals": False})
    # Only PyTorch's cat leaves out an empty vector among arrays of other shapes.
    UNSUPPORTED_ERROR = (
        "UNIMPLEMENTED|Cannot concatenate arrays with different numbers of dimensions"
    )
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
