"""Repros for frameworks other than PyTorch, from the preamble and the expression that ran."""

from __future__ import annotations

import ast
import re

from opsieve.adapters.finding import Runs
from opsieve.adapters.repro import CallWriter, expand, list_source, wrapped
from opsieve.adapters.source import comment, literal
from opsieve.worker import wire

PADDING = 4  # elements


def source_of(call: wire.Call) -> str:
    """Its expression, or that of its gradients with the incoming one as `grad`."""
    if call.is_program:
        return f"compiled(program)({', '.join(map(wire.input_name, range(len(call.inputs))))})"
    leaves = ", ".join(map(wire.input_name, call.requires_grad))
    return f"gradients(lambda {leaves}: {call.callee}, [{leaves}], grad)" if leaves else call.callee


def without_unused(preamble: str, used: str) -> str:
    """Drops each function that neither `used` nor a later function that stays has a name for."""
    lines = preamble.splitlines(keepends=True)
    for node in reversed(ast.parse(preamble).body):
        if isinstance(node, ast.FunctionDef):
            first = min([node.lineno, *(x.lineno for x in node.decorator_list)])
            place = slice(first - 1, node.end_lineno)
            if re.search(rf"(?<![\w.]){node.name}\b", used):
                used += "".join(lines[place])
            else:
                del lines[place]
    return "".join(lines)


class ForeignWriter(CallWriter):
    def preamble(self) -> list[str]:
        sources = (f"{source_of(x.call)} {x.call.callee}" for x in self.finding.calls)
        used = " ".join(["array view wait", *sources, ""])
        return [comment(self.finding.description), without_unused(self.finding.preamble, used)]

    def contiguous(self, variable: str, runs: Runs, placed: wire.Placed) -> list[str]:
        dtype = literal(wire.DTYPES[placed.dtype].name)
        return wrapped(
            f"{variable} = array(", list_source(runs), f", {dtype}, {list(placed.shape)})"
        )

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
        return "" if self.leaves else f"wait({self.outputs[0]})"
