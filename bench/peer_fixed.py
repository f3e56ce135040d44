"""Fixed shapes, uniform values and a tolerance, as the tests of a back end have them."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import torch
from calls import Call, Results, on_torch

SHAPES = [(1,), (64, 10), (32, 3, 3), (2, 64, 7, 7), (2, 0, 2)]
DTYPES = [torch.float16, torch.float32, torch.int32]


def calls(op: str) -> Iterator[Call]:
    for shape, dtype in itertools.product(SHAPES, DTYPES):
        a, b = (torch.empty(shape).uniform_(1, 100).to(dtype) for _ in range(2))
        floats, dims = dtype.is_floating_point, range(len(shape))
        if op in ("mul", "div"):
            modes = ["trunc", "floor", *[None] * floats]
            for args in [{"rounding_mode": mode} for mode in modes] if op == "div" else [{}]:
                yield Call(op, [a, b], args)
                yield Call(op, [a, 3], args)
                yield Call(op, [a.clone(), b], args, in_place=True)
                yield Call(op, [a, b], args, out=torch.ones(2, 2, dtype=dtype))
        if op == "std_mean" and floats:
            for dim, unbiased, keepdim in itertools.product(dims, [True, False], [True, False]):
                yield Call(op, [a], {"dim": dim, "unbiased": unbiased, "keepdim": keepdim})
        if op == "topk":
            for dim, largest in itertools.product(dims, [True, False]):
                yield Call(op, [a], {"k": min(5, shape[dim]), "dim": dim, "largest": largest})
        if op == "sum" or (op == "softmax" and floats):
            yield from (Call(op, [a], {"dim": dim}) for dim in dims)
        if op == "relu":
            yield Call(op, [a - 50])
        if op == "where":
            yield Call(op, [a > b, a, b])
        if op == "cat":
            yield from (Call(op, [[a, b]], {"dim": dim}) for dim in dims)
        if op == "mm" and len(shape) == 2 and floats:
            yield from (Call(op, [a / 10, b.T / 10]), Call(op, [a.T / 10, b / 10]))
        if op == "index_select":
            yield Call(op, [a, torch.randint(shape[0], [4])], {"dim": 0})


def compare(call: Call, results: Results) -> None:
    """Against the CPU, in float32 for float16."""
    dtype = call.tensors()[-1 if call.op == "where" else 0].dtype
    wanted = on_torch(call.converted(lambda x: x.float() if x.dtype == torch.half else x.clone()))
    tolerance = 1e-3 if dtype == torch.half else 1e-4
    # Tied values may have either index.
    for got, right in zip(results[:1] if call.op == "topk" else results, wanted):
        right = right.to(dtype) if right.is_floating_point() else right
        torch.testing.assert_close(got, right, rtol=tolerance, atol=tolerance, equal_nan=True)
