"""a @ b.T in float8, with a scale for each 1 x 128 block of a and each 128 x 128 block of b."""

import functools

import triton
import triton.language as tl

import opsieve
from opsieve import Between, Input


@triton.autotune([triton.Config({"N": n}) for n in (64, 128, 256)], key=["n", "k"])
@triton.jit
def multiply(a, b, a_scales, b_scales, out, m, n, k, MISTAKE: tl.constexpr, N: tl.constexpr):
    rows, columns = tl.arange(0, 16)[:, None], tl.program_id(0) * N + tl.arange(0, N)[None, :]
    blocks, total = tl.cdiv(k, 128), tl.zeros([16, N], tl.float32)
    scaled = tl.full([1, N], tl.program_id(0) * N, tl.int32) if MISTAKE else columns
    block = 0
    while block < blocks:
        depth = block * 128 + tl.arange(0, 128)
        x = tl.load(a + rows * k + depth[None, :], (rows < m) & (depth[None, :] < k), 0.0)
        y = tl.load(b + columns * k + depth[:, None], (columns < n) & (depth[:, None] < k), 0.0)
        x_scale = tl.load(a_scales + rows * blocks + block, rows < m, 0)
        y_scale = tl.load(b_scales + scaled // 128 * blocks + block, columns < n, 0)
        total += tl.dot(x.to(tl.float16), y.to(tl.float16)) * x_scale * y_scale
        block += 1
    tl.store(out + rows * n + columns, total, (rows < m) & (columns < n))


def launch(out, a, b, a_scales, b_scales, mistake=False):
    """The mistake takes one scale of b for a whole tile, which is right for tiles of up to 128."""
    (m, k), n = a.shape, len(b)
    grid = lambda config: (triton.cdiv(n, config["N"]),)  # noqa: E731
    multiply[grid](a, b, a_scales, b_scales, out, m, n, k, mistake)


def reference(a, b, a_scales, b_scales):
    a_scales = a_scales.repeat_interleave(128, 1)[:, : a.shape[1]]
    b_scales = b_scales.repeat_interleave(128, 0).repeat_interleave(128, 1)[: len(b), : b.shape[1]]
    return (a.float() * a_scales) @ (b.float() * b_scales).T


scales = functools.partial(Input, dtype="float32", low=1e-4, high=0.1)
takes = opsieve.kernel(
    reference=reference,
    inputs={
        "out": Input("m n", dtype="float16", out=True),
        "a": Input("m k", dtype="float8_e4m3fn"),
        "b": Input("n k", dtype="float8_e4m3fn"),
        "a_scales": scales("m ceil(k/128)"),
        "b_scales": scales("ceil(n/128) ceil(k/128)"),
    },
    dims={"m": Between(1, 16), "n": Between(1, 300), "k": Between(1, 300)},
    contiguous=True,
)
fp8_matmul = takes(launch)
with_a_mistake = functools.partial(launch, mistake=True)
