"""The views, copies and indexing of exact.py."""

import math

import numpy as np
from exact_numbers import WIDE, NoVerdict, by_name, value, wide

VIEWS = {
    "slice": lambda x, dim=0, start=None, end=None, step=1: x.take(
        np.arange(x.shape[dim])[start:end:step], dim
    ),
    "select": lambda x, dim, index: x.take(index, dim),
    "diagonal": lambda x, offset=0, dim1=0, dim2=1: x.diagonal(offset, dim1, dim2),
    "permute": lambda x, dims: x.transpose(dims),
    "expand": lambda x, size: np.broadcast_to(
        x, [x.shape[d] if n == -1 else n for d, n in enumerate(size, -len(size))]
    ),
    "reshape": lambda x, shape: x.reshape(shape),
    "as_strided": lambda x, size, stride, offset=0: x.ravel()[
        offset + sum(i * step for i, step in zip(np.indices(size), stride))
    ],
}


def places_in(x):
    return np.arange(x.size).reshape(x.shape)


def written(x, places, source, combine=None, include_self=True):
    """A copy of x, with `source` at its row-major places. `combine` takes all that meet in one."""
    y = x.astype(np.result_type(x, np.asarray(source))).ravel()
    met = {}
    for place, term in zip(np.ravel(places), np.broadcast_to(source, np.shape(places)).flat):
        met.setdefault(place, [y[place]] if combine and include_self else []).append(term)
    for place, terms in met.items():
        if not combine and any(term != terms[0] for term in terms[1:]):
            raise NoVerdict("different values are written to one place")
        y[place] = combine(np.array(terms, y.dtype)) if combine else terms[0]
    return y.reshape(x.shape)


def scattered_into(view):
    return lambda x, source, **args: written(x, view(places_in(x), **args), source)


def through(view):
    """The view. A source is written through it, and then the input is updated."""

    def run(x, source=None, **args):
        if source is None:
            return view(x, **args)
        x = scattered_into(view)(x, source, **args)
        return [view(x, **args), x]

    return run


def pad(x, pad, mode="constant", value=None):
    margins = [(0, 0)] * (x.ndim - len(pad) // 2) + list(zip(pad[::2], pad[1::2]))[::-1]
    for dim, (before, after) in enumerate(margins):
        n = x.shape[dim]
        at = np.arange(-before, n + after)
        if mode == "constant":
            filling = np.full((*x.shape[:dim], 1, *x.shape[dim + 1 :]), wide(value or 0))
            x, at = np.concatenate([x, filling], dim), np.where((at >= 0) & (at < n), at, n)
        elif mode == "circular":
            start, kept = max(-before, 0), n + min(before, 0) + min(after, 0)
            at = start + (at - start) % max(kept, 1)
        else:
            at = n - 1 - abs(n - 1 - abs(at)) if mode == "reflect" else at.clip(0, n - 1)
        x = x.take(at, dim)
    return x


def cat(parts, dim=0):
    return np.concatenate([x for x in parts if x.shape != (0,)] or parts, dim)


def arange(_, end, start=0, step=1):
    return WIDE(start) + np.arange(math.ceil((end - start) / step)) * WIDE(step)


def gather(x, index, dim):
    places = list(np.indices(np.atleast_1d(index).shape))
    places[dim] = index.astype(int)
    return np.reshape(np.atleast_1d(x)[tuple(places)], index.shape)


def index_select(x, index, dim):
    taken = np.atleast_1d(x).take(np.atleast_1d(index).astype(int), dim)
    return taken if x.ndim else taken.reshape(())


def index_add(x, index, source, dim, alpha=1):
    places = np.atleast_1d(places_in(x)).take(np.atleast_1d(index).astype(int), dim)
    return written(x, places, source * wide(alpha), np.sum)


def scatter_reduce(x, index, source, dim, reduce=None, include_self=True):
    combine = {
        **{name: getattr(np, name) for name in ("sum", "prod", "amax", "amin")},
        "mean": lambda terms: terms.sum() / WIDE(len(terms)),
    }.get(reduce)
    if index.size == 0:
        return x
    if source.ndim:
        source = source[tuple(map(slice, np.atleast_1d(index).shape))].reshape(index.shape)
    return written(x, gather(places_in(x), index, dim), source, combine, include_self)


def index(x, indices):
    def entry(i):
        return slice(None) if i is None else i if i.dtype == bool else i.astype(int)

    return x[tuple(map(entry, indices))]


def index_put(x, indices, values, accumulate=False):
    return written(x, index(places_in(x), indices), values, np.sum if accumulate else None)


def masked_scatter(x, mask, source):
    x, mask = np.broadcast_arrays(x, mask != 0)
    return written(x, places_in(x)[mask], source.ravel()[: mask.sum()])


def embedding(indices, table, padding_idx=None, scale_grad_by_freq=False):
    """The arguments leave the values as they are, and scale how each row changes."""
    indices = indices.astype(int)
    if table.dtype == object:
        counts = np.bincount(indices.ravel(), minlength=len(table)).astype(WIDE)
        scales = 1 / np.maximum(counts, 1) if scale_grad_by_freq else np.ones(len(table))
        still = value(table)
        table = still + (table - still) * scales[:, None]
        if padding_idx is not None:
            table[padding_idx] = still[padding_idx]
    return table[indices]


def embedding_bag(
    indices,
    table,
    offsets=None,
    weights=None,
    mode="mean",
    include_last_offset=False,
    padding_idx=None,
):
    if indices.ndim == 2:
        ends = np.arange(len(indices) + 1) * indices.shape[1]
    else:
        ends = [*offsets.astype(int), *([] if include_last_offset else [len(indices)])]
    indices = indices.astype(int).ravel()
    rows = table[indices] if weights is None else table[indices] * weights.reshape(-1, 1)
    counts = indices != (-1 if padding_idx is None else padding_idx % len(table))
    y = np.zeros((len(ends) - 1, table.shape[1]), rows.dtype)
    for i, span in enumerate(map(slice, ends, ends[1:])):
        if len(bag := rows[span][counts[span]]):
            y[i] = bag.max(0) if mode == "max" else bag.sum(0) / (len(bag) if mode == "mean" else 1)
    return y


def full(x, value):
    return np.broadcast_to(value, x.shape)


OPERATORS = {
    **{name: through(view) for name, view in VIEWS.items()},
    **{f"{name}_scatter": scattered_into(VIEWS[name]) for name in ("slice", "select", "diagonal")},
    **by_name(pad, cat, arange, gather, index_select, index_add, scatter_reduce, index, index_put),
    **by_name(masked_scatter, embedding, embedding_bag),
    **dict.fromkeys(["full", "full_like", "fill_"], full),
    "zero_": lambda x: full(x, WIDE(0)),
    "split": lambda x, split_sizes, dim=0: np.split(x, np.cumsum(split_sizes)[:-1], dim),
    "stack": lambda parts, dim=0: np.stack(parts, dim),
    "tril": lambda x, diagonal=0: np.tril(x, diagonal),
    "triu": lambda x, diagonal=0: np.triu(x, diagonal),
    "flip": lambda x, dims: np.flip(x, dims) if x.ndim else x,
    "repeat": lambda x, repeats: np.tile(x, repeats),
    "scatter": scatter_reduce,
    "scatter_add": lambda *operands, dim: scatter_reduce(*operands, dim, "sum"),
    "nonzero": lambda x: np.argwhere(x != 0),
}
