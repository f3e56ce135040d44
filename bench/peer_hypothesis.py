"""Hypothesis with a float64 reference, as one who knows where kernels break would write it.

It draws dtypes, broadcasts, views, scalars, special values, arguments, `out` and in-place calls.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
from calls import Call, Results, Unsupported, on_torch
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

FLOATS = [torch.float32, torch.float16, torch.bfloat16, torch.float64]
NUMBERS = [*FLOATS, torch.int32, torch.int64, torch.int8, torch.uint8]
Draw = st.DrawFn


def shapes(draw: Draw, most: int, least_rank: int = 0) -> tuple[int, ...]:
    rank = draw(st.integers(least_rank, 4))
    side = int(most ** (1 / max(rank, 1)))
    return tuple(draw(st.integers(0, side)) for _ in range(rank))


def tensors(draw: Draw, dtype: torch.dtype, shape: tuple[int, ...], wild: bool = True) -> Any:
    """Without `wild`, floats are of a size whose sums do not overflow."""
    if dtype == torch.complex64:
        return torch.complex(*(tensors(draw, torch.float32, shape, False) for _ in range(2)))
    carrier = np.dtype("float32" if dtype == torch.bfloat16 else str(dtype).split(".")[1])
    limits: Any = (
        None if wild or not dtype.is_floating_point else {"min_value": -1000, "max_value": 1000}
    )
    x = torch.from_numpy(draw(hnp.arrays(carrier, shape, elements=limits))).to(dtype, copy=True)
    layout = draw(st.sampled_from(["plain", "plain", "transposed", "stepped", "offset"]))
    if layout == "transposed" and x.dim() > 1:
        return x.mT.contiguous().mT
    if layout == "stepped":
        return torch.stack([x, x], -1)[..., 0]
    return torch.stack([x, x])[1] if layout == "offset" else x


def binary(draw: Draw, op: str, most: int) -> Call:
    modes = st.sampled_from([None, "trunc", "floor"])
    args = {"rounding_mode": draw(modes)} if op == "div" else {}
    dtypes = st.sampled_from(NUMBERS + ([] if args.get("rounding_mode") else [torch.complex64]))
    dtype, shape = draw(dtypes), shapes(draw, most)
    a = tensors(draw, dtype, shape)
    other = draw(st.sampled_from(["same", "same", "broadcast", "mixed", "scalar"]))
    if other == "scalar":
        b = draw(st.integers(-(2**31), 2**31) | st.floats(width=32))
    else:
        own = shape[draw(st.integers(0, len(shape))) :] if other == "broadcast" else shape
        b = tensors(draw, draw(dtypes) if other == "mixed" else dtype, own)
        a, b = (b, a) if draw(st.booleans()) else (a, b)
    call = Call(op, [a, b], args)
    dtype = result_types(call)[0]
    form = draw(st.sampled_from(["function", "function", "out", "resized", "aliased", "inplace"]))
    fits = a.dtype == dtype and a.shape == shape
    if form in ("out", "resized"):
        call.out = tensors(draw, dtype, shape) if form == "out" else torch.empty(0, dtype=dtype)
    elif form == "aliased" and fits:
        call.out = a
    call.in_place = form == "inplace" and fits
    return call


@st.composite
def calls(draw: Draw, op: str, most: int) -> Call:
    if op in ("mul", "div"):
        return binary(draw, op, most)
    dtype = draw(st.sampled_from(FLOATS if op in ("std_mean", "softmax", "mm") else NUMBERS))
    shape = shapes(draw, most, least_rank=0 if op in ("relu", "where", "topk") else 1)
    if op == "mm":
        m, k, n = (draw(st.integers(0, math.isqrt(most))) for _ in range(3))
        return Call(op, [tensors(draw, dtype, (m, k), False), tensors(draw, dtype, (k, n), False)])
    a = tensors(draw, dtype, shape, wild=op not in ("std_mean", "sum", "softmax"))
    dim = draw(st.integers(-max(len(shape), 1), max(len(shape), 1) - 1))
    length = shape[dim] if shape else 1
    if op == "where":
        return Call(op, [tensors(draw, torch.bool, shape), a, tensors(draw, dtype, shape)])
    if op == "cat":
        other = list(shape)
        other[dim] = draw(st.integers(0, 4))
        return Call(op, [[a, tensors(draw, dtype, tuple(other))]], {"dim": dim})
    if op == "index_select":
        places = draw(st.lists(st.integers(0, length - 1), max_size=8)) if length else []
        return Call(op, [a, torch.tensor(places, dtype=torch.int64)], {"dim": dim})
    args: dict[str, Any] = {} if op == "relu" else {"dim": dim}
    if op == "topk":
        args.update(k=draw(st.integers(0, length)), largest=draw(st.booleans()))
        args.update(sorted=draw(st.booleans()))
    if op == "std_mean":
        args.update(dim=draw(st.sampled_from([dim, None, []])), keepdim=draw(st.booleans()))
        args.update(correction=draw(st.integers(-2, 3) | st.floats(0, 3) | st.integers(0, 2**40)))
    return Call(op, [a], args)


def result_types(call: Call) -> list[torch.dtype]:
    if call.op in ("mul", "div"):
        dtype = torch.result_type(*call.inputs)
        is_whole = not (dtype.is_floating_point or dtype.is_complex)
        return [torch.float32 if is_whole and call.args == {"rounding_mode": None} else dtype]
    return [x.dtype for x in on_torch(call.converted(torch.clone))]


def reference(call: Call) -> Results:
    """Computed before the device can write to its inputs."""
    dtypes = result_types(call)
    common = dtypes[0]
    if call.op not in ("mul", "div"):
        wide = call.converted(lambda x: x.double() if x.is_floating_point() else x)
        return [x.to(dtype) for x, dtype in zip(on_torch(wide), dtypes)]
    a, b = (
        torch.as_tensor(x, dtype=torch.double if isinstance(x, float) else None)
        for x in call.inputs
    )
    if not (common.is_floating_point or common.is_complex):
        a, b = a.to(common), b.to(common)
        if call.op == "div" and ((b == 0) | ((b == -1) & (a == torch.iinfo(common).min))).any():
            raise Unsupported  # the reference would die
        return on_torch(Call(call.op, [a, b], call.args))
    widest = torch.complex128 if common.is_complex else torch.double
    return [on_torch(Call(call.op, [a.to(widest), b.to(widest)], call.args))[0].to(common)]


def compare_with(wanted: Results, call: Call, results: Results) -> None:
    if call.op == "topk":
        dim, a = call.args["dim"], call.inputs[0]
        torch.testing.assert_close(
            a.gather(dim, results[1]), results[0], rtol=0, atol=0, equal_nan=True
        )
        results, wanted = ([x[0].sort(dim)[0]] for x in (results, wanted))
    tolerance: dict[str, Any] = {}
    if call.op in ("sum", "mm", "std_mean") and wanted[0].is_floating_point():
        # Terms may cancel, so the error goes by their size.
        size = math.prod(float(x.abs().max()) if x.numel() else 0 for x in call.tensors())
        terms = 1 if call.op == "std_mean" else call.elements() / max(wanted[0].numel(), 1) + 32
        working = torch.finfo(torch.promote_types(wanted[0].dtype, torch.float32)).eps
        tolerance = {
            "rtol": 2 * torch.finfo(wanted[0].dtype).eps,
            "atol": 1e-5 + 16 * working * size * terms,
        }
    torch.testing.assert_close(results, wanted, equal_nan=True, **tolerance)
