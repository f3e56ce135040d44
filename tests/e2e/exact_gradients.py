"""True gradients: the operators of exact.py, run on dual numbers.

One element of an input is moved up, and then down. Where the two slopes differ there is a kink.
"""

import functools
from typing import NamedTuple

import exact
import exact_elementwise
import numpy as np
from exact_numbers import WIDE, Dual, NoVerdict

# At a kink PyTorch documents the subgradient of least norm, which is plain for these.
ZERO_AT_A_KINK = ("abs", "relu")
HALVED_AT_A_TIE = ("maximum", "minimum")


class Gradient(NamedTuple):
    """One element of a gradient. At a kink without a convention, the range of its subgradients."""

    least: WIDE
    greatest: WIDE


class Differentiated(NamedTuple):
    op: str
    forward: object  # takes the inputs
    inputs: list
    incoming: list  # for each result, or None

    def slopes(self, number, place, direction):
        """Of the elements that depend on the moved one, by their result and row-major index."""
        tensors = flattened(self.inputs)
        moved = tensors[number] = tensors[number].astype(object)
        moved[place] = Dual(moved[place], direction)
        results = exact.listed(self.forward(*nested_like(self.inputs, tensors)))
        found = {}
        for k, (result, grad) in enumerate(zip(results, self.incoming)):
            for i, y in enumerate([] if grad is None else result.flat):
                y = y.item() if isinstance(y, np.ndarray) else y
                if isinstance(y, Dual):
                    if np.isnan(y.value) or np.isnan(y.change):
                        raise NoVerdict("the operator or its slope is undefined there")
                    found[k, i] = y.change * direction * grad.flat[i]
        return found

    def gradient(self, number, place):
        """`number` counts the inputs as a repro names them, with each of a list on its own."""
        tensors = [x for x in [*flattened(self.inputs), *self.incoming] if x is not None]
        if any(map(np.iscomplexobj, tensors)):
            raise NoVerdict("it has no complex gradients")
        if np.isnan(flattened(self.inputs)[number][place]):
            raise NoVerdict("the element is NaN")
        with np.errstate(all="ignore"):
            up, down = (self.slopes(number, place, direction) for direction in (1, -1))
            terms = np.array([(up.get(y, 0), down.get(y, 0)) for y in {**up, **down}], WIDE)
            terms = terms.reshape(-1, 2)
            if self.op in ZERO_AT_A_KINK:
                terms[terms.min(1) < terms.max(1)] = 0
            if self.op in HALVED_AT_A_TIE:
                terms = terms.mean(1, keepdims=True)
            return Gradient(terms.min(1).sum(), terms.max(1).sum())


def flattened(inputs):
    return [x for each in inputs for x in (each if isinstance(each, list) else [each])]


def nested_like(inputs, flat):
    rest = iter(flat)
    return [[next(rest) for _ in x] if isinstance(x, list) else next(rest) for x in inputs]


def forward_of(op):
    function = exact_elementwise.DIFFERENTIABLE.get(op) or exact.IN_EXTENDED_PRECISION.get(op)
    if function is None:
        raise NoVerdict(f"there is no second reference for the gradient of {op}")
    return function


def differentiated(op, inputs, args, incoming):
    forward = functools.partial(forward_of(op), **args)
    return Differentiated(op, forward, exact.widened(op, inputs), exact.widened("", incoming))
