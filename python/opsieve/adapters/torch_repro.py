"""Repros for PyTorch: eager, compiled, and with the user's own kernels."""

from __future__ import annotations

import itertools
import os

from opsieve.adapters import torch_call
from opsieve.adapters.finding import Finding, Invocation, Runs
from opsieve.adapters.repro import CallWriter, count_of, list_source, wrapped
from opsieve.adapters.source import Code, comment, literal
from opsieve.adapters.torch_switches import EAGER_NUMERICS, Matters, Switch, TorchDevice
from opsieve.worker import wire

ALWAYS_LISTED = 8  # elements; a longer tensor that is nearly constant is filled instead
MAX_RUNS = 16  # of equal values in such a tensor


def coordinates(index: int, shape: tuple[int, ...]) -> list[int]:
    reverse = []
    for length in reversed(shape):
        index, coordinate = divmod(index, length)
        reverse.append(coordinate)
    return reverse[::-1]


def with_indices(runs: Runs) -> list[tuple[str, range]]:
    ends = itertools.accumulate(count for _, count in runs)
    return [(value, range(end - count, end)) for (value, count), end in zip(runs, ends)]


def assignment(variable: str, value: str, indices: range, shape: tuple[int, ...]) -> str:
    if len(indices) == 1:
        return f"{variable}{coordinates(indices.start, shape)} = {value}"
    return f"{variable}.view(-1)[{indices.start}:{indices.stop}] = {value}"


def filled(variable: str, runs: Runs, shape: tuple[int, ...], options: str) -> list[str]:
    """Builds a tensor of a few long runs of equal values. Empty for any other."""
    count = count_of(runs)
    if count <= ALWAYS_LISTED or len(runs) > min(MAX_RUNS, count // 2):
        return []
    usual = max(runs, key=lambda run: run[1])[0]
    return [
        f"{variable} = torch.full({list(shape)}, {usual}, {options})",
        *(assignment(variable, x, at, shape) for x, at in with_indices(runs) if x != usual),
    ]


def listed(variable: str, runs: Runs, shape: tuple[int, ...], options: str) -> list[str]:
    if not count_of(runs):
        return [f"{variable} = torch.empty({list(shape)}, {options})"]
    values = list_source(runs) if shape else runs[0][0]
    reshape = f".reshape({list(shape)})" if len(shape) > 1 else ""
    return wrapped(f"{variable} = torch.tensor(", values, f", {options}){reshape}")


def restore_negative_nans(variable: str, runs: Runs) -> list[str]:
    """PyTorch drops the sign of a NaN on the way to bfloat16."""
    nan = literal(-float("nan"))
    places = [i for value, indices in with_indices(runs) if value == nan for i in indices]
    bits = f"{variable}.view(-1).view(torch.int16)["
    return wrapped(bits, str(places), "] = -64  # -nan") if places else []


class TorchWriter(CallWriter):
    IS_TORCH = True

    def __init__(self, finding: Finding, invocation: Invocation) -> None:
        super().__init__(finding, invocation)
        self.device = TorchDevice(finding.hardware)

    def imports(self) -> list[str]:
        modules = ["torch", *(["torch_npu"] if self.device.type == "npu" else [])]
        if self.finding.backend and self.device.type != "cpu":
            modules.append("torch._inductor.config")
        return [f"import {module}" for module in modules]

    def startup_switches(self) -> list[Switch]:
        on_accelerator = self.finding.backend and self.device.type != "cpu"
        return [
            *self.device.startup_switches(),
            *([Switch(EAGER_NUMERICS)] if on_accelerator else []),
        ]

    def compiled(self, function: str) -> str:
        backend = self.finding.backend
        return torch_call.compile_source(function, backend, self.call) if backend else function

    def matters(self, switch: Switch) -> bool:
        # The CPU has full precision by default, but the user's file may turn it off.
        may_be_reduced = self.device.type != "cpu" or bool(self.finding.impl)
        return {
            Matters.ALWAYS: True,
            Matters.NEVER: False,
            Matters.TO_MATRIX_PRODUCTS: self.invocation.may_multiply_matrices and may_be_reduced,
            Matters.TO_PARALLEL_CALLS: self.invocation.may_run_in_parallel,
        }[switch.matters]

    def preamble(self) -> list[str]:
        device = f"device = {literal(self.finding.hardware)}  {comment(self.finding.description)}"
        switches = [x.source for x in self.startup_switches() if self.matters(x)]
        paragraphs = [x + "\n" if "\n" in x else x for x in switches]
        return [*self.imports(), "", device, *paragraphs]

    def settings(self, in_force: dict[str, str]) -> list[str]:
        changed = {
            name: switch.source
            for name, switch in self.device.call_switches(self.call).items()
            if (name in in_force or self.matters(switch)) and in_force.get(name) != switch.source
        }
        in_force.update(changed)
        return [*changed.values()]

    def contiguous(self, variable: str, runs: Runs, placed: wire.Placed) -> list[str]:
        dtype = wire.DTYPES[placed.dtype].name
        options = f"dtype=torch.{dtype}, device={literal('cpu') if placed.host else 'device'}"
        parts = (variable, runs, placed.shape, options)
        lines = filled(*parts) or listed(*parts)
        return lines + restore_negative_nans(variable, runs) if dtype == "bfloat16" else lines

    def view(self, storage: str, placed: wire.Placed, guard: int) -> str:
        layout = f"{list(placed.shape)}, {list(placed.strides)}, {guard + placed.offset}"
        return f"{storage}.as_strided({layout})"

    def conversions(self, variable: str, placed: wire.Placed) -> list[str]:
        steps = torch_call.conversions(placed)
        return [f"{variable} = {step.source(variable, placed)}" for step in steps]

    def build_operands(self, guarded: bool = False) -> list[str]:
        leaves = [names[i] for names in self.calls for i in self.call.requires_grad]
        lines = super().build_operands(guarded)
        lines += [f"{x} = {x}.detach().requires_grad_()" for x in leaves]
        if self.call.is_random:
            lines.append(torch_call.SEED)
        if self.call.is_program and self.finding.backend:
            lines.append(f"program = {self.compiled('program')}")
            lines += [f"program({', '.join(names)})" for names in self.calls[1:]]
        return lines

    def arguments(self) -> list[str]:
        by_position, keywords = torch_call.arguments(
            self.call,
            [None if x is None else Code(name) for name, x in self.inputs.items()],
            [Code(name) for name in self.out],
            lambda dtype: Code(f"torch.{dtype}"),
        )
        return [*map(literal, by_position), *(f"{k}={literal(x)}" for k, x in keywords.items())]

    def expression(self) -> str:
        if self.call.is_program:
            return f"program({', '.join(self.calls[0])})"
        eager = self.eager_expression()
        return f"{self.compiled(f'lambda: {eager}')}()" if self.finding.backend else eager

    def eager_expression(self) -> str:
        if self.call.is_source:
            return self.call.callee
        arguments, path = self.arguments(), torch_call.function_path(self.call)
        owner, _, name = path.rpartition(".")
        if owner == "operator":
            return f" {self.call.callee} ".join(arguments)
        if owner == "torch.Tensor":
            return f"{arguments[0]}.{name}({', '.join(arguments[1:])})"
        return f"{path}({', '.join(arguments)})"

    def statement(self) -> str:
        results = self.bound()
        if self.call.form == "inplace" and self.call.spelling == "operator":
            left, right = self.arguments()
            return f"{results} = {left}; {results} {self.call.callee} {right}"
        if self.call.form == "inplace" and self.invocation.returns_list:
            return f"{self.expression()}; {results} = [{', '.join(self.destinations)}]"
        if self.call.is_program and self.leaves:
            return f"{results} = {self.expression()}; {self.program_backward()}"
        return f"{results} = {self.expression()}{self.backward()}"

    def program_backward(self) -> str:
        """Through a sum, since a result need not depend on the leaves."""
        pairs = zip(self.results, self.incoming)
        loss = " + ".join(f"({y} * {grad}).sum()" for y, grad in pairs if self.incoming[grad])
        found, leaves = ", ".join(self.gradients), ", ".join(self.leaves)
        return f"[{found}] = torch.autograd.grad({loss}, [{leaves}], materialize_grads=True)"

    def backward(self, function: str = "torch.autograd.grad") -> str:
        if not self.leaves:
            return ""
        pairs = [pair for pair in zip(self.results, self.incoming) if self.incoming[pair[1]]]
        outputs, incoming = zip(*pairs)
        found, *lists = (
            f"[{', '.join(x)}]" for x in (self.gradients, outputs, self.leaves, incoming)
        )
        return f"; {found} = {function}({', '.join(lists)})"

    def wait(self) -> str:
        return self.device.synchronize()


class ImplWriter(TorchWriter):
    def imports(self) -> list[str]:
        functions = dict.fromkeys(x.call.callee for x in self.finding.calls)
        return [
            *("import runpy", "import sys", ""),
            f"sys.path.insert(0, {literal(os.path.dirname(self.finding.impl))})",
            f"kernels = runpy.run_path({literal(self.finding.impl)})",
            *(f"{name} = kernels[{literal(name)}]" for name in functions),
            *super().imports(),
            # Unlike torch.autograd.grad, it takes a result that depends on no leaf.
            *(["from opsieve.reference import calling"] if self.leaves else []),
        ]

    def statement(self) -> str:
        arguments = ", ".join(self.arguments())
        function = self.call.callee
        if self.finding.backend:
            wrap = f"lambda function: {self.compiled('function')}"
            function = (
                f"{function}.through({wrap})" if self.invocation.is_own else self.compiled(function)
            )
        call = f"{function}({arguments})"
        results, written = self.bound(), ", ".join(self.destinations)
        if not self.results:
            return call
        if self.invocation.is_own and self.invocation.updated:
            results, call = f"[{results}]", f"{function}.new_results({arguments})"
        if not written:
            return f"{results} = {call}{self.backward('calling.gradients')}"
        # A kernel need not return what it was given to write to.
        given = f"[{written}]" if self.invocation.returns_list else f"({written})"
        return f"returned = {call}; {results} = {given} if returned is None else returned"
