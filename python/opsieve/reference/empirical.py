"""The tolerance for an operator of the author's own, from its reference's error.

docs/references.md gives the method.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch

from opsieve.reference.calling import ReferenceFailed, Tensors

MAX_SAMPLES = 32


def epsilon(dtype: torch.dtype) -> float:
    return float(torch.finfo(dtype).eps)


def perturbed(inputs: Tensors, by: float | None, generator: torch.Generator) -> Tensors:
    """Each float with a random relative change of at most `by`, or else of a few ULPs."""

    def perturb(x: torch.Tensor) -> torch.Tensor:
        noise = torch.rand(x.shape, generator=generator, dtype=torch.float64) * 2 - 1
        return (x.double() * (1 + noise * (by or 4 * epsilon(x.dtype)))).to(x.dtype)

    return [perturb(x) if x.is_floating_point() else x for x in inputs]


def cast(inputs: Tensors, dtype: torch.dtype) -> Tensors:
    return [x.to(dtype) if x.is_floating_point() else x for x in inputs]


def distances(results: Tensors, truths: Tensors) -> Tensors:
    gaps = [(result.double() - truth.double()).abs() for result, truth in zip(results, truths)]
    return [gap.nan_to_num(nan=torch.inf, posinf=torch.inf) for gap in gaps]


class Measurement:
    def __init__(
        self,
        function: Callable[[Tensors], Tensors],
        inputs: Tensors,
        dtype: torch.dtype,
        slack: float,
    ) -> None:
        self.function, self.inputs, self.slack = function, inputs, slack
        # With 8-bit or integer data, the reference computes in float32.
        self.dtype = dtype if dtype.is_floating_point and epsilon(dtype) < 0.01 else torch.float32
        self.working = torch.float64 if self.dtype == torch.float64 else torch.float32
        self.wide = cast(self.inputs, torch.float64)
        self.truths = self.reference(self.wide)
        self.own = self.at_own_precision(self.inputs)
        if [x.shape for x in self.own] != [x.shape for x in self.truths]:
            raise ReferenceFailed("the shapes of the reference's results depend on the dtype")
        self.errors = distances(self.own, self.truths)
        self.generator = torch.Generator().manual_seed(0)

    def reference(self, inputs: Tensors) -> Tensors:
        return [x.cpu() for x in self.function([x.clone() for x in inputs])]

    def at_own_precision(self, inputs: Tensors) -> Tensors:
        try:
            return self.reference(inputs)
        except ReferenceFailed as failure:
            if "not implemented for" not in str(failure):
                raise
        return cast(self.reference(cast(inputs, torch.float32)), self.dtype)

    def sample(self) -> None:
        """One run can be exact by luck, so this takes the error on inputs nearby too."""
        near, scale = self.inputs, 1.0
        if self.dtype == torch.float64:  # there is nothing wider, so scale float32's error
            near, scale = cast(near, torch.float32), epsilon(self.dtype) / epsilon(torch.float32)
        near = perturbed(near, None, self.generator)
        errors = distances(self.at_own_precision(near), self.reference(cast(near, torch.float64)))
        moved = self.reference(perturbed(self.wide, epsilon(self.working), self.generator))
        for i, change in enumerate(distances(moved, self.truths)):
            error = errors[i] * scale if self.own[i].is_floating_point() else errors[i]
            # Inputs nearby may be outside the reference's domain.
            self.errors[i] = self.errors[i].maximum(error.nan_to_num(posinf=0)).maximum(change)

    def tolerance(self, index: int) -> torch.Tensor:
        own, error = self.own[index], self.errors[index]
        if not own.is_floating_point():
            return error
        # A kernel may add in any order, and the worst has an error that grows with the terms.
        terms = max(max([x.numel() / max(own.numel(), 1), *x.shape]) for x in self.inputs)
        order = terms / 2 * epsilon(self.working) / epsilon(self.dtype)
        size = self.truths[index].double().abs()
        relative: torch.Tensor = error.maximum(size * epsilon(own.dtype) / 4) * (self.slack + order)
        # Another formula may take a few more steps, or underflow sooner.
        underflow = float(torch.finfo(self.working).tiny) ** 0.5
        return relative.add(size, alpha=self.slack * epsilon(self.working)).add(underflow)

    def accepts(self, results: Sequence[object]) -> bool:
        """Whether the results pass already. More samples would only widen the tolerance."""
        for i, (result, truth) in enumerate(zip(results, self.truths)):
            if isinstance(result, torch.Tensor) and result.shape == truth.shape:
                gap = distances([result.detach().cpu()], [truth])[0]
                if (gap > self.tolerance(i)).any():
                    return False
        return True

    def conclude(self, results: Sequence[object]) -> list[Tensors]:
        """For each result: the reference's in the case's dtype, the truth and the tolerance."""
        for _ in range(MAX_SAMPLES):
            if self.accepts(results):
                break
            self.sample()
        return [[self.own[i], x.double(), self.tolerance(i)] for i, x in enumerate(self.truths)]
