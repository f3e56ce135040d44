"""What a subject of the fused-kernel benchmark is, and the parts that its kernels share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

Call = tuple[list[Tensor], dict[str, Any]]
Shapes = list[tuple[int, ...]]


@dataclass(frozen=True)
class Subject:
    """A kernel, its reference and its declared inputs."""

    name: str
    kind: str  # "forward", "backward", "16-bit" or "correct"
    summary: str
    kernel: Callable[..., Any]
    reference: Callable[..., Any]
    declared: dict[str, Any]  # the other keywords of opsieve.check
    example: Callable[[torch.dtype, bool], Call]  # (dtype, large) -> an ordinary unit test's call
    fixed: Callable[..., Any] | None = None  # the kernel without its mistake


def wide(x: Tensor) -> Tensor:
    """x in the accumulator's type: float32, or float64 if it is that already."""
    return x if x.dtype == torch.float64 else x.to(torch.float32)


def as_rows(x: Tensor) -> Tensor:
    """x as a matrix, with its batch dimensions merged."""
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def tiles(stop: int, size: int, start: int = 0) -> Iterator[slice]:
    """Slices that cover start to stop; the last may be short."""
    for first in range(start, stop, size):
        yield slice(first, min(first + size, stop))


def lanes(tile: slice) -> Tensor:
    """The indexes in a tile."""
    return torch.arange(tile.start, tile.stop)


class OnlineSoftmax:
    """softmax(scores) @ values, taken one tile of keys at a time."""

    def __init__(self, queries: Tensor) -> None:
        self.top = queries.new_full((*queries.shape[:-1], 1), -math.inf)
        self.total = torch.zeros_like(self.top)
        self.weighted = queries.new_zeros(queries.shape)

    def add(self, scores: Tensor, values: Tensor, round_to: torch.dtype | None = None) -> None:
        top = torch.maximum(self.top, scores.amax(-1, keepdim=True))
        shift = top.masked_fill(top == -math.inf, 0.0)
        rescale = torch.exp(self.top - shift)
        p = torch.exp(scores - shift)
        self.total = self.total * rescale + p.sum(-1, keepdim=True)
        if round_to is not None:
            p = wide(p.to(round_to))
        self.weighted = self.weighted * rescale + p @ wide(values)
        self.top = top

    def result(self) -> Tensor:
        return self.weighted / self.total


def randn(dtype: torch.dtype, *shape: int) -> Tensor:
    return torch.randn(shape).to(dtype)


def _normal_call(
    small: Shapes, big: Shapes, args: dict[str, Any], dtype: torch.dtype, large: bool
) -> Call:
    return [randn(dtype, *shape) for shape in (big if large else small)], dict(args)


def normal_example(small: Shapes, big: Shapes, **args: Any) -> Callable[[torch.dtype, bool], Call]:
    """An example whose inputs all come from torch.randn."""
    return partial(_normal_call, small, big, args)
