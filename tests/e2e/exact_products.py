"""The matrix products, convolutions and attention of exact.py."""

import numpy as np
from exact_numbers import WIDE, by_name, exp, sqrt, value, wide
from exact_reductions import affine, log_softmax, logsumexp


def matmul(a, b):
    if b.ndim == 1:
        return (a * b).sum(-1)
    if a.ndim == 1:
        return (a[:, None] * b).sum(-2)
    return (a[..., :, :, None] * b[..., None, :, :]).sum(-2)


def addmm(x, a, b, beta=1, alpha=1):
    return (wide(beta) * x if beta else 0) + wide(alpha) * matmul(a, b)


def convolution(x, weight, bias, stride=1, padding=0, dilation=1, groups=1):
    dims = weight.ndim - 2
    stride, dilation = np.broadcast_to(stride, dims), np.broadcast_to(dilation, dims)
    reach = (np.array(weight.shape[2:]) - 1) * dilation
    if isinstance(padding, str):
        margins = [(n // 2, n - n // 2) for n in reach * (padding == "same")]
    else:
        margins = [(n, n) for n in np.broadcast_to(padding, dims)]
    x = np.pad(x, [(0, 0)] * (x.ndim - dims) + margins)
    taps = np.lib.stride_tricks.sliding_window_view(x, reach + 1, tuple(range(-dims, 0)))
    taps = taps[(..., *(slice(None, None, step) for step in (*stride, *dilation)))]
    channel = -2 * dims - 1
    planes = [
        (part * kernel[(slice(None), *[None] * dims)]).sum((channel, *range(-dims, 0)))
        for part, kernels in zip(np.split(taps, groups, channel), np.split(weight, groups))
        for kernel in kernels
    ]
    return np.stack(planes, -dims - 1) + (0 if bias is None else bias.reshape(-1, *[1] * dims))


def transposed_convolution(
    x, weight, bias, stride=1, padding=0, output_padding=0, groups=1, dilation=1
):
    """Each tap of each filter adds a scaled copy of the input to the result."""
    dims = weight.ndim - 2
    stride, padding, extra, dilation = (
        np.broadcast_to(arg, dims) for arg in (stride, padding, output_padding, dilation)
    )
    lead, lengths = x.shape[: -dims - 1], np.array(x.shape[-dims:])
    span = (lengths - 1) * stride + 1
    full = span + (np.array(weight.shape[2:]) - 1) * dilation + extra
    filters, per_group = weight.shape[1], len(weight) // groups
    y = np.zeros((*lead, filters * groups, *full), np.result_type(x, weight))
    for channel, own, *tap in np.ndindex(weight.shape):
        places = map(slice, tap * dilation, tap * dilation + span, stride)
        plane = x[(..., channel, *[slice(None)] * dims)] * weight[(channel, own, *tap)]
        y[(..., channel // per_group * filters + own, *places)] += plane
    y = y[(..., *map(slice, padding, full - padding))]
    return y + (0 if bias is None else bias.reshape(-1, *[1] * dims))


def scores_and_values(q, k, v, mask, dropout_p=0, is_causal=False, scale=None, enable_gqa=False):
    if enable_gqa:
        k, v = (np.repeat(x, q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scale = 1 / sqrt(WIDE(q.shape[-1])) if scale is None else scale
    scores = matmul(q, k.swapaxes(-1, -2)) * scale
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    if is_causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    return scores, v


def attention(*operands, **args):
    """A row that is masked throughout gives zeros."""
    scores, v = scores_and_values(*operands, **args)
    hidden = (value(scores) == -np.inf).all(-1, keepdims=True)
    return matmul(np.where(hidden, WIDE(0), exp(log_softmax(scores, -1))), v)


def attention_logsumexp(*operands, **args):
    return logsumexp(scores_and_values(*operands, **args)[0], -1).reshape(-1)


OPERATORS = {
    **by_name(matmul, addmm, attention_logsumexp),
    **{f"conv{dims}d": convolution for dims in (1, 2, 3)},
    **{f"conv_transpose{dims}d": transposed_convolution for dims in (1, 2, 3)},
    "mm": matmul,
    "bmm": matmul,
    "baddbmm": addmm,
    "linear": lambda x, weight, bias=None: affine(matmul(x, weight.T), None, bias),
    "scaled_dot_product_attention": attention,
}
