"""Compiles several independent functions as one, since each compilation has a large fixed cost."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from opsieve.adapters.source import function_of
from opsieve.reference.calling import gradients
from opsieve.trace.calls import tensors_in

Function = Callable[..., Any]
Arguments = tuple[Sequence[object], dict[str, object]]


class Member(NamedTuple):
    function: Function
    # Unused arguments for one of its calls, by the number: 0 is the one that is judged.
    spare: Callable[[int], Arguments]


def member_in(stack_trace: str) -> int | None:
    """From the frame of the combined function, which calls each member on a line of its own."""
    found = re.search(r"line (\d+), in together\b", stack_trace)
    return int(found[1]) - 2 if found else None


def combined(members: Sequence[Member]) -> Function:
    numbers = range(len(members))
    lines = [
        f"def together({', '.join(f'x{i}, k{i}' for i in numbers)}):",
        *(f"    y{i} = f{i}(*x{i}, **k{i})" for i in numbers),
        f"    return [{', '.join(f'y{i}' for i in numbers)}]",
    ]
    return function_of("\n".join(lines), {f"f{i}": members[i].function for i in numbers})


class Together:
    """Making one compiles it, and raises whatever that does."""

    def __init__(
        self, members: Sequence[Member], calls: int, compiler: Callable[[Function], Function]
    ) -> None:
        self.members, self.compiled = members, compiler(combined(members))
        for number in (*range(1, calls), 0):
            arguments = [member.spare(number) for member in members]
            leaves = [x for args, _ in arguments for x in tensors_in(args) if x.requires_grad]
            results = tensors_in(self.run(arguments))
        if leaves:  # the backward pass is compiled when it first runs
            gradients(results, leaves, [torch.ones_like(y) for y in results])

    def run(self, arguments: Sequence[Arguments]) -> list[Any]:
        results: list[Any] = self.compiled(*(part for pair in arguments for part in pair))
        return results

    def function(self, number: int) -> Function:
        """The others run too, on their spare arguments."""

        def call(*args: object, **keywords: object) -> Any:
            arguments = [member.spare(0) for member in self.members]
            arguments[number] = ([*args], keywords)
            return self.run(arguments)[number]

        return call


def compile_together(
    members: dict[str, Member], attempt: Callable[[list[str]], Together]
) -> dict[str, Function]:
    """By their keys. It leaves out those that must be compiled alone, as one that raises must."""
    keys = [*members]
    if len(keys) < 2:
        return {}
    try:
        together = attempt(keys)
    except Exception as error:
        culprit = member_in(str(error))
    else:
        return {key: together.function(i) for i, key in enumerate(keys)}
    parts = [keys[: len(keys) // 2], keys[len(keys) // 2 :]]
    if culprit is not None and 0 <= culprit < len(keys):
        parts = [keys[:culprit] + keys[culprit + 1 :]]
    found: dict[str, Function] = {}
    for part in parts:
        found |= compile_together({key: members[key] for key in part}, attempt)
    return found
