"""The reductions, selections, norms and losses of exact.py."""

from fractions import Fraction

import numpy as np
from exact_elementwise import log_of_1_plus_exp
from exact_numbers import (
    WIDE,
    Dual,
    by_name,
    change,
    exp,
    expm1,
    has_objects,
    log1p,
    place_of_greatest,
    sqrt,
    value,
    with_value,
)

# The bits of the significand, and the exponent that frexp gives the least normal value.
PRECISIONS = {"float16": (11, -13), "bfloat16": (8, -125), "float32": (24, -125)}


def axes(x, dim):
    return None if dim in (None, []) or x.ndim == 0 else tuple(np.atleast_1d(dim))


def total(x, dim=None, keepdim=False, dtype=None):
    x = np.asarray(x)
    return np.asarray(x.sum(axes(x, dim), keepdims=keepdim))


def mean(x, dim=None, keepdim=False, dtype=None):
    return total(x, dim, keepdim) / total(np.ones(x.shape), dim, keepdim)


def var(x, dim=None, unbiased=True, keepdim=False, correction=None):
    count = total(np.ones(x.shape), dim, keepdim)
    divisor = np.where(count > 0, count - (unbiased if correction is None else correction), 0)
    return total(abs(x - mean(x, dim, True)) ** 2, dim, keepdim) / np.maximum(divisor, 0)


def with_mean(spread):
    return lambda x, **args: [
        spread(x, **args),
        mean(x, args.get("dim"), args.get("keepdim", False)),
    ]


def std(x, **args):
    """A constant row has a kink, from which it grows as the deviation of the changes."""
    variance = var(x, **args)
    if not has_objects(x):
        return sqrt(variance)
    one = np.frompyfunc(lambda v, slope: Dual(0, slope) if v == 0 else sqrt(v), 2, 1)
    return one(variance, np.sqrt(var(change(x), **args)))


def prod(x, dim=None, keepdim=False):
    return x.prod(axes(x, dim), keepdims=keepdim)


def of_truths(reduce):
    """For these an empty list names no dimension."""
    return lambda x, dim=None, keepdim=False: reduce(
        x != 0, () if dim == [] else axes(x, dim), keepdims=keepdim
    )


def running(function):
    return lambda x, dim, dtype=None: function(np.atleast_1d(x), dim).reshape(x.shape)


def extreme(sign):
    def along(x, dim, keepdim=False):
        rows = np.atleast_1d(x)
        places = place_of_greatest(sign * rows, dim)
        results = [np.take_along_axis(rows, places, dim), places]
        return [y if keepdim and x.ndim else y.squeeze(dim) for y in results]

    return along


def running_extreme(sign):
    """Of equal values it takes the last."""

    def along(x, dim):
        rows = np.moveaxis(np.atleast_1d(x), dim, -1)
        places = [i - place_of_greatest(sign * rows[..., i::-1]) for i in range(rows.shape[-1])]
        places = np.concatenate([np.zeros((*rows.shape[:-1], 0), int), *places], -1)
        results = (np.take_along_axis(rows, places, -1), places)
        return [np.moveaxis(y, -1, dim).reshape(x.shape) for y in results]

    return along


def vector_norm(x, ord=2, dim=None, keepdim=False):
    sizes, ord = np.asarray(abs(x)), float(ord)
    if ord == 0:
        return total(value(x) != 0, dim, keepdim).astype(WIDE)
    if np.isinf(ord):
        return (np.max if ord > 0 else np.min)(sizes, axes(x, dim), keepdims=keepdim)
    powers = total(sizes ** WIDE(ord), dim, keepdim)
    # Where all are zero, it grows as the one that moves.
    return np.where(value(powers) == 0, total(sizes, dim, keepdim), powers ** (1 / WIDE(ord)))


def cdist(a, b, p=2, compute_mode=None):
    return vector_norm(a[..., :, None, :] - b[..., None, :, :], p, -1)


def pdist(x, p=2):
    first, second = np.triu_indices(len(x), 1)
    return vector_norm(x[first] - x[second], p, -1)


def log_of_shifted_sum(x, dim):
    """The greatest value, and logsumexp less that."""
    top = value(x).max(axes(x, dim), keepdims=True, initial=-np.inf)
    shifted = x - top
    at_top = value(shifted) == 0
    rest = total(np.where(at_top, expm1(shifted), exp(shifted)), dim, True)
    return top, log1p(rest + (total(at_top, dim, True) - 1))


def cast(x, dtype):
    """The values with the precision of a dtype. Slopes pass through."""
    name = str(dtype).removeprefix("torch.")
    if name not in PRECISIONS:
        return x
    bits, least_exponent = PRECISIONS[name]
    spacing = np.ldexp(WIDE(1), np.maximum(np.frexp(value(x))[1], least_exponent) - bits)
    rounded = np.rint(value(x) / spacing) * spacing
    overflows = abs(rounded) >= np.ldexp(WIDE(1), 3 - least_exponent)
    rounded = np.where(overflows, np.copysign(np.inf, rounded), rounded)
    return np.asarray(with_value(x, rounded), object) if has_objects(x) else rounded


def log_softmax(x, dim, dtype=None):
    x = cast(x, dtype)
    top, rest = log_of_shifted_sum(x, dim)
    return x - top - rest


def logsumexp(x, dim, keepdim=False):
    top, rest = log_of_shifted_sum(x, dim)
    return total(np.where(np.isinf(top), top, top + rest), dim, keepdim)


def histc(x, bins=100, min=0, max=0):
    low, high = (Fraction(min), Fraction(max))
    values = [Fraction(float(value)) for value in x.flat if np.isfinite(value)]
    if low == high:
        low, high = sorted(values or [low])[0], sorted(values or [high])[-1]
    if low == high:
        low, high = low - 1, high + 1
    places = [int((value - low) * bins / (high - low)) for value in values if low <= value <= high]
    return np.bincount(np.minimum(np.array(places, int), bins - 1), minlength=bins)


def sort(x, dim=-1, descending=False, stable=False):
    rows = np.atleast_1d(x)
    values, changes = value(rows), change(rows)
    keys = (-changes, -values, ~np.isnan(values)) if descending else (changes, values)
    order = np.lexsort(keys, dim)
    return [y.reshape(x.shape) for y in (np.take_along_axis(rows, order, dim), order)]


def topk(x, k, dim=-1, largest=True, sorted=True):
    return [y.take(range(k), dim) if x.ndim else y for y in sort(x, dim, largest)]


def reduced(losses, reduction, count=None):
    count = WIDE(np.size(losses)) if count is None else count
    return {"none": losses, "sum": total(losses), "mean": total(losses) / count}[reduction]


def class_weights(target, weight, ignore_index):
    counts = target != ignore_index
    target = np.where(counts, target, 0).astype(int)
    return counts, target, np.where(counts, WIDE(1) if weight is None else weight[target], 0)


def nll_loss(x, target, weight=None, ignore_index=-100, reduction="mean", total_weight=None):
    counts, target, weights = class_weights(target, weight, ignore_index)
    axis = min(x.ndim - 1, 1)
    picked = np.take_along_axis(x, np.expand_dims(target, axis), axis).squeeze(axis)
    count = weights.sum() if total_weight is None else total_weight
    return reduced(np.where(counts, -weights * picked, WIDE(0)), reduction, count)


def cross_entropy(x, target, weight=None, ignore_index=-100, reduction="mean", label_smoothing=0):
    axis = min(x.ndim - 1, 1)
    logs = log_softmax(x, axis)
    losses = nll_loss(logs, target, weight, ignore_index, "none")
    counts, _, weights = class_weights(target, weight, ignore_index)
    if label_smoothing:
        even = -mean(affine(np.moveaxis(logs, axis, -1), weight, None), -1)
        share = WIDE(label_smoothing)
        losses = (1 - share) * losses + share * np.where(counts, even, WIDE(0))
    return reduced(losses, reduction, weights.sum())


def binary_cross_entropy_with_logits(x, target, weight=None, pos_weight=None, reduction="mean"):
    if_true = affine(target * log_of_1_plus_exp(-x), pos_weight, None)
    return reduced(affine(if_true + (1 - target) * log_of_1_plus_exp(x), weight, None), reduction)


def affine(x, weight, bias):
    return x * (1 if weight is None else weight) + (0 if bias is None else bias)


def layer_norm(x, weight, bias, normalized_shape, eps=1e-5):
    dims = list(range(-len(normalized_shape), 0))
    return affine((x - mean(x, dims, True)) / sqrt(var(x, dims, False, True) + eps), weight, bias)


def rms_norm(x, weight, normalized_shape, eps=2**-23):
    dims = list(range(-len(normalized_shape), 0))
    return affine(x / sqrt(mean(x * x, dims, True) + eps), weight, None)


def in_groups(normalize, x, weight, bias, num_groups):
    y = normalize(x.reshape(len(x), num_groups, -1)).reshape(x.shape)
    return np.moveaxis(affine(np.moveaxis(y, 1, -1), weight, bias), -1, 1)


def group_norm(x, weight, bias, num_groups, eps=1e-5):
    return in_groups(lambda y: layer_norm(y, None, None, [1], eps), x, weight, bias, num_groups)


def batch_norm(x, centre, spread, weight, bias, training=False, momentum=0.1, eps=1e-5):
    x = np.moveaxis(x, 1, -1)
    dims = list(range(x.ndim - 1))
    pairs = [(centre, mean(x, dims)), (spread, var(x, dims))] if centre is not None else []
    running = [(1 - momentum) * old + momentum * new for old, new in pairs]
    if training:
        centre, spread = mean(x, dims), var(x, dims, False)
    return [
        np.moveaxis(affine((x - centre) / sqrt(spread + eps), weight, bias), -1, 1),
        *running,
    ]


def statistics(rows, eps):
    return [mean(rows, -1), 1 / sqrt(var(rows, -1, False) + eps)]


def layer_norm_statistics(x, weight, bias, normalized_shape, eps=1e-5):
    return statistics(x.reshape(-1, np.prod(normalized_shape, dtype=int)), eps)


def rms_norm_statistics(x, weight, normalized_shape, eps=None):
    rows = x.reshape(-1, np.prod(normalized_shape, dtype=int))
    return 1 / sqrt(mean(rows * rows, -1) + (2**-23 if eps is None else eps))


def group_norm_statistics(x, weight, bias, num_groups, eps=1e-5):
    return statistics(x.reshape(len(x) * num_groups, -1), eps)


def batch_norm_statistics(x, weight, bias, eps=1e-5):
    return statistics(np.moveaxis(x, 1, 0).reshape(x.shape[1], -1), eps)


def safe_softmax(x, dim, **args):
    hidden = (x == -np.inf).all(dim if x.ndim else None, keepdims=True)
    return np.where(hidden, WIDE(0), exp(log_softmax(x, dim, **args)))


OPERATORS = {
    **by_name(mean, var, std, prod, vector_norm, cdist, pdist, log_softmax, logsumexp, histc),
    **by_name(sort, topk, nll_loss, cross_entropy, binary_cross_entropy_with_logits),
    **by_name(layer_norm, rms_norm, group_norm, batch_norm),
    **by_name(layer_norm_statistics, rms_norm_statistics),
    **by_name(group_norm_statistics, batch_norm_statistics),
    "_safe_softmax": safe_softmax,
    "sum": total,
    "cumsum": running(np.cumsum),
    "cumprod": running(np.cumprod),
    "cummax": running_extreme(1),
    "cummin": running_extreme(-1),
    "max": extreme(1),
    "min": extreme(-1),
    "amax": lambda x, dim=None, keepdim=False: x.max(axes(x, dim), keepdims=keepdim),
    "amin": lambda x, dim=None, keepdim=False: x.min(axes(x, dim), keepdims=keepdim),
    "argmax": lambda x, dim=None, keepdim=False: x.argmax(dim, keepdims=keepdim),
    "argmin": lambda x, dim=None, keepdim=False: x.argmin(dim, keepdims=keepdim),
    "any": of_truths(np.any),
    "all": of_truths(np.all),
    "std_mean": with_mean(std),
    "var_mean": with_mean(var),
    "softmax": lambda x, **args: exp(log_softmax(x, **args)),
    "mse_loss": lambda x, target, reduction="mean": reduced((x - target) ** 2, reduction),
}
