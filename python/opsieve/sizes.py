"""The lengths that a declaration's dimensions may have, and whether any of them meet it."""

from __future__ import annotations

import bisect
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from opsieve.dimensions import BATCH, LONGEST, Lengths, length_of, names_in, shape_of
from opsieve.inputs import Between, Input, OneOf

Values = dict[str, int]


class Need(NamedTuple):
    """One length that another must not exceed."""

    lesser: str
    greater: str
    why: str

    def is_met(self, values: Values) -> bool:
        return length_of(self.lesser, values) <= length_of(self.greater, values)


def allowed_lengths(name: str, given: Any) -> Lengths:
    if isinstance(given, Between) and isinstance(given.low, int):
        given = range(given.low, int(given.high) + 1)
    if (
        isinstance(given, range)
        and given.step > 0
        and given
        and 0 <= given[0] <= given[-1] <= LONGEST
    ):
        return given
    every: Any = given.choices if isinstance(given, OneOf) else given
    every = every if isinstance(every, (list, tuple, set)) else [every]
    if not every or not all(type(n) is int and 0 <= n <= LONGEST for n in every):
        raise ValueError(f"dims: {name}: give a length, or a list or a rising range of lengths")
    return sorted(set(every))


def least_integer(declared: Input, allows_empty: bool) -> int:
    """The least of its lengths, or of the steps between its offsets."""
    if declared.low >= 0:
        return math.ceil(declared.low)
    return 0 if declared.offsets and allows_empty else 1


def needs_of(name: str, declared: Input, least: int) -> list[Need]:
    if declared.distinct and declared.indexes:
        count = "*".join(f"({dim})" for dim in declared.dims) or "1"
        return [Need(count, declared.indexes, f"the indices of {name} are distinct")]
    if declared.lengths and least:
        return [Need(str(least), declared.lengths, f"the lengths in {name} are at least {least}")]
    if not declared.offsets:
        return []
    why = f"the offsets in {name} rise from 0 to {declared.offsets}"
    steps = Need(f"({declared.dims[0]}-1)*{least}", declared.offsets, f"{why}, by {least} or more")
    return [Need("2", declared.dims[0], why), *([steps] if least else [])]


class Sizes:
    def __init__(
        self, inputs: Mapping[str, Input], dims: Mapping[str, Any], allows_empty: bool
    ) -> None:
        self.inputs = inputs
        self.formulas = [*dict.fromkeys(d for x in inputs.values() for d in x.dims if d != BATCH)]
        names = [*dict.fromkeys(name for dim in self.formulas for name in names_in(dim))]
        self.allowed: dict[str, Lengths] = dict.fromkeys(names, range(not allows_empty, LONGEST))
        for name, given in dims.items():
            if name not in names:
                raise ValueError(f"dims: no input has a dimension named {name!r}")
            self.allowed[name] = allowed_lengths(name, given)
        self.needs: list[Need] = []
        for name, declared in inputs.items():
            for unknown in set(names_in(declared.limit or BATCH)) - set(names):
                key = (
                    "indexes" if declared.indexes else "offsets" if declared.offsets else "lengths"
                )
                raise ValueError(f"{key}: no input has a dimension named {unknown!r}")
            self.needs += needs_of(name, declared, least_integer(declared, allows_empty))
        if not allows_empty:
            may_vanish = [dim for dim in self.formulas if "-" in dim or "//" in dim]
            self.needs += [Need("1", dim, "no tensor is empty") for dim in may_vanish]

    def at_least(self, name: str, length: int, later: int = 0) -> int:
        """An allowed length, so many places after the first that is long enough. Else the last."""
        allowed = self.allowed[name]
        return allowed[min(bisect.bisect_left(allowed, length) + later, len(allowed) - 1)]

    def with_needs_met(self, values: Values) -> Values:
        """Lengthens the greater side of each need, as far as it can."""
        values = dict(values)
        for need in self.needs * 2:
            for name in names_in(need.greater):
                while not need.is_met(values) and values[name] < min(
                    self.allowed[name][-1], 1 << 24
                ):
                    values[name] = self.at_least(name, values[name] + values[name] // 4 + 1)
        return values

    def unmet(self, values: Values) -> str:
        for need in self.needs:
            if not need.is_met(values):
                lesser, greater = (length_of(x, values) for x in need[:2])
                return f"{need.why}, so {need.greater} must be {lesser} or more, and not {greater}"
        for dim in self.formulas:
            if length_of(dim, values) < 0:
                return f"{dim} is negative"
        return ""

    def small(self) -> Values:
        """Lengths of 2 where that is allowed. Raises ValueError if no small ones meet the needs."""
        for length in (2, 64, 1):
            values = self.with_needs_met({x: self.at_least(x, length) for x in self.allowed})
            if not self.unmet(values):
                return values
        raise ValueError(f"the declaration cannot be met: {self.unmet(values)}")

    def check(self, max_elements: Any) -> None:
        self.small()
        least = self.with_needs_met({name: self.at_least(name, 1) for name in self.allowed})
        for name, declared in self.inputs.items():
            shape = shape_of(declared.dims, least, [])
            if isinstance(max_elements, int) and math.prod(shape) > max_elements > 0:
                raise ValueError(
                    f"the declaration cannot be met: {name} is at least {shape}, "
                    f"which is over max_elements={max_elements}"
                )

    def manifest(self) -> dict[str, Any]:
        def described(lengths: Lengths) -> dict[str, object]:
            if isinstance(lengths, range):
                return {"low": lengths[0], "high": lengths[-1], "step": lengths.step}
            return {"listed": lengths}

        dims = {name: described(lengths) for name, lengths in self.allowed.items()}
        return {"dims": dims, "needs": [need[:2] for need in self.needs]}
