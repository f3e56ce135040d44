"""Tries a reference on small inputs, to learn what it returns and whether `inputs` fits it."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch

from opsieve import dimensions
from opsieve.declaration import Input, Kernel, as_list
from opsieve.dimensions import BATCH, BATCH_ELEMENTS
from opsieve.inputs import OneOf
from opsieve.reference.calling import Reference, ReferenceFailed, Tensors
from opsieve.sizes import Values

FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
SAMPLES = 6  # of lengths, to tell the formula of a result's dimension


class Sample(NamedTuple):
    values: Values
    batch: list[int]
    shapes: list[list[int]]


def dtype_from(name: object, otherwise: torch.dtype) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, str(name).removeprefix("torch."), otherwise)
    return dtype


def example(declared: Input, values: Values, batch: list[int], data: torch.dtype) -> torch.Tensor:
    shape = dimensions.shape_of(declared.dims, values, batch)
    limit = dimensions.length_of(declared.limit or "1", values)
    numbers = torch.arange(math.prod(shape)).reshape(shape)
    if declared.indexes:
        numbers = numbers % max(limit, 1)
    elif declared.offsets:
        numbers = numbers * limit // (shape[0] - 1)
    else:
        ordinary = min(max(1, declared.low), declared.high)
        numbers = torch.full(shape, limit if declared.lengths else ordinary)
    if declared.dtype is None:
        return numbers.to(data)
    unknown = torch.int64 if declared.limit else torch.float32
    return numbers.to(dtype_from(as_list(declared.dtype)[0], unknown))


def results_on(kernel: Kernel, values: Values, batch: list[int], dtype: torch.dtype) -> Tensors:
    inputs = [example(declared, values, batch, dtype) for declared in kernel.inputs.values()]
    args = {k: x.choices[0] if isinstance(x, OneOf) else x.high for k, x in kernel.varying.items()}
    try:
        outputs = Reference(kernel, args)(inputs)
    except ReferenceFailed as failure:
        shapes = ", ".join(str(list(x.shape)) for x in inputs)
        raise ReferenceFailed(f"on inputs of shapes {shapes}, {failure}") from None
    return outputs[: len(outputs) - sum(x.updated for x in kernel.inputs.values())]


def results_by_dtype(kernel: Kernel, dtypes: Sequence[torch.dtype]) -> dict[torch.dtype, Tensors]:
    """For those that the reference takes. Raises ReferenceFailed if it takes none."""
    found, failures = {}, []
    for dtype in dict.fromkeys(dtypes):
        try:
            found[dtype] = results_on(kernel, kernel.sizes().small(), [2], dtype)
        except ReferenceFailed as failure:
            failures.append(failure)
    if not found:
        raise failures[0]
    return found


def samples_of(kernel: Kernel, dtype: torch.dtype) -> list[Sample]:
    sizes, generator = kernel.sizes(), random.Random(0)
    samples: list[Sample] = []
    for _ in range(4 * SAMPLES):
        drawn = {name: sizes.at_least(name, 1, generator.randrange(5)) for name in sizes.allowed}
        values, batch = sizes.with_needs_met(drawn), generator.sample([2, 3, 5], 2)
        if len(samples) == SAMPLES or sizes.unmet(values):
            continue
        try:
            shapes = [[*x.shape] for x in results_on(kernel, values, batch, dtype)]
        except ReferenceFailed:
            continue
        samples.append(Sample({**values, BATCH_ELEMENTS: math.prod(batch)}, batch, shapes))
    return samples


def formulas_to_try(kernel: Kernel, lengths: list[int]) -> Iterator[str]:
    sizes = kernel.sizes()
    parts = [*dict.fromkeys([*sizes.allowed, *sizes.formulas, BATCH_ELEMENTS])]
    yield from parts
    yield from {str(lengths[0])} - {"0"}
    constants = ["1", "2", "3", "4", "8", "16", "32", "64", "128", "256"]
    for a, b in itertools.product(parts, parts + constants):
        yield from (f"({a}){symbol}({b})" for symbol in ("*", "+", "-", "//"))
        yield f"cdiv({a},{b})"
    yield from (f"({a})*({b})*({c})" for a, b, c in itertools.combinations(parts, 3))


def dims_of_result(kernel: Kernel, samples: list[Sample], number: int) -> list[str] | None:
    """Its shape as `inputs` would give it, or None if no formula fits."""
    shapes = [sample.shapes[number] for sample in samples]
    if len(samples) < 3 or len({len(shape) for shape in shapes}) > 1:
        return None
    dims, at = [], 0
    while at < len(shapes[0]):
        if all(shape[at : at + 2] == sample.batch for shape, sample in zip(shapes, samples)):
            dims.append(BATCH)
            at += 2
            continue
        lengths = [shape[at] for shape in shapes]
        for formula in formulas_to_try(kernel, lengths):
            if [dimensions.length_of(formula, sample.values) for sample in samples] == lengths:
                dims.append(formula)
                break
        else:
            return None
        at += 1
    return dims


def result_types(kernel: Kernel) -> list[dict[str, Any]]:
    """An incoming gradient is drawn before the reference runs, so its type must be foreseen."""
    by_dtype = results_by_dtype(kernel, FLOATS)
    dtype, results = next(iter(by_dtype.items()))
    if not any(x.is_floating_point() for x in results):
        raise ReferenceFailed("grad: the reference returns no float tensor")
    if kernel.results and len(kernel.results) != len(results):
        raise ReferenceFailed(f"results: the reference returns {len(results)}")
    samples = [] if kernel.results else samples_of(kernel, dtype)
    types = []
    for number in range(len(results)):
        given = kernel.results and dimensions.split_shape(kernel.results[number])
        dims = given if kernel.results else dims_of_result(kernel, samples, number)
        if not isinstance(dims, list):
            raise ReferenceFailed(
                f"grad: cannot tell the shape of result {number}; give each, as in results=['n d']"
            )
        known = {*kernel.sizes().allowed, BATCH_ELEMENTS}
        for name in {name for dim in dims for name in dimensions.names_in(dim)} - known:
            raise ReferenceFailed(f"results: no input has a dimension named {name!r}")
        dtypes = {str(data): str(each[number].dtype) for data, each in by_dtype.items()}
        types.append({"dims": dims, "dtypes": dtypes})
    return types


def add_results(kernel: Kernel, entry: dict[str, Any]) -> None:
    """Completes its entry in the manifest. Raises ReferenceFailed."""
    first = dtype_from(as_list(kernel.takes["dtypes"])[0], torch.float32)
    tried = results_by_dtype(kernel, [torch.float32, first] if first in FLOATS else [first])
    entry["results"] = len(next(iter(tried.values())))
    if kernel.takes.get("grad"):
        entry["result_types"] = result_types(kernel)
        dims = {dim for x in entry["result_types"] for dim in x["dims"]} - {BATCH}
        entry["formulas"].update({dim: dimensions.postfix(dim) for dim in dims})
