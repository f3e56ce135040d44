"""A reference as a function from a case's tensors to the outputs that are judged."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from opsieve import callables
from opsieve.declaration import Kernel, as_list

Tensors = list[torch.Tensor]


class ReferenceFailed(Exception):
    """The reference has no answer, so the case says nothing about the kernel."""


def run_backward(
    outputs: Sequence[Any], leaves: Tensors, grads: Sequence[Any], allow_unused: bool = False
) -> Sequence[Any]:
    """torch.autograd.grad ends in this call, but first imports SymPy: seconds in a new worker."""
    engine = torch.autograd.Variable._execution_engine
    words = ((*outputs,), (*grads,), False, False, (*leaves,), allow_unused)
    found = engine.run_backward(*words, accumulate_grad=False)
    # The engine sums a gradient down to a result that broadcasts to it, without a word.
    for y, grad in zip(outputs, grads):
        if y.shape != grad.shape:
            raise RuntimeError(
                f"a result has the shape {[*y.shape]}, and its incoming gradient {[*grad.shape]}"
            )
    return found


def gradients(results: Sequence[Any], leaves: Tensors, incoming: Sequence[Any]) -> Tensors:
    """Zeros for a leaf that the results do not depend on."""
    pairs = [
        (y, grad) for y, grad in zip(results, incoming) if grad is not None and y.requires_grad
    ]
    outputs, grads = [y for y, _ in pairs], [grad for _, grad in pairs]
    found = run_backward(outputs, leaves, grads, True) if pairs else [None] * len(leaves)
    return [torch.zeros_like(x) if grad is None else grad for x, grad in zip(leaves, found)]


class Reference:
    """Its outputs are the results or the gradients, and then the inputs that are updated."""

    def __init__(
        self,
        kernel: Kernel,
        args: Mapping[str, object],
        requires_grad: Sequence[int] = (),
        has_incoming: Sequence[bool] = (),
    ) -> None:
        self.kernel, self.args = kernel, {**kernel.keywords, **args}
        self.requires_grad, self.has_incoming = requires_grad, has_incoming

    def __call__(self, tensors: Tensors) -> Tensors:
        """It takes the inputs and then any incoming gradients, and may change them."""
        declared = [*self.kernel.inputs.values()]
        inputs, given = tensors[: len(declared)], iter(tensors[len(declared) :])
        leaves = [inputs[i].requires_grad_() for i in self.requires_grad]
        try:
            outputs = self.results(inputs)
            if leaves:
                incoming = [next(given) if has else None for has in self.has_incoming]
                if any(g is not None and g.shape != y.shape for y, g in zip(outputs, incoming)):
                    raise ReferenceFailed("a result has an unforeseen shape; declare results=")
                outputs = gradients(outputs, leaves, incoming)
        except ReferenceFailed:
            raise
        except Exception as error:
            raise ReferenceFailed(f"the reference raised {error!r}") from error
        return [x.detach() for x in outputs + [x for x, d in zip(inputs, declared) if d.updated]]

    def results(self, inputs: Tensors) -> Tensors:
        """The reference returns a result that the kernel is handed, or has a parameter for it."""
        reference, declared = self.kernel.reference, self.kernel.inputs
        assert reference is not None
        handed = [name for name, x in declared.items() if x.out]
        parameters = getattr(callables.signature_of(reference), "parameters", {}) if handed else {}
        named = dict(zip(declared, inputs))
        returns = [named.pop(name) for name in handed if name not in parameters]
        writes = [named[name] for name in handed if name in parameters]
        returned = as_list(callables.call(reference, (*named.values(),), self.args))
        results = [x for x in returned if not any(x is out for out in writes)]
        is_real = [isinstance(x, torch.Tensor) and not x.is_complex() for x in results]
        is_void = not results and not any(x.updated for x in declared.values())
        if is_void or not all(is_real) or len(results) < len(returns):
            raise ReferenceFailed("the reference must return one or more real tensors")
        for out, result in zip(returns, results):
            if out.shape != result.shape:
                raise ReferenceFailed(
                    f"the reference returned {[*result.shape]} for {[*out.shape]}"
                )
            out.copy_(result)
        return results[len(returns) :]
