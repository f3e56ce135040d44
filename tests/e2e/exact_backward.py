"""ATen's backward operators, as gradients of the operators of exact.py.

What the forward pass saved is an operand, and need not fit the input. So where a backward operator
takes such results, a stand-in for the forward operator changes as that would at the saved values.
"""

import functools

import exact
import exact_gradients
import exact_products
import exact_reductions
import numpy as np
from exact_numbers import WIDE, exp, sqrt, value, with_value
from exact_reductions import affine, mean, total


def moved(x):
    return with_value(x, WIDE(0))


def elu(x, is_result=False, alpha=1, scale=1, input_scale=1):
    if not is_result:
        return exact.IN_EXTENDED_PRECISION["elu"](x, alpha, scale, input_scale)
    return moved(x) * np.where(x > 0, scale, input_scale * (value(x) + WIDE(alpha) * scale))


def softmax(y, dim):
    return value(y) * (moved(y) - total(value(y) * moved(y), dim, True))


def log_softmax(y, dim):
    return moved(y) - total(exp(value(y)) * moved(y), dim, True)


def normalized(x, dims, centre, rstd):
    """rstd is (variance + eps)^(-1/2), so its slope by the variance is -rstd³/2."""
    spread = mean((x if centre is None else x - centre) ** 2, dims, True)
    centred = x if centre is None else x - with_value(mean(x, dims, True), centre)
    return centred * (rstd - rstd**3 / 2 * moved(spread))


def layer_norm(x, weight, bias, centre, rstd, normalized_shape):
    dims = list(range(-len(normalized_shape), 0))
    return affine(normalized(x, dims, centre, rstd), weight, bias)


def group_norm(x, weight, bias, centre, rstd, num_groups):
    normalize = functools.partial(
        normalized, dims=-1, centre=centre[..., None], rstd=rstd[..., None]
    )
    return exact_reductions.in_groups(normalize, x, weight, bias, num_groups)


def batch_norm(x, running_mean, running_var, weight, bias, centre, rstd, training=False, eps=1e-5):
    x = np.moveaxis(x, 1, -1)
    if training:
        y = normalized(x, list(range(x.ndim - 1)), centre, rstd)
    else:
        y = (x - running_mean) / sqrt(running_var + eps)
    return np.moveaxis(affine(y, weight, bias), -1, 1)


def nll_loss(x, target, weight, total_weight, **args):
    return exact_reductions.nll_loss(x, target, weight, total_weight=total_weight, **args)


def max_pool(dims, x, indices, **_):
    lead = x.shape[:-dims]
    places = indices.astype(int).reshape(*lead, -1)
    return np.take_along_axis(moved(x).reshape(*lead, -1), places, -1)


def attention(q, k, v, mask, out, logsumexp, **args):
    """out = Σ p·v with p = exp(score - logsumexp), so a score moves it by p·(v - out)."""
    scores, v = exact_products.scores_and_values(q, k, v, mask, **args)
    p = exp(value(scores) - logsumexp[..., None])
    by_scores = (p * moved(scores))[..., None] * (value(v)[..., None, :, :] - out[..., None, :])
    return by_scores.sum(-2) + exact_products.matmul(p, moved(v))


STAND_INS = {
    "sigmoid": lambda y: moved(y) * value(y) * (1 - value(y)),
    "tanh": lambda y: moved(y) * (1 - value(y)) * (1 + value(y)),
    "hardtanh": exact.IN_EXTENDED_PRECISION["clamp"],
    "elu": elu,
    "softmax": softmax,
    "log_softmax": log_softmax,
    "nll_loss": nll_loss,
    "layer_norm": layer_norm,
    "rms_norm": lambda x, weight, rstd, **args: layer_norm(x, weight, None, None, rstd, **args),
    "group_norm": group_norm,
    "batch_norm": batch_norm,
    "scaled_dot_product_attention": attention,
    **{
        f"{prefix}max_pool{dims}d": functools.partial(max_pool, dims)
        for prefix in ("", "adaptive_")
        for dims in (2, 3)
    },
}
# How many saved results follow grad_output.
SAVED = {
    **dict.fromkeys(["layer_norm", "group_norm", "batch_norm", "scaled_dot_product_attention"], 2),
    **dict.fromkeys(["rms_norm", "nll_loss", *(op for op in STAND_INS if "max_pool" in op)], 1),
}
# The inputs that it has gradients for, if not just the first.
GRADIENTS = {
    **{op: (0, 1, 2) for op in exact_products.OPERATORS if op.startswith("conv")},
    **dict.fromkeys(["layer_norm", "group_norm", "scaled_dot_product_attention"], (0, 1, 2)),
    **dict.fromkeys(["rms_norm", "grid_sample"], (0, 1)),
    **dict.fromkeys(["embedding", "embedding_bag"], (1,)),
    "batch_norm": (0, 3, 4),
}


def is_backward(op):
    return op.endswith("_backward") and op not in exact.IN_EXTENDED_PRECISION


def differentiated(backward, inputs, args):
    """The forward call, and the input that each result is the gradient of."""
    op, args = backward.removesuffix("_backward"), dict(args)
    inputs = exact.widened(op, inputs)
    grad = inputs.pop(-1 - SAVED.get(op, 0))
    mask = zip(GRADIENTS.get(op, (0,)), args.pop("output_mask", [1] * 3))
    wanted = [i for i, asked in mask if asked and inputs[i] is not None]
    forward = functools.partial(STAND_INS.get(op) or exact_gradients.forward_of(op), **args)
    return exact_gradients.Differentiated(op, forward, inputs, [grad]), wanted
