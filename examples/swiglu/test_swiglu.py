"""A fused operator that PyTorch lacks, and its backward pass, each against a reference."""

import torch

import opsieve


def swiglu(x):
    gate, up = x.float().chunk(2, dim=-1)
    return (gate / (1 + torch.exp(-gate)) * up).to(x.dtype)


def swiglu_backward(grad, x):
    gate, up = x.float().chunk(2, dim=-1)
    share = torch.sigmoid(gate)
    by_gate = grad * up * share * (1 + gate * (1 - share))
    return torch.cat([by_gate, grad * gate * share], dim=-1).to(x.dtype)


def reference(x):
    gate, up = x.chunk(2, dim=-1)
    return torch.nn.functional.silu(gate) * up


def reference_backward(grad, x):
    return torch.autograd.grad(reference(x.requires_grad_()), x, grad)[0]


def test_forward():
    opsieve.check(swiglu, reference=reference, inputs={"x": "... 2*d"})


def test_backward():
    inputs = {"grad": "... d", "x": "... 2*d"}
    opsieve.check(swiglu_backward, reference=reference_backward, inputs=inputs)
