"""ATen's operators that have no oracle, each written in those that have one."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

Tensor = torch.Tensor


def log_sigmoid(x: Tensor) -> Tensor:
    return x.clamp(max=0) - x.abs().neg().exp().log1p()


def logaddexp(a: Tensor, b: Tensor) -> Tensor:
    return torch.stack(torch.broadcast_tensors(a, b)).logsumexp(0)


def xlogy(x: Any, y: Any) -> Tensor:
    x, y = torch.as_tensor(x), torch.as_tensor(y)
    return torch.where(x == 0, 0, x * y.log())


def mish_backward(grad: Tensor, x: Tensor) -> Tensor:
    gate = log_sigmoid(-x).neg().tanh()
    return grad * (gate + x * x.sigmoid() * (1 - gate.square()))


def extreme(reduce: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, dim=(), keepdim=False: reduce(x, dim, keepdim)


# Each gives the first result, from operands of 32 bits or more.
REWRITES: dict[str, Callable[..., Tensor]] = {
    "aten::exp2": lambda x: torch.exp(x * math.log(2)),
    "aten::log_sigmoid_forward": log_sigmoid,
    "aten::log_sigmoid_backward": lambda grad, x, _: grad * torch.sigmoid(-x),
    "aten::logaddexp": logaddexp,
    "aten::mish": lambda x: x * log_sigmoid(-x).neg().tanh(),
    "aten::mish_backward": mish_backward,
    "aten::addmv": lambda y, a, x, beta=1, alpha=1: beta * y + alpha * (a @ x),
    **dict.fromkeys(("aten::xlogy.Tensor", "aten::xlogy.Scalar_Other"), xlogy),
    **dict.fromkeys(("aten::max", "aten::max.dim"), extreme(torch.amax)),
    **dict.fromkeys(("aten::min", "aten::min.dim"), extreme(torch.amin)),
}
