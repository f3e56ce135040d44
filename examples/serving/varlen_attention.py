"""Flash attention over sequences that are packed end to end, as `cu_seqlens` gives them."""

import functools

import torch
import triton
import triton.language as tl

import opsieve
from opsieve import Between, Input, OneOf


@triton.jit
def attend(
    q, k, v, cu_seqlens, out, q_stride, k_stride, v_stride,
    CAUSAL: tl.constexpr, D: tl.constexpr, BLOCK: tl.constexpr, MISTAKE: tl.constexpr,
):  # fmt: skip
    first, end = tl.load(cu_seqlens + tl.program_id(0)), tl.load(cu_seqlens + tl.program_id(0) + 1)
    top = first + tl.program_id(1) * BLOCK
    if top >= end:
        return
    rows, dims = top + tl.arange(0, BLOCK)[:, None], tl.arange(0, D)[None, :]
    query = tl.load(q + rows * q_stride + dims, rows < end, 0)
    greatest = tl.full([BLOCK, 1], -float("inf"), tl.float32)
    total, weighted = tl.zeros([BLOCK, 1], tl.float32), tl.zeros([BLOCK, D], tl.float32)
    start = first
    while start < end:
        tokens = start + tl.arange(0, BLOCK)
        key = tl.load(k + tokens[:, None] * k_stride + dims, tokens[:, None] < end, 0)
        value = tl.load(v + tokens[:, None] * v_stride + dims, tokens[:, None] < end, 0)
        scores = tl.dot(query, tl.trans(key), input_precision="ieee") * D**-0.5
        seen = (tokens[None, :] < end) & ((tokens[None, :] <= rows) | (not CAUSAL))
        scores = tl.where(seen, scores, -float("inf"))
        new_greatest = tl.maximum(greatest, tl.max(scores, 1, keep_dims=True))
        weights, rescale = tl.exp(scores - new_greatest), tl.exp(greatest - new_greatest)
        weighted *= rescale
        weighted += tl.dot(weights.to(value.dtype), value, input_precision="ieee")
        total = (total if MISTAKE else total * rescale) + tl.sum(weights, 1, keep_dims=True)
        greatest = new_greatest
        start += BLOCK
    tl.store(out + rows * D + dims, weighted / total, rows < end)


def launch(q, k, v, cu_seqlens, causal, mistake=False):
    """The mistake leaves the total as it was when a later block has a greater score."""
    out = q.new_empty(q.shape)
    grid = (len(cu_seqlens) - 1, triton.cdiv(int(cu_seqlens.diff().max()), 32))
    strides = (x.stride(0) for x in (q, k, v))
    attend[grid](q, k, v, cu_seqlens, out, *strides, causal, q.shape[1], 32, mistake)
    return out


def reference(q, k, v, cu_seqlens, causal):
    parts = []
    for query, key, value in zip(*(x.float().split(cu_seqlens.diff().tolist()) for x in (q, k, v))):
        scores = query @ key.T * q.shape[1] ** -0.5
        if causal:
            scores = scores.masked_fill(
                torch.ones_like(scores, dtype=torch.bool).triu(1), -torch.inf
            )
        parts.append(scores.softmax(-1) @ value)
    return torch.cat(parts).to(q.dtype)


takes = opsieve.kernel(
    reference=reference,
    inputs={
        **dict.fromkeys("qkv", "tokens d"),
        "cu_seqlens": Input("b+1", offsets="tokens", dtype="int32", contiguous=True),
    },
    dims={"b": Between(1, 4), "tokens": Between(1, 160), "d": [16, 64]},
    args={"causal": OneOf(False, True)},
    dtypes=["float16", "float32"],
    contiguous="last",
)
varlen_attention = takes(launch)
with_a_mistake = functools.partial(launch, mistake=True)
