"""What an author says of the inputs and arguments of an operator of their own."""

from __future__ import annotations

import math
from collections.abc import Sequence

from opsieve import dimensions

LARGEST_VALUE = 1000.0


class OneOf:
    """An argument or a dimension that takes each of these values."""

    def __init__(self, *choices: object) -> None:
        if not choices or not all(isinstance(x, (int, float, str, type(None))) for x in choices):
            raise ValueError(f"OneOf takes numbers, flags, strings and None, not {choices}")
        self.choices = choices


class Between:
    """An argument or a dimension from `low` to `high`. With two integers it is an integer."""

    def __init__(self, low: float, high: float) -> None:
        if not -math.inf < low <= high < math.inf:
            raise ValueError(f"low and high must be finite and in order, not {low} and {high}")
        is_whole = isinstance(low, int) and isinstance(high, int)
        self.low, self.high = (low, high) if is_whole else (float(low), float(high))


class Input:
    """One input of an operator of your own. docs/references.md gives the keywords.

    `shape` names its dimensions, as in "batch seq 2*half" or ("...", "d", 64). `dtype` is for an
    input that does not follow the others'. Its values lie from `low` to `high`, or are integers
    that refer to a dimension: `indexes`, `offsets` or `lengths`.
    """

    # An instance has only those that were given. So a declaration of release 1 keeps the name of
    # its folder in the store, and a pickled one loads.
    offsets: str | None = None
    lengths: str | None = None
    distinct = updated = out = False
    ignore: int | None = None
    special: Sequence[str] = ()
    contiguous: bool | str | None = None

    def __init__(
        self,
        shape: str | Sequence[str | int],
        *,
        dtype: object = None,
        low: float = -LARGEST_VALUE,
        high: float = LARGEST_VALUE,
        indexes: str | None = None,
        offsets: str | None = None,
        lengths: str | None = None,
        distinct: bool = False,
        ignore: int | None = None,
        special: bool | float | Sequence[float] = False,
        updated: bool = False,
        out: bool = False,
        contiguous: bool | str | None = None,
    ) -> None:
        self.dims = dimensions.split_shape(shape)
        limits = [x for x in (indexes, offsets, lengths) if x is not None]
        self.dtype = "int64" if limits and dtype is None else dtype
        bounds = Between(float(low), float(high))
        self.low, self.high = bounds.low, bounds.high
        self.indexes = None if indexes is None else one_dimension(indexes)
        if special is True:
            special = (math.inf, -math.inf, math.nan)
        given = {
            "offsets": offsets and one_dimension(offsets),
            "lengths": lengths and one_dimension(lengths),
            "distinct": distinct,
            "special": [str(float(x)) for x in listed(special or ())],
            "updated": updated or out,
            "out": out,
        }
        vars(self).update({key: value for key, value in given.items() if value})
        optional = {"ignore": ignore, "contiguous": contiguous}
        vars(self).update({key: value for key, value in optional.items() if value is not None})
        if problem := self.problem(len(limits)):
            raise ValueError(problem)

    @property
    def limit(self) -> str | None:
        """The dimension that its integers refer to."""
        return self.indexes or self.offsets or self.lengths

    def problem(self, limits: int) -> str:
        for dim in self.dims:
            dimensions.names_in(dim)
        if self.dims.count(dimensions.BATCH) > 1 or len(self.dims) > 8:
            return f'a shape has at most 8 dimensions and one "...", unlike {" ".join(self.dims)!r}'
        if limits > 1:
            return "give only one of indexes=, offsets= and lengths="
        if (self.distinct or self.ignore is not None) and not self.indexes:
            return "distinct= and ignore= go with indexes="
        if self.distinct and dimensions.BATCH in self.dims:
            return 'distinct indices need a shape without "..."'
        if self.offsets and (len(self.dims) != 1 or dimensions.BATCH in self.dims):
            return 'offsets have one dimension, such as "b+1"'
        if self.limit and any(word in str(self.dtype) for word in ("float", "half", "bool")):
            return f"indices, offsets and lengths are integers, not {self.dtype}"
        if any(x not in ("inf", "-inf", "nan") for x in self.special):
            return f"special values are inf, -inf and nan, not {', '.join(self.special)}"
        if self.special and (self.limit or "int" in str(self.dtype) or "bool" in str(self.dtype)):
            return "only floats have special values"
        return ""


def listed(value: float | Sequence[float]) -> Sequence[float]:
    return [value] if isinstance(value, (int, float)) else value


def one_dimension(formula: object) -> str:
    dims = dimensions.split_shape(str(formula))
    dimensions.postfix(" ".join(dims))
    return dims[0]
