"""Correct fused kernels, each written unlike its reference."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import torch
import torch.nn.functional as F
from fused_subject import (
    Call,
    OnlineSoftmax,
    Subject,
    as_rows,
    lanes,
    normal_example,
    randn,
    tiles,
    wide,
)
from torch import Tensor

import opsieve

IGNORE = -100
LOG2_E = math.log2(math.e)


def column_sums(rows: Tensor) -> Tensor:
    """Sums over rows in two stages, as 32 programs and a final reduction take them."""
    share = -(-len(rows) // 32)
    padded = F.pad(rows, (0, 0, 0, 32 * share - len(rows)))
    return padded.reshape(share, 32, rows.shape[1]).sum(0).sum(0)


# Layer norm


def standardize(rows: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    """Rows of mean 0 and variance 1, by merged tile statistics, and 1 / their deviation."""
    d = rows.shape[1]
    # Removing a first estimate of the mean keeps a large offset out of the statistics.
    rows = rows - rows.sum(1, keepdim=True) / d
    mean = rows.new_zeros(len(rows), 1)
    squares = torch.zeros_like(mean)
    for cols in tiles(d, 256):
        tile = rows[:, cols]
        tile_mean = tile.mean(1, keepdim=True)
        delta, share = tile_mean - mean, tile.shape[1] / cols.stop
        mean = mean + delta * share
        squares = squares + (tile - tile_mean).square().sum(1, keepdim=True)
        squares = squares + delta.square() * (cols.start * share)
    rstd = torch.rsqrt(squares / d + eps)
    return (rows - mean) * rstd, rstd


class WelfordLayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, w: Tensor, b: Tensor, eps: float) -> Tensor:
        ctx.save_for_backward(x, w)
        ctx.eps = eps
        unit, _ = standardize(wide(as_rows(x)), eps)
        return (unit.reshape(x.shape) * wide(w) + wide(b)).to(x.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, w = ctx.saved_tensors
        unit, rstd = standardize(wide(as_rows(x)), ctx.eps)
        dy = wide(as_rows(grad))
        g = dy * wide(w)
        dx = (g - g.mean(1, keepdim=True) - unit * (g * unit).mean(1, keepdim=True)) * rstd
        dw, db = column_sums(dy * unit), column_sums(dy)
        return dx.to(x.dtype).reshape(x.shape), dw.to(x.dtype), db.to(x.dtype), None


def welford_layer_norm(x: Tensor, w: Tensor, b: Tensor, *, eps: float) -> Any:
    return WelfordLayerNorm.apply(x, w, b, eps)


def layer_norm_reference(x: Tensor, w: Tensor, b: Tensor, *, eps: float) -> Tensor:
    return F.layer_norm(x.float(), x.shape[-1:], w.float(), b.float(), eps).to(x.dtype)


# Residual sum and RMS norm


class AddRmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, residual: Tensor, w: Tensor, eps: float
    ) -> tuple[Tensor, Tensor]:
        stream = (wide(x) + wide(residual)).to(x.dtype)
        h = wide(stream)
        squares = h.new_zeros(*h.shape[:-1], 1)
        for cols in tiles(h.shape[-1], 512):
            squares += h[..., cols].square().sum(-1, keepdim=True)
        rms = torch.sqrt(squares / h.shape[-1] + eps)
        ctx.save_for_backward(stream, w, rms)
        return (h * wide(w) / rms).to(x.dtype), stream

    @staticmethod
    def backward(ctx: Any, grad: Tensor, stream_grad: Tensor) -> tuple[Tensor | None, ...]:
        stream, w, rms = ctx.saved_tensors
        unit, g = wide(stream) / rms, wide(grad) * wide(w)
        dh = (g - unit * (g * unit).mean(-1, keepdim=True)) / rms + wide(stream_grad)
        dw = column_sums(as_rows(wide(grad) * unit))
        return dh.to(w.dtype), dh.to(w.dtype), dw.to(w.dtype), None


def add_rms_norm(x: Tensor, residual: Tensor, w: Tensor, *, eps: float) -> Any:
    return AddRmsNorm.apply(x, residual, w, eps)


def add_rms_norm_reference(
    x: Tensor, residual: Tensor, w: Tensor, *, eps: float
) -> tuple[Tensor, Tensor]:
    stream = x + residual
    h = stream.float()
    h = h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + eps)
    return w * h.to(x.dtype), stream


# Flash attention with grouped queries


def score_tile(q: Tensor, k: Tensor, cols: slice, causal: bool, scale: float) -> Tensor:
    scores = q @ k[..., cols, :].mT * scale
    if causal:
        scores = scores.masked_fill(lanes(cols) > torch.arange(q.shape[-2])[:, None], -math.inf)
    return scores


def by_group(x: Tensor, groups: int) -> Tensor:
    """(batch, heads, n, d) as (batch, groups, heads in a group, n, d), widened."""
    return torch.unflatten(wide(x), 1, (groups, -1))


class FlashAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, causal: bool, scale: float) -> Tensor:
        queries, keys, values = (by_group(t, k.shape[1]) for t in (q, k, v))
        state = OnlineSoftmax(queries)
        for cols in tiles(k.shape[2], 64):
            state.add(score_tile(queries, keys, cols, causal, scale), values[..., cols, :])
        out = state.result()
        ctx.save_for_backward(q, k, v, out, state.top, state.total)
        ctx.causal, ctx.scale = causal, scale
        return out.flatten(1, 2).to(q.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, out, top, total = ctx.saved_tensors
        q, k, v, dy = (by_group(t, out.shape[1]) for t in (*inputs, grad))
        delta = (dy * out).sum(-1, keepdim=True)
        dq, dk, dv = (t.new_zeros(t.shape) for t in (q, k, v))
        for cols in tiles(k.shape[-2], 64):
            p = torch.exp(score_tile(q, k, cols, ctx.causal, ctx.scale) - top) / total
            dscores = p * (dy @ v[..., cols, :].mT - delta) * ctx.scale
            dq += dscores @ k[..., cols, :]
            dk[..., cols, :] = (dscores.mT @ q).sum(2, keepdim=True)
            dv[..., cols, :] = (p.mT @ dy).sum(2, keepdim=True)
        return (*(t.flatten(1, 2).to(grad.dtype) for t in (dq, dk, dv)), None, None)


def flash_attention(q: Tensor, k: Tensor, v: Tensor, *, causal: bool, scale: float) -> Any:
    return FlashAttention.apply(q, k, v, causal, scale)


def attention_reference(q: Tensor, k: Tensor, v: Tensor, *, causal: bool, scale: float) -> Tensor:
    k, v = (t.float().repeat_interleave(q.shape[1] // t.shape[1], dim=1) for t in (k, v))
    scores = (q.float() * scale) @ k.transpose(-1, -2)
    if causal:
        future = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
        scores = scores.masked_fill(future, -math.inf)
    return (scores.softmax(-1) @ v).to(q.dtype)


# Output projection and cross entropy, without the matrix of logits


class LinearCrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, w: Tensor, target: Tensor) -> Tensor:
        h = wide(x)
        top = h.new_full((len(h),), -math.inf)
        total, picked = torch.zeros_like(top), torch.zeros_like(top)
        for words in tiles(len(w), 128):
            logits = h @ wide(w[words]).T
            new_top = torch.maximum(top, logits.amax(1))
            total = total * torch.exp2((top - new_top) * LOG2_E)
            total += torch.exp2((logits - new_top[:, None]) * LOG2_E).sum(1)
            picked += torch.where(lanes(words) == target[:, None], logits, 0.0).sum(1)
            top = new_top
        ctx.save_for_backward(x, w, target, top, total)
        return (top - picked + total.log()).masked_fill(target == IGNORE, 0.0).sum()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, w, target, top, total = ctx.saved_tensors
        h = wide(x)
        dloss = torch.where(target == IGNORE, 0.0, grad)[:, None]
        dx, dw = h.new_zeros(h.shape), w.new_empty(w.shape)
        for words in tiles(len(w), 128):
            tile = wide(w[words])
            p = torch.exp2((h @ tile.T - top[:, None]) * LOG2_E) / total[:, None]
            dlogits = torch.where(lanes(words) == target[:, None], p - 1, p) * dloss
            dx += dlogits @ tile
            dw[words] = dlogits.T @ h
        return dx.to(x.dtype), dw, None


def linear_cross_entropy(x: Tensor, w: Tensor, target: Tensor) -> Any:
    return LinearCrossEntropy.apply(x, w, target)


def linear_cross_entropy_reference(x: Tensor, w: Tensor, target: Tensor) -> Tensor:
    dtype = torch.promote_types(x.dtype, torch.float32)
    return F.cross_entropy(F.linear(x.to(dtype), w.to(dtype)), target, reduction="sum")


def linear_cross_entropy_example(dtype: torch.dtype, large: bool) -> Call:
    n, d, vocab = (64, 64, 1024) if large else (4, 8, 16)
    return [randn(dtype, n, d), randn(dtype, vocab, d), torch.randint(vocab, (n,))], {}


# GeGLU on packed halves

GELU_SLOPE = 2 * math.sqrt(2 / math.pi)
GELU_CUBIC = 0.044715


class GeGlu(torch.autograd.Function):
    """Uses (1 + tanh(u)) / 2 = sigmoid(2u)."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        gate, up = wide(x).tensor_split(2, dim=-1)
        u = GELU_SLOPE * gate * (1 + GELU_CUBIC * gate * gate)
        return (gate * up * torch.sigmoid(u)).to(x.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        gate, up = wide(ctx.saved_tensors[0]).tensor_split(2, dim=-1)
        u = GELU_SLOPE * gate * (1 + GELU_CUBIC * gate * gate)
        du = GELU_SLOPE * (1 + 3 * GELU_CUBIC * gate * gate)
        through = wide(grad) * torch.sigmoid(u)
        dgate = through * up * (1 + gate * torch.sigmoid(-u) * du)
        return torch.cat([dgate, through * gate], dim=-1).to(grad.dtype)


def geglu(x: Tensor) -> Any:
    return GeGlu.apply(x)


def geglu_reference(x: Tensor) -> Tensor:
    d = x.shape[-1] // 2
    return F.gelu(x[..., :d], approximate="tanh") * x[..., d:]


# Rotary embedding of new keys, written into the cache


def rotate_and_cache(
    k: Tensor, table: Tensor, positions: Tensor, slots: Tensor, cache: Tensor
) -> Tensor:
    r = k.shape[-1] // 2
    out = k.new_empty(k.shape)
    for rows in tiles(len(k), 32):
        entries = wide(table[positions[rows]])[:, None]
        pairs = torch.complex(wide(k[rows, :, :r]), wide(k[rows, :, r:]))
        turned = pairs * torch.complex(entries[..., :r], entries[..., r:])
        out[rows, :, :r], out[rows, :, r:] = turned.real, turned.imag
        cache[slots[rows]] = out[rows]
    return out


def rotate_and_cache_reference(
    k: Tensor, table: Tensor, positions: Tensor, slots: Tensor, cache: Tensor
) -> Tensor:
    cos, sin = table[positions].unsqueeze(1).chunk(2, dim=-1)
    low, high = k.chunk(2, dim=-1)
    out = torch.cat([low * cos - high * sin, high * cos + low * sin], dim=-1)
    cache.index_copy_(0, slots, out)
    return out


def rotate_and_cache_example(dtype: torch.dtype, large: bool) -> Call:
    n, h, r, size = (64, 4, 32, 256) if large else (4, 2, 4, 8)
    angles = torch.outer(torch.arange(size), 10000.0 ** (-torch.arange(r) / r))
    table = torch.cat([angles.cos(), angles.sin()], dim=-1).to(dtype)
    k, cache = randn(dtype, n, h, 2 * r), randn(dtype, size, h, 2 * r)
    return [k, table, torch.arange(n), torch.randperm(size)[:n], cache], {}


# Causal attention over packed sequences


def packed_attention(q: Tensor, k: Tensor, v: Tensor, starts: Tensor) -> Tensor:
    """Tiles cross the sequences' borders, and keys are taken from the nearest back."""
    tokens = torch.arange(len(q))
    first = starts.long()[torch.searchsorted(starts.long().contiguous(), tokens, right=True) - 1]
    out = q.new_empty(q.shape)
    for rows in tiles(len(q), 64):
        queries = wide(q[rows]).transpose(0, 1)
        state = OnlineSoftmax(queries)
        for cols in reversed(list(tiles(rows.stop, 32, int(first[rows.start])))):
            scores = queries @ wide(k[cols]).permute(1, 2, 0) * q.shape[-1] ** -0.5
            hidden = (lanes(cols) > tokens[rows, None]) | (lanes(cols) < first[rows, None])
            state.add(scores.masked_fill(hidden, -math.inf), v[cols].transpose(0, 1), q.dtype)
        out[rows] = state.result().transpose(0, 1)
    return out


def packed_attention_reference(q: Tensor, k: Tensor, v: Tensor, starts: Tensor) -> Tensor:
    out = torch.zeros_like(q)
    for a, b in zip(starts[:-1].tolist(), starts[1:].tolist()):
        if a < b:
            qi, ki, vi = (t[a:b].transpose(0, 1) for t in (q, k, v))
            out[a:b] = F.scaled_dot_product_attention(qi, ki, vi, is_causal=True).transpose(0, 1)
    return out


def packed_attention_example(dtype: torch.dtype, large: bool) -> Call:
    lengths, h, d = ([64, 128, 64], 4, 64) if large else ([4, 4], 1, 16)
    starts = torch.tensor([0, *accumulate(lengths)], dtype=torch.int32)
    return [*(randn(dtype, sum(lengths), h, d) for _ in range(3)), starts], {}


# Gated linear recurrence


def scan(decay: Tensor, x: Tensor) -> Tensor:
    """h[t] = decay[t] * h[t - 1] + x[t], by doubling within chunks of 32 steps."""
    out = x.new_empty(x.shape)
    for steps in tiles(x.shape[1], 32):
        a, h = decay[:, steps].clone(), x[:, steps].clone()
        reach = 1
        while reach < h.shape[1]:
            h[:, reach:] = h[:, reach:] + a[:, reach:] * h[:, :-reach]
            a[:, reach:] = a[:, reach:] * a[:, :-reach]
            reach *= 2
        out[:, steps] = h + a * out[:, steps.start - 1, None] if steps.start else h
    return out


class ChunkedRecurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, decay: Tensor, x: Tensor) -> Tensor:
        ctx.save_for_backward(decay, x)
        return scan(wide(decay), wide(x)).to(x.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        decay, x = (wide(t) for t in ctx.saved_tensors)
        previous = F.pad(scan(decay, x)[:, :-1], (0, 0, 1, 0))
        following = F.pad(decay[:, 1:], (0, 0, 0, 1))
        dx = scan(following.flip(1), wide(grad).flip(1)).flip(1)
        return (dx * previous).to(grad.dtype), dx.to(grad.dtype)


def chunked_recurrence(decay: Tensor, x: Tensor) -> Any:
    return ChunkedRecurrence.apply(decay, x)


def recurrence_reference(decay: Tensor, x: Tensor) -> Tensor:
    h = torch.zeros_like(x[:, 0]).float()
    states = []
    for a, value in zip(decay.float().unbind(1), x.float().unbind(1)):
        h = a * h + value
        states.append(h)
    return torch.stack(states, dim=1).to(x.dtype)


def recurrence_example(dtype: torch.dtype, large: bool) -> Call:
    shape = (2, 128, 64) if large else (1, 8, 4)
    return [torch.randn(shape).sigmoid().to(dtype), randn(dtype, *shape)], {}


# Linear layer with float8 weights, scaled by groups of 128


def group_scaled_linear(x: Tensor, w: Tensor, scales: Tensor) -> Tensor:
    total = wide(x.new_zeros(len(x), len(w)))
    for group, inner in enumerate(tiles(x.shape[1], 128)):
        total += (wide(x[:, inner]) @ w[:, inner].to(total.dtype).T) * wide(scales[:, group])
    return total.to(x.dtype)


def group_scaled_linear_reference(x: Tensor, w: Tensor, scales: Tensor) -> Tensor:
    weight = w.float() * scales.float().repeat_interleave(128, dim=1)[:, : w.shape[1]]
    return F.linear(x.float(), weight).to(x.dtype)


def group_scaled_linear_example(dtype: torch.dtype, large: bool) -> Call:
    m, n, k = (32, 128, 512) if large else (2, 8, 16)
    scales = (0.1 + 0.9 * torch.rand(n, -(-k // 128))).to(dtype)
    return [randn(dtype, m, k), randn(torch.float8_e4m3fn, n, k), scales], {}


# Mixture of experts


def sorted_experts(x: Tensor, w: Tensor, chosen: Tensor, router: Tensor) -> Tensor:
    shares = torch.exp(wide(router) - wide(router).amax(1, keepdim=True))
    order = chosen.flatten().argsort(stable=True)
    counts = torch.bincount(chosen.flatten(), minlength=len(w)).tolist()
    total = wide(x.new_zeros(len(x), w.shape[1]))
    for expert, pairs in enumerate(order.split(counts)):
        for tile in tiles(len(pairs), 64):
            tokens = pairs[tile] // chosen.shape[1]
            product = wide(x[tokens]) @ wide(w[expert]).T
            total.index_add_(0, tokens, product * shares.flatten()[pairs[tile], None])
    return (total / shares.sum(1, keepdim=True)).to(x.dtype)


def experts_reference(x: Tensor, w: Tensor, chosen: Tensor, router: Tensor) -> Tensor:
    every = torch.einsum("td,end->ten", x.float(), w.float())
    picked = every[torch.arange(len(x))[:, None], chosen]
    return (picked * router.float().softmax(-1)[..., None]).sum(1).to(x.dtype)


def experts_example(dtype: torch.dtype, large: bool) -> Call:
    t, e, n, d = (128, 8, 64, 128) if large else (4, 4, 8, 8)
    router, chosen = randn(dtype, t, e).topk(2, dim=1)
    return [randn(dtype, t, d), randn(dtype, e, n, d), chosen, router], {}


def correct(
    summary: str,
    kernel: Callable[..., Any],
    reference: Callable[..., Any],
    example: Callable[[torch.dtype, bool], Call],
    **declared: Any,
) -> Subject:
    return Subject(kernel.__name__, "correct", summary, kernel, reference, declared, example)


EPS = opsieve.OneOf(1e-5, 1e-6)

CORRECT: list[Subject] = [
    correct(
        "Layer norm from merged tile statistics, recomputed in the backward pass",
        welford_layer_norm,
        layer_norm_reference,
        normal_example([(4, 16), (16,), (16,)], [(4, 32, 512), (512,), (512,)], eps=1e-5),
        inputs={"x": "... d", "w": "d", "b": "d"},
        args={"eps": EPS},
        grad=True,
        empty=False,
    ),
    correct(
        "Residual sum and RMS norm that rounds once where its reference rounds twice",
        add_rms_norm,
        add_rms_norm_reference,
        normal_example([(4, 16), (4, 16), (16,)], [(64, 1024), (64, 1024), (1024,)], eps=1e-6),
        inputs={"x": "... d", "residual": "... d", "w": "d"},
        args={"eps": EPS},
        grad=True,
    ),
    correct(
        "Grouped-query attention by online softmax, with probabilities recomputed in backward",
        flash_attention,
        attention_reference,
        normal_example(
            [(1, 2, 4, 16), (1, 1, 4, 16), (1, 1, 4, 16)],
            [(2, 4, 128, 64), (2, 2, 128, 64), (2, 2, 128, 64)],
            causal=True,
            scale=0.125,
        ),
        inputs={"q": "b g*h m d", "k": "b h n d", "v": "b h n d"},
        dims={
            "b": range(1, 3),
            "g": [1, 2, 4],
            "h": range(1, 3),
            "m": range(1, 201),
            "n": range(1, 201),
            "d": [16, 32, 64],
        },
        args={"causal": opsieve.OneOf(False, True), "scale": opsieve.Between(0.05, 1.0)},
        grad=True,
    ),
    correct(
        "Output projection and summed cross entropy in base 2, one tile of words at a time",
        linear_cross_entropy,
        linear_cross_entropy_reference,
        linear_cross_entropy_example,
        inputs={
            "x": "n d",
            "w": "vocab d",
            "target": opsieve.Input("n", indexes="vocab", ignore=IGNORE),
        },
        dims={"n": range(1, 129), "d": range(8, 129, 8), "vocab": range(2, 1025)},
        grad=["x", "w"],
    ),
    correct(
        "GeGLU with the tanh approximation written as a sigmoid",
        geglu,
        geglu_reference,
        normal_example([(4, 16)], [(4, 32, 512)]),
        inputs={"x": "... 2*d"},
        grad=True,
    ),
    correct(
        "Rotary embedding as a complex product, scattered into the cache in place",
        rotate_and_cache,
        rotate_and_cache_reference,
        rotate_and_cache_example,
        inputs={
            "k": "n h 2*r",
            "table": opsieve.Input("p 2*r", low=-1, high=1),
            "positions": opsieve.Input("n", indexes="p"),
            "slots": opsieve.Input("n", indexes="size", distinct=True),
            "cache": opsieve.Input("size h 2*r", updated=True),
        },
        dims={"h": range(1, 9), "r": [4, 16, 32, 64]},
        empty=False,
    ),
    correct(
        "Packed causal attention with tiles across sequences and rounded probabilities",
        packed_attention,
        packed_attention_reference,
        packed_attention_example,
        inputs={
            "q": "total h d",
            "k": "total h d",
            "v": "total h d",
            "starts": opsieve.Input("b+1", dtype="int32", offsets="total"),
        },
        dims={"total": range(1, 321), "b": range(1, 9), "h": range(1, 5), "d": [16, 32, 64]},
    ),
    correct(
        "Gated linear recurrence as a chunked parallel scan, run in reverse for the gradient",
        chunked_recurrence,
        recurrence_reference,
        recurrence_example,
        inputs={"decay": opsieve.Input("b n d", low=0, high=1), "x": "b n d"},
        dims={"b": range(1, 5), "n": range(1, 201), "d": range(1, 129)},
        grad=True,
    ),
    correct(
        "Float8 linear layer that scales partial sums instead of weights",
        group_scaled_linear,
        group_scaled_linear_reference,
        group_scaled_linear_example,
        inputs={
            "x": "m k",
            "w": opsieve.Input("n k", dtype="float8_e4m3fn", low=-448, high=448),
            "scales": opsieve.Input("n ceil(k/128)", low=1e-4, high=1),
        },
        dims={"m": range(1, 65), "n": range(8, 129, 8), "k": range(16, 1025, 16)},
    ),
    correct(
        "Mixture of experts with tokens sorted by expert and the softmax normalized last",
        sorted_experts,
        experts_reference,
        experts_example,
        inputs={
            "x": "t d",
            "w": "e n d",
            "chosen": opsieve.Input("t top", indexes="e"),
            "router": "t top",
        },
        dims={
            "t": range(1, 201),
            "e": range(1, 9),
            "top": [1, 2, 4],
            "n": range(8, 129, 8),
            "d": range(8, 129, 8),
        },
    ),
]
