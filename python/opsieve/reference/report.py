"""What the worker reports of a reference. oracles/reference_report.cpp is the other side."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from opsieve.declaration import Kernel
from opsieve.reference.calling import Reference, ReferenceFailed
from opsieve.reference.elements import Bytes, Described, Untraceable
from opsieve.reference.empirical import Measurement
from opsieve.reference.tracer import TooLarge, trace
from opsieve.worker import wire

LARGEST_TRACED = 1 << 18  # as in ops/own/own_operator.cpp
USUAL_SLACK = 4


def copy_of(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)


class ReferenceReport:
    """Make it before the kernel runs, which may change the tensors."""

    def __init__(
        self, kernel: Kernel, call: wire.Call, inputs: Sequence[Any], incoming: Sequence[Any]
    ) -> None:
        self.kernel, self.data = kernel, Bytes()
        has_incoming = [x is not None for x in incoming]
        reference = Reference(kernel, call.args, call.requires_grad, has_incoming)
        tensors = [x for x in (*inputs, *incoming) if x is not None]
        self.why_measured = "slack= was given" if kernel.slack is not None else ""
        self.measurement = None
        if not self.why_measured and not call.options.get("measure"):
            self.why_measured = self.try_trace(reference, tensors)
            if not self.why_measured:
                return
        self.data = Bytes()
        dtype = next(x.dtype for x, d in zip(inputs, kernel.inputs.values()) if d.dtype is None)
        slack = USUAL_SLACK if kernel.slack is None else kernel.slack
        self.measurement = Measurement(reference, [copy_of(x) for x in tensors], dtype, slack)

    def try_trace(self, reference: Reference, tensors: list[torch.Tensor]) -> str:
        """Returns why it cannot be traced, or nothing."""
        copies = [copy_of(x) for x in tensors]
        try:
            self.program = trace(reference, copies, [*self.kernel.inputs], self.data)
        except TooLarge as why:
            # Only its author's own lengths make an input this large.
            if max(x.numel() for x in tensors) <= LARGEST_TRACED:
                raise ReferenceFailed(str(why)) from None
            return str(why)
        except (Untraceable, ReferenceFailed) as why:
            return f"the reference cannot be traced: {str(why)[:200]}"
        return ""

    def conclude(self, results: Sequence[object], inputs: Sequence[object]) -> Described:
        if self.measurement is None:
            return self.program
        updated = [
            x for x, declared in zip(inputs, self.kernel.inputs.values()) if declared.updated
        ]
        outputs = [
            {key: self.data.add(x) for key, x in zip(("own", "truth", "tolerance"), each)}
            for each in self.measurement.conclude([*results, *updated])
        ]
        return {"measured": self.why_measured, "outputs": outputs}
