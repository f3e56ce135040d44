"""The pooling, folding and resampling of exact.py."""

import functools
import itertools
import math
from fractions import Fraction

import numpy as np
from exact_elementwise import clamp
from exact_numbers import WIDE, NoVerdict, by_name, change, place_of_greatest, value, wide


def each(dims, *args):
    """The arguments of each dimension."""
    return zip(*(np.broadcast_to(arg, dims).tolist() for arg in args))


def sliding_windows(lengths, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False):
    """The places of each window along each dimension, as far as the padding goes."""

    def along(n, size, step, margin, gap):
        reach = (size - 1) * gap + 1
        starts = range(-margin, n + margin - reach + (step if ceil_mode else 1), step)
        return [
            range(at, min(at + reach, n + margin), gap) for at in starts if at < n or not ceil_mode
        ]

    settings = each(len(lengths), lengths, kernel_size, stride or kernel_size, padding, dilation)
    return list(itertools.starmap(along, settings))


def adaptive_windows(lengths, output_size):
    return [
        [range(i * n // count, -(-(i + 1) * n // count)) for i in range(count)]
        for n, count in each(len(lengths), lengths, output_size)
    ]


def pooled(x, windows, reduce):
    """`reduce` takes a window's values, their places in the image, and its size with padding."""
    lead, image = x.shape[: -len(windows)], x.shape[-len(windows) :]
    flat, numbers = x.reshape(*lead, math.prod(image)), np.arange(math.prod(image)).reshape(image)
    results = []
    for window in itertools.product(*windows):
        inside = ([i for i in places if 0 <= i < n] for places, n in zip(window, image))
        places = numbers[np.ix_(*inside)].ravel()
        results.append(reduce(flat[..., places], places, math.prod(map(len, window))))
    return [np.concatenate(y, -1).reshape(*lead, *map(len, windows)) for y in zip(*results)]


def max_pool(dims, windows, x, return_indices=False, **args):
    def greatest(values, places, _):
        if not len(places):
            if return_indices and x.dtype != object:
                raise NoVerdict("a window that holds only padding has no index")
            return [np.full((*values.shape[:-1], 1), WIDE("-inf"))] * 2
        at = place_of_greatest(values)
        return np.take_along_axis(values, at, -1), places[at]

    return pooled(x, windows(x.shape[-dims:], **args), greatest)[: 1 + return_indices]


def avg_pool(dims, windows, x, count_include_pad=True, divisor_override=None, **args):
    def mean(values, places, size):
        count = divisor_override or (size if count_include_pad else len(places))
        return [values.sum(-1, keepdims=True) / WIDE(count)]

    return pooled(x, windows(x.shape[-dims:], **args), mean)


def fold(x, output_size, kernel_size, dilation=1, padding=0, stride=1):
    image, taps = each(2, output_size), math.prod(np.broadcast_to(kernel_size, 2))
    (height,), (width,) = image
    windows = sliding_windows((height, width), kernel_size, stride, padding, dilation)
    columns = x.reshape(*x.shape[:-2], x.shape[-2] // taps, taps, x.shape[-1])
    y = np.zeros((*columns.shape[:-2], height, width), x.dtype)
    for block, window in enumerate(itertools.product(*windows)):
        for tap, (i, j) in enumerate(itertools.product(*window)):
            if 0 <= i < height and 0 <= j < width:
                y[..., i, j] += columns[..., tap, block]
    return y


def taps_around(start, rest, cubic):
    """The places that the point start + rest reads, and their weights. A of the cubic is -3/4."""
    if not cubic:
        return [(start, 1 - rest), (start + 1, rest)]
    near = [(5 * t - 9) * t * t / 4 + 1 for t in (rest, 1 - rest)]
    far = [-3 * (t - 1) * (t - 2) * (t - 2) / 4 for t in (1 + rest, 2 - rest)]
    return list(zip(range(start - 1, start + 3), (far[0], *near, far[1])))


def interpolation_taps(i, n, count, factor, mode, align_corners):
    step = Fraction(n, count) if factor is None else 1 / Fraction(factor)
    centre = (i + Fraction(1, 2)) * step
    if mode.startswith("nearest"):
        return [(math.floor(i * step if mode == "nearest" else centre), Fraction(1))]
    at = Fraction(i * (n - 1), max(count - 1, 1)) if align_corners else centre - Fraction(1, 2)
    at = at if mode == "bicubic" else max(at, 0)
    return taps_around(math.floor(at), Fraction(at % 1), mode == "bicubic")


def interpolate(x, size=None, scale_factor=None, mode="nearest", align_corners=None):
    lengths = x.shape[2:]
    size = [math.floor(n * scale_factor) for n in lengths] if size is None else size
    if mode == "area":
        return avg_pool(len(lengths), adaptive_windows, x, output_size=size)
    for dim, (n, count) in enumerate(each(len(lengths), lengths, size), 2):
        rows = (
            interpolation_taps(i, n, count, scale_factor, mode, align_corners) for i in range(count)
        )
        planes = [
            sum(x.take(clamp(at, 0, n - 1), dim) * wide(weight) for at, weight in taps if weight)
            for taps in rows
        ]
        x = np.stack(planes, dim)
    return x


def floor(x):
    return math.floor(value(x)) - bool(value(x) % 1 == 0 and change(x) < 0)


def grid_taps(point, n, mode, padding_mode, align_corners):
    def padded(at):
        low, span = (0, n - 1) if align_corners else (-0.5, n)
        if padding_mode == "reflection" and span:
            at = at - floor((at - low) / WIDE(2 * span)) * WIDE(2 * span)
            at = min(at, 2 * (low + span) - at)
        return at if padding_mode == "zeros" else min(max(at, WIDE(0)), WIDE(n - 1))

    if not abs(value(point)) < 2**40:
        raise NoVerdict("a point of the grid is too far out")
    at = (point + 1) / 2 * (n - 1) if align_corners else ((point + 1) * n - 1) / 2
    at = at if mode == "bicubic" else padded(at)
    if mode == "nearest":
        taps = [(np.rint(value(at)), 1)]
    else:
        taps = taps_around(floor(at), at - floor(at), mode == "bicubic")
    taps = [(padded(i) if mode == "bicubic" else i, weight) for i, weight in taps if weight != 0]
    return [(int(i), weight) for i, weight in taps if 0 <= i < n]


def grid_sample(x, grid, mode="bilinear", padding_mode="zeros", align_corners=False):
    y = np.zeros((*x.shape[:2], *grid.shape[1:-1]), np.result_type(x, grid))
    for sample, *place in np.ndindex(grid.shape[:-1]):
        points = zip(grid[(sample, *place)][::-1], x.shape[2:])
        along = [grid_taps(*point, mode, padding_mode, align_corners) for point in points]
        for taps in itertools.product(*along):
            places, weights = zip(*taps)
            y[(sample, slice(None), *place)] += x[(sample, slice(None), *places)] * math.prod(
                weights
            )
    return y


OPERATORS = {
    **by_name(fold, interpolate, grid_sample),
    **{
        f"{prefix}{pool.__name__}{dims}d": functools.partial(pool, dims, windows)
        for prefix, windows in (("", sliding_windows), ("adaptive_", adaptive_windows))
        for pool in (max_pool, avg_pool)
        for dims in (1, 2, 3)
    },
}
