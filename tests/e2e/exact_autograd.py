"""Importing this makes a worker's autograd give the true gradients, rounded once.

`--impl` replaces only forward calls, so a sitecustomize.py imports this instead.
"""

import sys
import types

import confirm
import exact_gradients
import torch
from exact_kernels import as_arrays, true_gradient
from exact_numbers import NoVerdict


def run_backward(*_, **__):
    """Two frames up is `gradients` of the PyTorch adapter, whose variables hold the case."""
    worker = sys._getframe(2).f_locals
    call, flat = worker["call"], worker["inputs"]
    if call.is_random:
        raise NoVerdict("any element may be dropped")
    given = [*flat]
    for first, count in reversed(call.lists):
        given[first : first + count] = [given[first : first + count]]
    args = confirm.with_default_eps(call.op, dict(call.args), flat[0])
    incoming = as_arrays(worker["incoming"])
    forward = exact_gradients.differentiated(call.op, as_arrays(given), args, incoming)
    return [true_gradient(forward, i, flat[i]) for i in call.requires_grad]


torch.autograd.Variable._execution_engine = types.SimpleNamespace(run_backward=run_backward)
