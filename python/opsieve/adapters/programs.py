"""Runs a program in eager PyTorch: traced, for its bounds, or for the operands of its steps."""

from __future__ import annotations

import functools
import json
import mmap
from collections.abc import Sequence
from typing import Any

import torch

from opsieve.adapters.source import function_of
from opsieve.adapters.torch_operands import CPU, CannotTry, CopiedOperands, Operands, storage_start
from opsieve.reference import calling
from opsieve.reference.elements import Bytes, Untraceable
from opsieve.reference.tracer import trace
from opsieve.trace.channel import span_of
from opsieve.worker import wire


def inputs_of(operands: Operands, number: int = 0) -> list[Any]:
    """Those of one call; 0 is the one that is judged. None is a view, as none is in a repro."""
    call: Any = operands.call
    arity = call.args["arity"]
    given = operands.inputs[number * arity : (number + 1) * arity]
    plain = {id(x): x.detach() for x in given if isinstance(x, torch.Tensor)}
    inputs: list[Any] = [plain.get(id(x), x) for x in given]
    for i in call.requires_grad:
        inputs[i] = inputs[i].detach().requires_grad_()
    return inputs


def results_of(function: Any, inputs: list[Any], operands: Operands) -> calling.Tensors:
    """Or the gradients, if those are asked for."""
    results: calling.Tensors = function(*inputs)
    leaves = [inputs[i] for i in operands.call.requires_grad]
    return calling.gradients(results, leaves, operands.grad_outputs) if leaves else results


def places(x: torch.Tensor) -> torch.Tensor:
    """In its storage."""
    start = int(x.storage_offset())
    return torch.arange(start, start + span_of(x)).as_strided(x.shape, x.stride())


def aliases(call: wire.Call, tensors: Sequence[Any]) -> list[int]:
    """For each, the first that it overlaps. Autograd promises nothing of its gradients' memory."""
    firsts: list[int] = []
    by_storage: dict[int, list[int]] = {}
    for i, x in enumerate([] if call.requires_grad else tensors):
        has_elements = isinstance(x, torch.Tensor) and x.numel()
        others = by_storage.setdefault(storage_start(x), []) if has_elements else []
        firsts.append(
            next((j for j in others if torch.isin(places(x), places(tensors[j])).any()), i)
        )
        others.append(i)
    return firsts


@functools.lru_cache(1)  # the trace and an eager device each ask for it
def eager_function(source: str) -> Any:
    return function_of(source, {"torch": torch})


class ProgramTrace:
    """Make it before the device runs the program, which may change the inputs."""

    def __init__(self, call: wire.Call, request: mmap.mmap) -> None:
        operands = CopiedOperands(call, request, CPU)
        function = eager_function(str(call.args.get("reference", call.callee)))
        inputs = inputs_of(operands)
        written: Any = call.args["written"]
        self.data = Bytes()
        results: calling.Tensors = []

        def outputs(_: object) -> calling.Tensors:
            results[:] = results_of(function, inputs, operands)
            return [x.detach() for x in (*results, *(inputs[i] for i in written))]

        try:
            self.program = trace(outputs, [], [], self.data)
        except Untraceable as why:
            raise CannotTry(f"it has no bound: {why}") from None
        except Exception as error:
            raise CannotTry(f"eager PyTorch refuses it: {error}") from None
        self.aliases = aliases(call, [*inputs, *results])

    def report(self, **more: object) -> bytes:
        """For oracles/reference_report.h."""
        heading = {**self.program, "eager_aliases": self.aliases, **more}
        return b"\n".join([json.dumps(heading).encode(), self.data.data])


def answer_with_operands(
    call: wire.Call, request: mmap.mmap, reply: wire.ReplyWriter
) -> wire.Status:
    """For properties/programs/operands.h."""
    try:
        seen = eager_function(call.callee)(*inputs_of(CopiedOperands(call, request, CPU)))
    except Exception as error:
        reply.begin(wire.Status.UNSUPPORTED, False, 0, str(error))
        return wire.Status.UNSUPPORTED
    strides = json.dumps([strides for _, strides in seen]).encode()
    reply.begin(wire.Status.RETURNED, False, len(seen), strides)
    names = [f"torch.{dtype.name}" for dtype in wire.DTYPES]
    for x, _ in seen:
        bits = Bytes()
        bits.add(x)
        at = reply.add_result(names.index(str(x.dtype)), False, False, x.shape, len(bits.data))
        reply.memory[at : at + len(bits.data)] = bits.data
    return wire.Status.RETURNED
