"""One step of decoding, with grouped heads, over a KV cache that is kept in pages."""

import functools

import torch
import triton
import triton.language as tl

import opsieve
from opsieve import Between, Input


@triton.jit
def attend(
    q, keys, values, table, lengths, out, scale, pages_per_sequence, HEADS: tl.constexpr,
    GROUP: tl.constexpr, PAGE: tl.constexpr, D: tl.constexpr, MISTAKE: tl.constexpr,
):  # fmt: skip
    sequence, head = tl.program_id(0), tl.program_id(1)
    row = (sequence * HEADS * GROUP + head) * D + tl.arange(0, D)
    query = tl.load(q + row).to(tl.float32)
    own = head % HEADS if MISTAKE else head // GROUP
    length = tl.load(lengths + sequence)
    greatest, total, weighted = -float("inf"), 0.0, tl.zeros([D], tl.float32)
    start = 0
    while start < length:
        page = tl.load(table + sequence * pages_per_sequence + start // PAGE)
        slots = page * PAGE + tl.arange(0, PAGE)
        places = (slots[:, None] * HEADS + own) * D + tl.arange(0, D)
        scores = tl.sum(tl.load(keys + places).to(tl.float32) * query, 1) * scale
        scores = tl.where(start + tl.arange(0, PAGE) < length, scores, -float("inf"))
        new_greatest = tl.maximum(greatest, tl.max(scores))
        weights, rescale = tl.exp(scores - new_greatest), tl.exp(greatest - new_greatest)
        weighted = weighted * rescale + tl.sum(weights[:, None] * tl.load(values + places), 0)
        greatest, total = new_greatest, total * rescale + tl.sum(weights)
        start += PAGE
    tl.store(out + row, weighted / total)


def launch(q, keys, values, table, lengths, scale, mistake=False):
    """The mistake pairs a query's head with the wrong head of the cache."""
    out = torch.empty_like(q)
    _, page, heads, d = keys.shape
    sizes = (heads, q.shape[1] // heads, page, d)
    attend[q.shape[:2]](
        q, keys, values, table, lengths, out, scale, table.shape[1], *sizes, mistake
    )
    return out


def reference(q, keys, values, table, lengths, scale):
    group, rows = q.shape[1] // keys.shape[2], []
    for query, pages, length in zip(q.float(), table, lengths.tolist()):
        k, v = (x[pages].flatten(0, 1)[:length].repeat_interleave(group, 1) for x in (keys, values))
        weights = (torch.einsum("hd,thd->ht", query, k.float()) * scale).softmax(-1)
        rows.append(torch.einsum("ht,thd->hd", weights, v.float()))
    return torch.stack(rows).to(q.dtype)


takes = opsieve.kernel(
    reference=reference,
    inputs={
        "q": "b g*h d",
        "keys": "pages page h d",
        "values": "pages page h d",
        "table": Input("b m", indexes="pages", distinct=True, dtype="int32"),
        "lengths": Input("b", lengths="m*page", dtype="int32"),
    },
    dims={
        "b": Between(1, 3),
        "g": [1, 2, 4],
        "h": [1, 2],
        "m": Between(1, 4),
        "pages": Between(1, 16),
        "page": [4, 16],
        "d": [16, 64],
    },
    args={"scale": Between(0.05, 1.0)},
    dtypes=["float16", "float32"],
    contiguous=True,
)
paged_attention = takes(launch)
with_a_mistake = functools.partial(launch, mistake=True)
