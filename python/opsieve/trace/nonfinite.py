"""Finds NaN and infinity on the device, for the calls that the judge does not get."""

from __future__ import annotations

import cmath
import enum
from collections.abc import Iterable

import torch


class Worst(enum.IntEnum):
    """What values hold, at worst. audit/magnitude.h has the same."""

    FINITE = 0
    INFINITE = 1
    NAN = 2


def worst_in(value: object) -> Worst:
    if isinstance(value, (float, complex)):
        return Worst.NAN if cmath.isnan(value) else Worst(cmath.isinf(value))
    if not isinstance(value, torch.Tensor) or value.element_size() == 1:
        return Worst.FINITE
    # A sum is the quickest pass that every back end has, and is finite only if each term is.
    if not (value.is_floating_point() or value.is_complex()) or cmath.isfinite(value.sum().item()):
        return Worst.FINITE
    return Worst.NAN if value.isnan().any() else Worst(bool(value.isinf().any()))


def worst_of(values: Iterable[object]) -> Worst:
    distinct = {id(value): value for value in values}
    return max(map(worst_in, distinct.values()), default=Worst.FINITE)
