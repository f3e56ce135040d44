"""The fused optimizer steps of exact.py, by the algorithms in the documentation of torch.optim.

Each takes one tensor of each list, and returns what is in its lists afterwards.
"""

import functools

import numpy as np
from exact_numbers import WIDE


def sgd(
    param,
    grad,
    buffer,
    lr=1e-3,
    weight_decay=0,
    momentum=0,
    dampening=0,
    nesterov=False,
    is_first_step=False,
):
    grad = grad + weight_decay * param if weight_decay else grad
    if buffer is not None:
        buffer = grad if is_first_step else momentum * buffer + (1 - WIDE(dampening)) * grad
        grad = grad + momentum * buffer if nesterov else buffer
    return param - lr * grad, buffer


def adam(
    decoupled,
    param,
    grad,
    first,
    second,
    greatest,
    step,
    lr=1e-3,
    weight_decay=0,
    beta1=0.9,
    beta2=0.999,
    eps=1e-8,
):
    beta1, beta2, step = WIDE(beta1), WIDE(beta2), step.reshape(())
    if decoupled:
        param = param - param * lr * weight_decay
    elif weight_decay:
        grad = grad + weight_decay * param
    first = beta1 * first + (1 - beta1) * grad
    second = beta2 * second + (1 - beta2) * grad * grad
    greatest = None if greatest is None else np.maximum(greatest, second)
    root = np.sqrt((second if greatest is None else greatest) / (1 - beta2**step))
    return param - lr * first / (1 - beta1**step) / (root + eps), first, second, greatest


def fused(step):
    def run(param, grad, *rest, maximize=False, **args):
        *state, grad_scale, found_inf = rest
        if found_inf is not None and found_inf == 1:
            return [param, grad, *state[:3]]
        grad = grad if grad_scale is None else grad / grad_scale.reshape(())
        param, *state = step(param, -grad if maximize else grad, *state, **args)
        return [param, grad, *state]

    return run


OPERATORS = {
    "_fused_sgd_": fused(sgd),
    "_fused_adam_": fused(functools.partial(adam, False)),
    "_fused_adamw_": fused(functools.partial(adam, True)),
}
