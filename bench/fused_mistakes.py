"""Fused kernels with one planted mistake each. `planted=False` gives the kernel without it."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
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
PAGE = 16


def load_rows(x: Tensor, rows: slice, row_stride: int) -> Tensor:
    """Rows of a matrix by pointer arithmetic. Addresses wrap at the end of the allocation."""
    size = x.untyped_storage().nbytes() // x.element_size()
    memory = x.as_strided((size,), (1,), 0)
    address = lanes(rows)[:, None] * row_stride + torch.arange(x.shape[1]) + x.storage_offset()
    return memory[address % max(size, 1)]


# Layer norm


def layer_norm(x: Tensor, w: Tensor, b: Tensor, *, eps: float, planted: bool) -> Tensor:
    rows = wide(as_rows(x))
    d = rows.shape[1]
    block = min(1 << (d - 1).bit_length(), 512)
    rows = rows - rows.sum(1, keepdim=True) / d
    mean = rows.new_zeros(len(rows), 1)
    squares = torch.zeros_like(mean)
    for cols in tiles(d, block):
        tile = rows[:, cols]
        seen, count = cols.start, tile.shape[1]
        tile_mean = tile.sum(1, keepdim=True) / count
        delta = tile_mean - mean
        share = count / (seen + count)
        mean = mean + delta * share
        squares = squares + (tile - tile_mean).square().sum(1, keepdim=True)
        if not planted:
            squares = squares + delta.square() * (seen * share)
    y = (rows - mean) * torch.rsqrt(squares / d + eps) * wide(w) + wide(b)
    return y.to(x.dtype).reshape(x.shape)


def layer_norm_reference(x: Tensor, w: Tensor, b: Tensor, *, eps: float) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], w, b, eps)


# Sliding-window attention


def window_attention(q: Tensor, k: Tensor, v: Tensor, *, window: int, planted: bool) -> Tensor:
    block = 32
    out = q.new_empty(q.shape)
    for rows in tiles(q.shape[-2], block):
        queries = wide(q[..., rows, :])
        state = OnlineSoftmax(queries)
        if planted:
            first = rows.start // block - max(window // block, 1)
        else:
            first = (rows.start - window + 1) // block
        for cols in tiles(rows.stop, block, max(first, 0) * block):
            scores = queries @ wide(k[..., cols, :]).mT * q.shape[-1] ** -0.5
            back = lanes(rows)[:, None] - lanes(cols)
            state.add(scores.masked_fill((back < 0) | (back >= window), -math.inf), v[..., cols, :])
        out[..., rows, :] = state.result()
    return out


def window_attention_reference(q: Tensor, k: Tensor, v: Tensor, *, window: int) -> Tensor:
    n = q.shape[-2]
    allowed = torch.ones(n, n, dtype=torch.bool).tril().triu(1 - window)
    return F.scaled_dot_product_attention(q, k, v, attn_mask=allowed)


# Rotary embedding from tables


def rotary(x: Tensor, cos: Tensor, sin: Tensor, *, planted: bool) -> Tensor:
    half = cos.shape[1]
    out = x.new_empty(x.shape)
    for rows in tiles(x.shape[1], 64):
        c = wide(load_rows(cos, rows, cos.stride(0)))[:, None]
        s = wide(load_rows(sin, rows, (cos if planted else sin).stride(0)))[:, None]
        low, high = wide(x[:, rows, :, :half]), wide(x[:, rows, :, half:])
        out[:, rows, :, :half] = low * c - high * s
        out[:, rows, :, half:] = high * c + low * s
    return out


def rotary_reference(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    low, high = x.chunk(2, dim=-1)
    cos, sin = cos.repeat(1, 2)[:, None], sin.repeat(1, 2)[:, None]
    return x * cos + torch.cat([-high, low], dim=-1) * sin


def rotary_example(dtype: torch.dtype, large: bool) -> Call:
    b, n, h, half = (2, 128, 4, 32) if large else (1, 4, 2, 4)
    angles = torch.outer(torch.arange(n), 10000.0 ** (-torch.arange(half) / half))
    return [randn(dtype, b, n, h, 2 * half), angles.cos().to(dtype), angles.sin().to(dtype)], {}


# Decoding from a paged cache


def paged_decode(
    q: Tensor, keys: Tensor, values: Tensor, table: Tensor, lengths: Tensor, *, planted: bool
) -> Tensor:
    out = q.new_empty(q.shape)
    for i, length in enumerate(lengths.tolist()):
        query = wide(q[i])[:, None]
        state = OnlineSoftmax(query)
        for pages in tiles(-(-length // PAGE), 4):
            k = keys[table[i, pages].long()].flatten(0, 1).transpose(0, 1)
            v = values[table[i, pages].long()].flatten(0, 1).transpose(0, 1)
            scores = query @ wide(k).mT * q.shape[-1] ** -0.5
            slots = torch.arange(k.shape[1])
            if planted:
                # Only the tile that holds the last token is masked, by its remainder.
                last = pages.stop * PAGE >= length
                valid = length % (4 * PAGE) if last else 4 * PAGE
            else:
                valid = length - pages.start * PAGE
            state.add(scores.masked_fill(slots >= valid, -math.inf), v)
        out[i] = state.result()[:, 0]
    return out


def paged_decode_reference(
    q: Tensor, keys: Tensor, values: Tensor, table: Tensor, lengths: Tensor
) -> Tensor:
    k = keys[table.long()].flatten(1, 2).float()
    v = values[table.long()].flatten(1, 2).float()
    scores = torch.einsum("bhd,bnhd->bhn", q.float(), k) / math.sqrt(q.shape[-1])
    beyond = torch.arange(k.shape[1]) >= lengths[:, None, None]
    p = scores.masked_fill(beyond, -math.inf).softmax(-1)
    return torch.einsum("bhn,bnhd->bhd", p, v).to(q.dtype)


def paged_decode_example(dtype: torch.dtype, large: bool) -> Call:
    b, h, d, m = (4, 4, 64, 8) if large else (2, 1, 16, 1)
    cache = [randn(dtype, b * m, PAGE, h, d) for _ in range(2)]
    table = torch.randperm(b * m).view(b, m).int()
    lengths = torch.randint(1, m * PAGE + 1, (b,), dtype=torch.int32)
    return [randn(dtype, b, h, d), *cache, table, lengths], {}


# Log-probabilities for sampling


def tempered_log_softmax(logits: Tensor, *, temperature: float, planted: bool) -> Tensor:
    rows = wide(as_rows(logits))
    top = rows.new_full((len(rows), 1), -math.inf)
    total = torch.zeros_like(top)
    for cols in tiles(rows.shape[1], 128):
        new_top = torch.maximum(top, rows[:, cols].amax(1, keepdim=True))
        shift = new_top if planted else new_top.masked_fill(new_top == -math.inf, 0.0)
        total = total * torch.exp((top - shift) / temperature)
        total = total + torch.exp((rows[:, cols] - shift) / temperature).sum(1, keepdim=True)
        top = new_top
    return ((rows - top) / temperature - total.log()).to(logits.dtype).reshape(logits.shape)


def tempered_log_softmax_reference(logits: Tensor, *, temperature: float) -> Tensor:
    return torch.log_softmax(logits.float() / temperature, dim=-1).to(logits.dtype)


# RMS norm for training


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, w: Tensor, eps: float, planted: bool) -> Tensor:
        rstd = torch.rsqrt(wide(x).square().mean(-1, keepdim=True) + eps)
        ctx.save_for_backward(x, w, rstd)
        ctx.planted = planted
        return (wide(x) * rstd * wide(w)).to(x.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, w, rstd = ctx.saved_tensors
        dy, rstd = wide(as_rows(grad)), as_rows(rstd)
        unit = wide(as_rows(x)) * rstd
        g = dy * wide(w)
        dx = (g - unit * (g * unit).mean(1, keepdim=True)) * rstd
        # Each program sums its share of the rows into its own partial dw.
        programs = max(min(len(dy), 64), 1)
        share = len(dy) // programs if ctx.planted else -(-len(dy) // programs)
        terms = F.pad(dy * unit, (0, 0, 0, programs))[: programs * share]
        dw = terms.reshape(programs, share, len(w)).sum(1).sum(0)
        return dx.to(x.dtype).reshape(x.shape), dw.to(w.dtype), None, None


def rms_norm(x: Tensor, w: Tensor, *, eps: float, planted: bool) -> Any:
    return RmsNorm.apply(x, w, eps, planted)


def rms_norm_reference(x: Tensor, w: Tensor, *, eps: float) -> Tensor:
    h = x.float()
    return (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + eps) * w.float()).to(x.dtype)


# Cross entropy with label smoothing


def row_max_and_sum(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The maximum of each finite row, and its sum of exp(row - maximum)."""
    top = rows.new_full((len(rows), 1), -math.inf)
    total = torch.zeros_like(top)
    for cols in tiles(rows.shape[1], 1024):
        new_top = torch.maximum(top, rows[:, cols].amax(1, keepdim=True))
        total = total * torch.exp(top - new_top)
        total = total + torch.exp(rows[:, cols] - new_top).sum(1, keepdim=True)
        top = new_top
    return top, total


class CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, target: Tensor, smoothing: float, planted: bool
    ) -> Tensor:
        top, total = row_max_and_sum(wide(logits))
        ctx.save_for_backward(logits, target, top, total)
        ctx.smoothing, ctx.planted = smoothing, planted
        shifted = wide(logits) - top
        picked = shifted.gather(1, target.clamp(min=0)[:, None])[:, 0]
        loss = total[:, 0].log() - (1 - smoothing) * picked - smoothing * shifted.mean(1)
        return loss.masked_fill(target == IGNORE, 0.0).to(logits.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        logits, target, top, total = ctx.saved_tensors
        vocab = logits.shape[1]
        dloss = wide(grad)[:, None]
        kept = dloss.masked_fill(target[:, None] == IGNORE, 0.0)
        uniform = (dloss if ctx.planted else kept) * (ctx.smoothing / vocab)
        dx = logits.new_empty(logits.shape)
        for cols in tiles(vocab, 1024):
            p = torch.exp(wide(logits[:, cols]) - top) / total
            p = torch.where(lanes(cols) == target[:, None], p - (1 - ctx.smoothing), p)
            dx[:, cols] = p * kept - uniform
        return dx, None, None, None


def cross_entropy(logits: Tensor, target: Tensor, *, smoothing: float, planted: bool) -> Any:
    return CrossEntropy.apply(logits, target, smoothing, planted)


def cross_entropy_reference(logits: Tensor, target: Tensor, *, smoothing: float) -> Tensor:
    loss = F.cross_entropy(logits.float(), target, reduction="none", label_smoothing=smoothing)
    return loss.to(logits.dtype)


def logits_example(dtype: torch.dtype, large: bool, **args: Any) -> Call:
    n, vocab = (32, 2048) if large else (4, 16)
    return [randn(dtype, n, vocab), torch.randint(vocab, (n,))], args


# SwiGLU


class SwiGlu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gate: Tensor, up: Tensor, planted: bool) -> Tensor:
        ctx.save_for_backward(gate, up)
        ctx.planted = planted
        return (wide(gate) * torch.sigmoid(wide(gate)) * wide(up)).to(gate.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        shape = grad.shape
        gate, up = (as_rows(t) for t in ctx.saved_tensors)
        grad = as_rows(grad)
        if grad.stride(1) != 1:
            grad = grad.contiguous()
        row_stride = grad.shape[1] if ctx.planted else grad.stride(0)
        dgate, dup = gate.new_empty(gate.shape), up.new_empty(up.shape)
        for rows in tiles(len(gate), 256):
            dy, g = wide(load_rows(grad, rows, row_stride)), wide(gate[rows])
            s = torch.sigmoid(g)
            dgate[rows] = dy * wide(up[rows]) * s * (1 + g * torch.sigmoid(-g))
            dup[rows] = dy * g * s
        return dgate.view(shape), dup.view(shape), None


def swiglu(gate: Tensor, up: Tensor, *, planted: bool) -> Any:
    return SwiGlu.apply(gate, up, planted)


def swiglu_reference(gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(gate) * up


# Causal attention with capped scores


def capped_scores(q: Tensor, k: Tensor, cols: slice, cap: float) -> tuple[Tensor, Tensor]:
    """One tile of masked scores, and the tanh that capped them."""
    squashed = torch.tanh(q @ k[..., cols, :].mT * (q.shape[-1] ** -0.5 / cap))
    future = lanes(cols) > torch.arange(q.shape[-2])[:, None]
    return (squashed * cap).masked_fill(future, -math.inf), squashed


class CappedAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, cap: float, planted: bool) -> Tensor:
        queries, keys = wide(q), wide(k)
        state = OnlineSoftmax(queries)
        for cols in tiles(k.shape[-2], 64):
            state.add(capped_scores(queries, keys, cols, cap)[0], v[..., cols, :])
        out = state.result()
        ctx.save_for_backward(q, k, v, out, state.top, state.total)
        ctx.cap, ctx.planted = cap, planted
        return out.to(q.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        q, k, v, out, top, total = (wide(t) for t in ctx.saved_tensors)
        dy = wide(grad)
        delta = (dy * out).sum(-1, keepdim=True)
        dq, dk, dv = (q.new_zeros(q.shape) for _ in range(3))
        for cols in tiles(k.shape[-2], 64):
            scores, squashed = capped_scores(q, k, cols, ctx.cap)
            p = torch.exp(scores - top) / total
            dv[..., cols, :] = p.mT @ dy
            dcapped = p * (dy @ v[..., cols, :].mT - delta) * q.shape[-1] ** -0.5
            dscores = dcapped * (1 - squashed.square())
            dq += dscores @ k[..., cols, :]
            dk[..., cols, :] = (dcapped if ctx.planted else dscores).mT @ q
        return dq.to(grad.dtype), dk.to(grad.dtype), dv.to(grad.dtype), None, None


def capped_attention(q: Tensor, k: Tensor, v: Tensor, *, cap: float, planted: bool) -> Any:
    return CappedAttention.apply(q, k, v, cap, planted)


def capped_attention_reference(q: Tensor, k: Tensor, v: Tensor, *, cap: float) -> Tensor:
    scores = q.float() @ k.float().transpose(-1, -2) / math.sqrt(q.shape[-1])
    scores = cap * torch.tanh(scores / cap)
    future = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
    return (scores.masked_fill(future, -math.inf).softmax(-1) @ v.float()).to(q.dtype)


# L2 norm of queries and keys


class L2Norm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, eps: float, planted: bool) -> Tensor:
        ctx.save_for_backward(x)
        ctx.eps, ctx.planted = eps, planted
        return (wide(x) * torch.rsqrt(wide(x).square().sum(-1, keepdim=True) + eps)).to(x.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, dy = wide(ctx.saved_tensors[0]), wide(grad)
        squares = x.square().sum(-1, keepdim=True)
        rnorm = torch.rsqrt(squares.clamp(min=ctx.eps) if ctx.planted else squares + ctx.eps)
        unit = x * rnorm
        dx = (dy - unit * (dy * unit).sum(-1, keepdim=True)) * rnorm
        return dx.to(grad.dtype), None, None


def l2_norm(x: Tensor, *, eps: float, planted: bool) -> Any:
    return L2Norm.apply(x, eps, planted)


def l2_norm_reference(x: Tensor, *, eps: float) -> Tensor:
    h = x.float()
    return (h / torch.sqrt((h * h).sum(-1, keepdim=True) + eps)).type_as(x)


# Gated RMS norm


def gated_rms_norm(x: Tensor, z: Tensor, w: Tensor, *, eps: float, planted: bool) -> Tensor:
    rows = as_rows(x)
    squares = wide(rows.new_zeros(len(rows), 1))
    for cols in tiles(rows.shape[1], 1024):
        tile = rows[:, cols] if planted else wide(rows[:, cols])
        squares = squares + wide(tile * tile).sum(1, keepdim=True)
    unit = wide(rows) * torch.rsqrt(squares / rows.shape[1] + eps)
    return (unit.reshape(x.shape) * wide(w) * wide(z) * torch.sigmoid(wide(z))).to(x.dtype)


def gated_rms_norm_reference(x: Tensor, z: Tensor, w: Tensor, *, eps: float) -> Tensor:
    return (F.rms_norm(x.float(), x.shape[-1:], w.float(), eps) * F.silu(z.float())).to(x.dtype)


# Linear layer with bias and residual


def linear_residual(x: Tensor, w: Tensor, b: Tensor, residual: Tensor, *, planted: bool) -> Tensor:
    total = wide(x.new_zeros(residual.shape))
    for inner in tiles(x.shape[1], 32):
        total = total + wide(x[:, inner]) @ wide(w[:, inner]).T
        if planted:
            total = wide(total.to(x.dtype))
    return (total + wide(b) + wide(residual)).to(x.dtype)


def linear_residual_reference(x: Tensor, w: Tensor, b: Tensor, residual: Tensor) -> Tensor:
    return F.linear(x, w, b) + residual


# Rotary embedding without tables


def inline_rotary(x: Tensor, *, start: int, base: float, planted: bool) -> Tensor:
    d = x.shape[-1]
    frequencies = 1.0 / base ** (wide(x.new_ones(())) * torch.arange(0, d, 2) / d)
    out = x.new_empty(x.shape)
    for rows in tiles(x.shape[-2], 64):
        positions = (lanes(rows) + start).to(x.dtype if planted else frequencies.dtype)
        angles = positions[:, None] * frequencies
        cos, sin = angles.cos(), angles.sin()
        even, odd = wide(x[..., rows, 0::2]), wide(x[..., rows, 1::2])
        out[..., rows, 0::2] = even * cos - odd * sin
        out[..., rows, 1::2] = odd * cos + even * sin
    return out


def inline_rotary_reference(x: Tensor, *, start: int, base: float) -> Tensor:
    n, d = x.shape[-2:]
    dtype = torch.promote_types(x.dtype, torch.float32)
    frequencies = 1.0 / base ** (torch.arange(0, d, 2, dtype=dtype) / d)
    angles = torch.outer(torch.arange(start, start + n, dtype=dtype), frequencies)
    even, odd = x.to(dtype).unflatten(-1, (d // 2, 2)).unbind(-1)
    pairs = [even * angles.cos() - odd * angles.sin(), even * angles.sin() + odd * angles.cos()]
    return torch.stack(pairs, dim=-1).flatten(-2).to(x.dtype)


# Log-probabilities of chosen tokens


class TokenLogProbs(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, tokens: Tensor, planted: bool) -> Tensor:
        top, total = row_max_and_sum(wide(logits))
        log_total = total.log()
        if planted and logits.dtype != top.dtype:
            log_total = wide((top + log_total).to(logits.dtype)) - top
        ctx.save_for_backward(logits, tokens, top, log_total)
        picked = wide(logits.gather(1, tokens[:, None]))
        return (picked - top - total.log())[:, 0].to(logits.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        logits, tokens, top, log_total = ctx.saved_tensors
        dx = logits.new_empty(logits.shape)
        for cols in tiles(logits.shape[1], 1024):
            p = torch.exp(wide(logits[:, cols]) - top - log_total)
            chosen = lanes(cols) == tokens[:, None]
            dx[:, cols] = torch.where(chosen, 1 - p, -p) * wide(grad)[:, None]
        return dx, None, None


def token_log_probs(logits: Tensor, tokens: Tensor, *, planted: bool) -> Any:
    return TokenLogProbs.apply(logits, tokens, planted)


def token_log_probs_reference(logits: Tensor, tokens: Tensor) -> Tensor:
    return logits.float().log_softmax(-1).gather(-1, tokens[:, None])[:, 0].to(logits.dtype)


# Float8 matrix product with row and column scales


def scaled_matmul(
    a: Tensor, b: Tensor, a_scale: Tensor, b_scale: Tensor, *, planted: bool
) -> Tensor:
    total = wide(a_scale.new_zeros(len(a), len(b)))
    for inner in tiles(a.shape[1], 128):
        total = total + a[:, inner].to(total.dtype) @ b[:, inner].to(total.dtype).T
    scale = wide(a_scale)[:, None] * wide(b_scale)
    if planted:
        scale = wide(a_scale[:, None] * b_scale)
    return (total * scale).to(a_scale.dtype)


def scaled_matmul_reference(a: Tensor, b: Tensor, a_scale: Tensor, b_scale: Tensor) -> Tensor:
    left = a.float() * a_scale.float()[:, None]
    right = b.float() * b_scale.float()[:, None]
    return (left @ right.T).to(a_scale.dtype)


def scaled_matmul_example(dtype: torch.dtype, large: bool) -> Call:
    m, n, k = (64, 128, 256) if large else (4, 8, 16)
    a, b = randn(torch.float8_e4m3fn, m, k), randn(torch.float8_e4m3fn, n, k)
    return [a, b, *((0.1 + 0.9 * torch.rand(size)).to(dtype) for size in (m, n))], {}


def mistake(
    kind: str,
    summary: str,
    kernel: Callable[..., Any],
    reference: Callable[..., Any],
    example: Callable[[torch.dtype, bool], Call],
    **declared: Any,
) -> Subject:
    wrong, fixed = partial(kernel, planted=True), partial(kernel, planted=False)
    return Subject(kernel.__name__, kind, summary, wrong, reference, declared, example, fixed)


EPS = opsieve.OneOf(1e-5, 1e-6)
QKV = {"q": "b h n d", "k": "b h n d", "v": "b h n d"}
QKV_DIMS = {"b": range(1, 3), "h": range(1, 5), "n": range(1, 257), "d": [16, 32, 64]}

MISTAKES: list[Subject] = [
    mistake(
        "forward",
        "Merging the variances of 512-column tiles leaves out the spread between their means",
        layer_norm,
        layer_norm_reference,
        normal_example([(4, 16), (16,), (16,)], [(4, 32, 512), (512,), (512,)], eps=1e-5),
        inputs={"x": "... d", "w": "d", "b": "d"},
        args={"eps": EPS},
        empty=False,
    ),
    mistake(
        "forward",
        "The count of key tiles in the window is rounded down, so the oldest keys are skipped",
        window_attention,
        window_attention_reference,
        normal_example([(1, 1, 8, 16)] * 3, [(2, 4, 128, 64)] * 3, window=64),
        inputs=QKV,
        dims=QKV_DIMS,
        args={"window": opsieve.OneOf(1, 16, 32, 64, 100, 128)},
    ),
    mistake(
        "forward",
        "The sine table is read with the cosine table's row stride",
        rotary,
        rotary_reference,
        rotary_example,
        inputs={
            "x": "b n h 2*r",
            "cos": opsieve.Input("n r", low=-1, high=1),
            "sin": opsieve.Input("n r", low=-1, high=1),
        },
        dims={"r": [4, 8, 16, 32, 40, 64]},
        contiguous="last",
    ),
    mistake(
        "forward",
        "A length that fills its last tile of 64 tokens exactly has that whole tile masked",
        paged_decode,
        paged_decode_reference,
        paged_decode_example,
        inputs={
            "q": "b h d",
            "keys": "pages 16 h d",
            "values": "pages 16 h d",
            "table": opsieve.Input("b m", dtype="int32", indexes="pages"),
            "lengths": opsieve.Input("b", dtype="int32", lengths="16*m"),
        },
        dims={
            "b": range(1, 9),
            "h": range(1, 5),
            "d": [16, 32, 64],
            "m": range(1, 17),
            "pages": range(1, 65),
        },
    ),
    mistake(
        "forward",
        "A row whose first 128 logits are all banned with -inf turns to NaN",
        tempered_log_softmax,
        tempered_log_softmax_reference,
        normal_example([(4, 16)], [(32, 2048)], temperature=0.7),
        inputs={"logits": opsieve.Input("... vocab", special=[-math.inf])},
        args={"temperature": opsieve.Between(0.1, 2.0)},
        empty=False,
    ),
    mistake(
        "backward",
        "The weight's gradient loses the rows left over after dividing them among 64 programs",
        rms_norm,
        rms_norm_reference,
        normal_example([(4, 16), (16,)], [(4, 64, 256), (256,)], eps=1e-6),
        inputs={"x": "... d", "w": "d"},
        args={"eps": EPS},
        grad=True,
    ),
    mistake(
        "backward",
        "Ignored rows still get the label-smoothing part of the gradient",
        cross_entropy,
        cross_entropy_reference,
        partial(logits_example, smoothing=0.1),
        inputs={"logits": "n vocab", "target": opsieve.Input("n", indexes="vocab", ignore=IGNORE)},
        args={"smoothing": opsieve.OneOf(0.0, 0.1)},
        grad=["logits"],
        empty=False,
    ),
    mistake(
        "backward",
        "An incoming gradient whose last stride is 1 is taken to have packed rows",
        swiglu,
        swiglu_reference,
        normal_example([(4, 16)] * 2, [(4, 32, 512)] * 2),
        inputs={"gate": "... d", "up": "... d"},
        grad=True,
    ),
    mistake(
        "backward",
        "The keys' gradient leaves out the derivative of the tanh that caps the scores",
        capped_attention,
        capped_attention_reference,
        normal_example([(1, 1, 8, 16)] * 3, [(2, 4, 128, 64)] * 3, cap=50.0),
        inputs=QKV,
        dims=QKV_DIMS,
        args={"cap": opsieve.OneOf(30.0, 50.0)},
        grad=True,
    ),
    mistake(
        "backward",
        "The backward pass clamps the squared norm at eps where the forward pass adds eps",
        l2_norm,
        l2_norm_reference,
        normal_example([(4, 16)], [(2, 64, 4, 128)], eps=1e-6),
        inputs={"x": "... d"},
        dims={"d": [16, 32, 64, 96, 128, 256]},
        args={"eps": 1e-6},
        grad=True,
    ),
    mistake(
        "16-bit",
        "Values are squared before they are widened, which overflows float16 from 256",
        gated_rms_norm,
        gated_rms_norm_reference,
        normal_example([(4, 16), (4, 16), (16,)], [(64, 512), (64, 512), (512,)], eps=1e-5),
        inputs={"x": "... d", "z": "... d", "w": "d"},
        args={"eps": EPS},
    ),
    mistake(
        "16-bit",
        "The accumulator is rounded to the input's type after every 32 products",
        linear_residual,
        linear_residual_reference,
        normal_example(
            [(4, 16), (8, 16), (8,), (4, 8)], [(64, 256), (128, 256), (128,), (64, 128)]
        ),
        inputs={"x": "m k", "w": "n k", "b": "n", "residual": "m n"},
        dims={"m": range(1, 129), "n": range(8, 129, 8), "k": range(16, 4097, 16)},
    ),
    mistake(
        "16-bit",
        "Positions are cast to the input's type, exact only to 256 or 2048",
        inline_rotary,
        inline_rotary_reference,
        normal_example([(1, 2, 4, 8)], [(2, 4, 128, 64)], start=0, base=10000.0),
        inputs={"x": "b h n 2*r"},
        dims={"b": range(1, 5), "h": range(1, 9), "n": range(1, 257), "r": [4, 16, 32, 64]},
        args={"start": opsieve.OneOf(0, 1, 17, 2000), "base": opsieve.OneOf(10000.0, 500000.0)},
    ),
    mistake(
        "16-bit",
        "The log-sum-exp is saved for the backward pass in the logits' type",
        token_log_probs,
        token_log_probs_reference,
        logits_example,
        inputs={"logits": "n vocab", "tokens": opsieve.Input("n", indexes="vocab")},
        grad=["logits"],
        empty=False,
    ),
    mistake(
        "16-bit",
        "The two scales are multiplied in their own type, where small ones underflow float16",
        scaled_matmul,
        scaled_matmul_reference,
        scaled_matmul_example,
        inputs={
            "a": opsieve.Input("m k", dtype="float8_e4m3fn", low=-448, high=448),
            "b": opsieve.Input("n k", dtype="float8_e4m3fn", low=-448, high=448),
            "a_scale": opsieve.Input("m", low=1e-4, high=1),
            "b_scale": opsieve.Input("n", low=1e-4, high=1),
        },
        dims={"m": range(1, 129), "n": range(8, 129, 8), "k": range(16, 513, 16)},
    ),
]
