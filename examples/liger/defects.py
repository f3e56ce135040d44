"""What the checks of kernels.py find in liger-kernel 0.8.7, in plain Python.

Each function takes Liger's kernel or PyTorch's, and returns the number on which they differ.
"""

import os

import interpreter
import torch
import torch.nn.functional as F
from liger_kernel import ops

if os.environ.get("TRITON_INTERPRET") == "1":
    interpreter.complete()
else:
    torch.set_default_device("cuda")

GROUP_NORMS = {
    "Liger": lambda x, w, b: ops.LigerGroupNormFunction.apply(x, w, b, 2, 2, 1e-5),
    "float64": lambda x, w, b: torch.group_norm(x.double(), 2, w.double(), b.double()),
}
CROSS_ENTROPIES = {
    "Liger": lambda x, y: ops.LigerCrossEntropyFunction.apply(x, y, None)[0],
    "float64": lambda x, y: F.cross_entropy(x.double(), y),
}


def one_pass_variance(group_norm):
    x = torch.tensor([[[7.3, 7.3, 7.3], [1, 2, 3]]])
    return group_norm(x, torch.ones(2), torch.ones(2))[0, 0, 0]


def float16_gradients_through_bfloat16(group_norm):
    x, w, b = (torch.ones(shape).half().requires_grad_() for shape in ((1, 2, 1), 2, 2))
    y = group_norm(x, w, b)
    return torch.autograd.grad(y, b, torch.full_like(y, 0.8))[0][0]


def strided_logits(cross_entropy):
    x = torch.ones(1, 4)[:, ::2].detach().requires_grad_()
    return torch.autograd.grad(cross_entropy(x, torch.tensor([1])), x)[0][0, 0]


def gradient_stored_before_scaling(cross_entropy):
    x = torch.tensor([[-18.0, 0]]).half().requires_grad_()
    return torch.autograd.grad(cross_entropy(x, torch.tensor([1])) * 1024, x)[0][0, 0]


for defect, functions in [
    (one_pass_variance, GROUP_NORMS),
    (float16_gradients_through_bfloat16, GROUP_NORMS),
    (strided_logits, CROSS_ENTROPIES),
    (gradient_stored_before_scaling, CROSS_ENTROPIES),
]:
    found = (f"{name} {defect(function).item():.4g}" for name, function in functions.items())
    print(f"{defect.__name__}: {', '.join(found)}")
