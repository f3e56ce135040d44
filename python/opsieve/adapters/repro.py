"""What the repros of all frameworks share: variables, and the views of their storages.

Repros are written after the run, when the worker may be gone and little time is left. So no writer
imports its framework, and none runs the call.
"""

from __future__ import annotations

import abc
import itertools
import textwrap
from typing import ClassVar

from opsieve.adapters import torch_call
from opsieve.adapters.finding import Finding, Invocation, Runs
from opsieve.adapters.source import literal
from opsieve.worker import wire

MAX_LISTED = 1 << 20  # elements of one tensor
SHORTEST_REPEAT = 5  # equal elements that are written as `[x] * n`
LINE_LENGTH = 100


class TooManyValues(Exception):
    """A tensor has too many elements to list."""


def count_of(runs: Runs) -> int:
    return sum(count for _, count in runs)


def merged(runs: Runs) -> Runs:
    groups = itertools.groupby(runs, lambda run: run[0])
    return [(value, count_of([*group])) for value, group in groups]


def expand(runs: Runs) -> list[str]:
    if count_of(runs) > MAX_LISTED:
        raise TooManyValues
    return [value for value, count in runs for _ in range(count)]


def list_source(runs: Runs) -> str:
    """A list in which a long run of one value is written once."""
    parts = []
    for is_long, group in itertools.groupby(runs, lambda run: run[1] >= SHORTEST_REPEAT):
        if is_long:
            parts += [f"[{value}] * {count}" for value, count in group]
        else:
            parts.append(f"[{', '.join(expand([*group]))}]")
    return " + ".join(parts) or "[]"


def wrapped(before: str, values: str, after: str) -> list[str]:
    """`before` opens a bracket, so the values may take many lines."""
    if len(before + values + after) <= LINE_LENGTH:
        return [before + values + after]
    lines = textwrap.wrap(
        values + after, LINE_LENGTH - 8, break_long_words=False, break_on_hyphens=False
    )
    return [before, *(f"    {line}" for line in lines)]


class CallWriter(abc.ABC):
    """Writes the source of one call. Each adapter has a subclass."""

    # Whether its results can be examined with the methods of torch.Tensor.
    IS_TORCH: ClassVar[bool] = False

    def __init__(self, finding: Finding, invocation: Invocation) -> None:
        self.finding, self.invocation = finding, invocation
        self.call, self.results = invocation.call, invocation.results
        self.inputs = {wire.input_name(i): x for i, x in enumerate(self.call.inputs)}
        # The names of the inputs of each call of a program, the one that is judged first.
        names, arity = [*self.inputs], len(self.inputs) // torch_call.count_calls(self.call)
        self.calls = [names[at : at + arity] for at in range(0, len(names), arity)]
        self.out = {
            "out" if len(self.results) == 1 else f"out{i}": x for i, x in enumerate(self.call.out)
        }
        incoming = self.call.grad_outputs
        self.incoming = {
            "grad" if len(incoming) == 1 else f"grad{i}": x for i, x in enumerate(incoming)
        }
        self.leaves = [wire.input_name(i) for i in self.call.requires_grad]
        self.gradients = [f"{leaf}_grad" for leaf in self.leaves]
        self.outputs = self.gradients or self.results  # what is judged
        self.operands = {**self.inputs, **self.out, **self.incoming}
        self.tensors = {k: x for k, x in self.operands.items() if isinstance(x, wire.Placed)}
        self.destinations = [*self.out] or [*self.inputs][: self.call.written_in_place]
        scratch = [name for name, x in self.tensors.items() if x.buffer in invocation.scratch]
        updated = map(wire.input_name, invocation.updated)
        self.written = [*dict.fromkeys([*self.destinations, *updated, *scratch])]
        self.storages: dict[int, str] = {}  # the variable of each buffer that has one

    @abc.abstractmethod
    def preamble(self) -> list[str]:
        """The start of a script whose failing call this is: imports and settings."""

    def settings(self, in_force: dict[str, str]) -> list[str]:
        """What must be set for this call. Updates `in_force`, which earlier calls have left."""
        return []

    @abc.abstractmethod
    def contiguous(self, variable: str, runs: Runs, placed: wire.Placed) -> list[str]:
        """Builds a contiguous tensor, with the dtype, shape and device of `placed`."""

    @abc.abstractmethod
    def view(self, storage: str, placed: wire.Placed, guard: int) -> str:
        """A view of a storage that has `guard` elements in front of the buffer's own."""

    def padding(self, back: Runs) -> Runs:
        """The part of the rear guard that an unguarded storage keeps."""
        return []

    def conversions(self, variable: str, placed: wire.Placed) -> list[str]:
        """Turns a strided tensor into the kind that the call gets."""
        return []

    @abc.abstractmethod
    def statement(self) -> str:
        """Makes the call, and binds its results to their names."""

    @abc.abstractmethod
    def wait(self) -> str:
        """Waits for the call to finish, or is empty."""

    def bound(self) -> str:
        """The left side of an assignment of its results."""
        names = ", ".join(self.results)
        return f"[{names}]" if self.invocation.returns_list else names

    def build_operands(self, guarded: bool = False) -> list[str]:
        """With `guarded`, every tensor is a view of a storage that starts and ends in poison."""
        lines = ["", *self.call.callee.splitlines(), ""] if self.call.is_program else []
        built: dict[wire.Placed, str] = {}  # equal views are one object, as in the adapter
        for variable, x in self.operands.items():
            if not isinstance(x, wire.Placed):
                lines += [] if x is None else [f"{variable} = {literal(x)}"]
            elif x in built:
                lines.append(f"{variable} = {built[x]}")
            else:
                lines += self.strided(variable, x, guarded) + self.conversions(variable, x)
                built[x] = variable
        return lines

    def strided(self, variable: str, placed: wire.Placed, guarded: bool) -> list[str]:
        front, elements, back = self.invocation.buffers[placed.buffer]
        shared = any(x.buffer == placed.buffer and x != placed for x in self.tensors.values())
        if self.call.fills_buffer(placed) and not shared and not guarded:
            return self.contiguous(variable, elements, placed)
        lines = []
        if placed.buffer not in self.storages:
            self.storages[placed.buffer] = f"{variable}_storage"
            runs = merged(front + elements + back if guarded else elements + self.padding(back))
            flat = placed._replace(shape=(count_of(runs),))
            lines = self.contiguous(self.storages[placed.buffer], runs, flat)
        view = self.view(self.storages[placed.buffer], placed, count_of(front) if guarded else 0)
        return [*lines, f"{variable} = {view}"]
