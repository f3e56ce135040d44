"""One run of a compiled region, as the steps of a program. audit/region.cpp reads it."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any

import torch

from . import switches
from .calls import Arguments, Overload, layout_of, tensors_in
from .channel import Channel
from .hook import Hook
from .snapshot import device_of, synchronize, with_default_dtype

MOST_ELEMENTS = 1 << 22  # as in reference/tracer.py
SAME = ("detach", "alias", "lift_fresh")
RESHAPES = ("view", "_unsafe_view", "_reshape_alias", "unsqueeze", "squeeze")


class NotJudged(Exception):
    """Its message is the reason."""


def as_view_step(name: str, args: tuple[Any, ...], result: Any) -> Arguments | None:
    """For the views that are one of our operators under another name."""
    if name in RESHAPES and result.dtype == args[0].dtype:
        return {"op": "reshape", "args": {"shape": [*result.shape]}}
    if name not in ("t", "transpose"):
        return None
    dims = [*range(result.dim())]
    if dims:
        first, second = args[1:] or (0, -1)
        dims[first], dims[second] = dims[second], dims[first]
    return {"op": "permute", "args": {"dims": dims}}


class StepRecorder(Hook):
    """A tensor's storage is named after the step that gave it, and its place among the results."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.names: dict[int, tuple[str, torch.Tensor]] = {}  # by id, which the tensor keeps unique
        self.inputs: list[torch.Tensor] = []
        self.steps: list[str] = []
        self.options: Arguments = {}
        self.elements = 0

    def add_input(self, tensor: torch.Tensor, original: torch.Tensor) -> None:
        self.names[id(tensor)] = (f"-1 {len(self.inputs)}", tensor)
        self.inputs.append(original)

    def name_of(self, tensor: torch.Tensor) -> str:
        if id(tensor) not in self.names:  # a constant of the graph
            self.add_input(tensor, tensor.clone())
        return self.names[id(tensor)][0]

    def operand(self, tensor: torch.Tensor) -> Arguments:
        return {**layout_of(tensor), "fill": 0, "storage": self.name_of(tensor)}

    def run(self, overload: Overload, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        name, named = overload.bare_name, overload.bind(args, kwargs)
        if overload.name.startswith(("prim::", "profiler::")):
            return overload.func(*args, **kwargs)
        is_view = overload.is_view or name in RESHAPES
        # Before it runs, since it might draw random numbers, or have some other effect.
        is_random = torch.Tag.nondeterministic_seeded in getattr(overload.func, "tags", ())
        if (
            not overload.is_aten
            or (is_random and "attention" not in name)
            or named.get("dropout_p")
        ):
            raise NotJudged(f"no oracle: a region calls {overload.name}")
        described = overload.describe(with_default_dtype(overload, named), self.operand)
        returned = overload.func(*args, **kwargs)
        results = tensors_in([returned])
        if name in SAME:
            self.names[id(returned)] = (self.name_of(args[0]), returned)
            return returned
        if view := as_view_step(name, args, returned):
            described = {"version": 1, **view, "inputs": [self.operand(args[0])]}
        self.elements += 0 if is_view else sum(x.numel() for x in results)
        if self.elements > MOST_ELEMENTS:
            raise NotJudged("a region is too large to derive a bound for")
        tensors = tensors_in(named.values())
        self.options |= switches.options_of(overload, device_of(named, tensors), tensors)
        self.names |= {id(x): (f"{len(self.steps)} {i}", x) for i, x in enumerate(results)}
        self.steps.append(json.dumps(described))
        return returned


class RegionSnapshot:
    """Make it before the region runs. It runs the graph itself on copies, to learn its steps."""

    def __init__(
        self, channel: Channel, graph: Callable[..., Any], inputs: Sequence[Any], backend: str
    ) -> None:
        recorder, tensors = StepRecorder(), tensors_in(inputs)
        if not tensors or sum(x.numel() for x in tensors) > MOST_ELEMENTS:
            raise NotJudged("a region has no inputs, or is too large to derive a bound for")
        copies = {id(x): x.detach().clone() for x in tensors}
        for x in {id(x): x for x in tensors}.values():
            recorder.add_input(copies[id(x)], x.detach())
        with torch.no_grad(), recorder.in_this_thread():
            outputs = tensors_in([graph(*(copies.get(id(x), x) for x in inputs))])
        returns = [recorder.name_of(x) for x in outputs]
        self.channel, self.tensors = channel, recorder.inputs
        self.device = device_of({}, self.tensors)
        channel.begin_call()
        synchronize(self.device)
        listed = [
            {**layout_of(x), "fill": 0, "storage": str(i)} for i, x in enumerate(self.tensors)
        ]
        case = {"version": 1, "op": "program", "inputs": listed, "options": recorder.options}
        operands = [
            {**layout_of(x), "address": x.data_ptr(), "written": True, "before": channel.store(x)}
            for x in self.tensors
        ]
        described = {"device": str(self.device), "case": json.dumps(case), "operands": operands}
        described |= {"backend": backend, "steps": recorder.steps, "returns": returns}
        self.json = json.dumps(described).encode()

    def after(self, returned: object) -> Arguments:
        synchronize(self.device)
        results = [x.detach() for x in tensors_in([returned])]
        return {
            "first": True,
            "operands": [self.channel.store(x) for x in self.tensors],
            "results": [{**layout_of(x), **self.channel.store(x)} for x in results],
        }
