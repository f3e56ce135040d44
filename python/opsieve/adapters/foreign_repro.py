"""Repros for frameworks other than PyTorch, from the preamble and the expression that ran."""

from __future__ import annotations

import itertools

from opsieve.adapters.finding import Runs
from opsieve.adapters.repro import CallWriter, expand
from opsieve.adapters.source import comment, literal
from opsieve.worker import wire

SHORTEST_REPEAT = 5  # equal elements that are written as `[x] * n`
PADDING = 4  # elements


def source_of(call: wire.Call) -> str:
    """Its expression, or that of its gradients with the incoming one as `grad`."""
    leaves = ", ".join(map(wire.input_name, call.requires_grad))
    return f"gradients(lambda {leaves}: {call.callee}, [{leaves}], grad)" if leaves else call.callee


class ForeignWriter(CallWriter):
    def preamble(self) -> list[str]:
        return [comment(self.finding.description), self.finding.preamble]

    def contiguous(self, variable: str, runs: Runs, placed: wire.Placed) -> list[str]:
        parts = []
        for is_long, group in itertools.groupby(runs, lambda run: run[1] >= SHORTEST_REPEAT):
            if is_long:
                parts += [f"[{value}] * {count}" for value, count in group]
            else:
                parts.append(f"[{', '.join(expand([*group]))}]")
        values, dtype = " + ".join(parts) or "[]", wire.DTYPES[placed.dtype].name
        return [f"{variable} = array({values}, {literal(dtype)}, {list(placed.shape)})"]

    def view(self, storage: str, placed: wire.Placed, guard: int) -> str:
        layout = f"{list(placed.shape)}, {list(placed.strides)}, {guard + placed.offset}"
        return f"view({storage}, {layout})"

    def padding(self, back: Runs) -> Runs:
        """The adapter uploads the rear guard too, so a read past the view finds poison."""
        return [(value, 1) for value in expand(back)[:PADDING]]

    def statement(self) -> str:
        names = f"[{', '.join(self.gradients)}]" if self.leaves else self.bound()
        return f"{names} = {source_of(self.call)}"

    def wait(self) -> str:
        return f"wait({self.outputs[0]})"
