"""Typical wrong versions of PyTorch's operators, for the device `torch:cpu:0` alone.

$WRONG is "zeros" for all operators and gradients, or "typical".
"""

import math
import os
import sys

import torch

F = torch.nn.functional


def running_in_16_bits(x, dim):
    totals = list(x.movedim(dim, 0).clone())
    for i in range(1, len(totals)):
        totals[i] += totals[i - 1]
    return torch.stack(totals).movedim(0, dim)


def without_last(x, dim):
    x = x.clone()
    x.select(dim, -1).zero_()
    return x


def one_pass_var(x, correction=1, **keys):
    n = x.numel() // x.sum(**keys).numel()
    return ((x * x).sum(**keys) - x.sum(**keys) ** 2 / n) / max(n - correction, 0)


def last_argmax(x, dim):
    return x.size(dim) - 1 - x.flip(dim).argmax(dim)


def unbiased_layer_norm(x, normalized_shape):
    dims = list(range(-len(normalized_shape), 0))
    return (x - x.mean(dims, keepdim=True)) / (x.var(dims, keepdim=True) + 1e-5).sqrt()


def in_float32(formula):
    return lambda x, **keys: formula(x.float(), **keys).to(x.dtype)


# Each takes the simplest calls, and raises for the rest, which then go to PyTorch.
TYPICAL = {
    "remainder": torch.Tensor.fmod,
    "maximum": torch.fmax,
    "round": in_float32(lambda x: (x + 0.5).floor()),
    "exp": lambda x: x.exp().bfloat16().to(x.dtype),
    "tanh": in_float32(lambda x: 2 * (2 * x).sigmoid() - 1),
    "gelu": lambda x, approximate="none": torch.ops.aten.gelu(
        x, approximate="tanh" if approximate == "none" else "none"
    ),
    "sum": lambda x, dim: without_last(x, dim).sum(dim),
    "mean": lambda x, dim: running_in_16_bits(x, dim).select(dim, -1) / x.size(dim),
    "cumsum": running_in_16_bits,
    "var": in_float32(one_pass_var),
    "argmax": last_argmax,
    "logsumexp": in_float32(lambda x, dim: x.exp().sum(dim).log()),
    "softmax": in_float32(lambda x, dim: x.exp() / x.exp().sum(dim, keepdim=True)),
    "log_softmax": in_float32(lambda x, dim: x.softmax(dim).log()),
    "layer_norm": in_float32(unbiased_layer_norm),
    "mm": lambda a, b: without_last(a, 1) @ b,
    "bmm": lambda a, b: running_in_16_bits(a[..., None] * b[:, None], 2)[:, :, -1],
    "addmm": lambda x, a, b, beta: x.addmm(a, b),
    "conv2d": lambda x, weight, bias: torch.conv2d(x, weight.flip(-1), bias),
    "conv3d": lambda x, weight, bias: torch.conv3d(x, weight.flip(-3), bias),
    "conv_transpose1d": lambda x, weight, bias: torch.conv_transpose1d(x, weight.flip(-1), bias),
    "max_pool2d": lambda x, **keys: torch.max_pool2d(x.nan_to_num(-math.inf), **keys),
    "avg_pool2d": lambda x, **keys: torch.ops.aten.avg_pool2d(
        x, **{**keys, "count_include_pad": False}
    ),
    "scaled_dot_product_attention": lambda q, k, v: (q @ k.mT).softmax(-1) @ v,
    "scatter_add": lambda x, dim, index, src: x.scatter(dim, index, src),
}


def typical(formula):
    def wrong(right, *args, **keys):
        result = right(*args, **keys)
        try:
            other = formula(*args, **keys)
        except Exception:
            return result
        return other if (other.dtype, other.shape) == (result.dtype, result.shape) else result

    return wrong


def with_zeros(invoke):
    """A result of only zeros becomes ones. A gradient may be the incoming one, so is copied."""

    def wrong(self, function, call, operands):
        returned = invoke(self, function, call, operands)
        if call.grad_outputs:
            returned = [x.clone() for x in returned]
        for result in returned if isinstance(returned, (tuple, list)) else [returned]:
            result.data.copy_(torch.tensor(not result.to(torch.complex64).any()))
        return returned

    return wrong


def wait_for_the_adapter(frame, event, _):
    """The worker loads its modules after this one."""
    if event == "call" and frame.f_code.co_qualname == "TorchAdapter.__init__":
        adapter = type(frame.f_locals["self"])
        adapter.invoke = with_zeros(adapter.invoke)
        sys.setprofile(None)


def replace(name, wrong):
    for owner in (torch, F, torch.Tensor):
        right = getattr(owner, name, None)

        def replaced(*args, right=right, **keys):
            is_the_case = sys._getframe(1).f_code.co_name == "run_call"
            return wrong(right, *args, **keys) if is_the_case else right(*args, **keys)

        if right is not None:
            setattr(owner, name, replaced)


if "cpu:0" in sys.orig_argv and os.environ["WRONG"] == "zeros":
    sys.setprofile(wait_for_the_adapter)
elif "cpu:0" in sys.orig_argv:
    for name, formula in TYPICAL.items():
        replace(name, typical(formula))
