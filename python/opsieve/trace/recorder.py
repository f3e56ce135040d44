"""Describes each ATen call of this process as a case file would. fuzz/recording.cpp reads it."""

from __future__ import annotations

import atexit
import json
import os
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

Arguments = dict[str, Any]

# These change no value of a result. Each operator translates its other arguments: see ops/aten.h.
IMMATERIAL = {"memory_format", "layout", "device", "pin_memory", "non_blocking"}
IMMATERIAL |= {"philox_seed", "philox_offset"}  # attention with dropout has no oracle anyway
# Beside views and calls that take no tensor: allocations, fills, and questions about a tensor.
# Such a call is kept if it has an oracle, and is not missed if it has none.
NO_ARITHMETIC = re.compile(
    r".*_like|new_.*|set_|resize_|(fill|zero|uniform|normal|bernoulli)_|_unsafe_view|unsafe_split.*"
    r"|(t|transpose|(un)?squeeze|as_strided|detach)_|_local_scalar_dense|is_.*|sym_.*|_record_func.*"
)
# Where a view lies. A loop over a data set would make a new case of each row.
PLACES = {"index", "start", "end", "storage_offset"}
OPERAND_LISTS = {"List[Tensor]", "List[Optional[Tensor]]", "List[number]"}


def layout_of(tensor: torch.Tensor) -> Arguments:
    described: Arguments = {"dtype": str(tensor.dtype), "shape": list(tensor.shape)}
    # Of the offset, only the alignment is kept.
    return {**described, "strides": list(tensor.stride()), "offset": tensor.storage_offset() % 64}


def with_values(tensor: torch.Tensor) -> Arguments:
    """Random values in the range of the finite ones, and one that is not finite if any is."""
    values = tensor.detach().resolve_conj()
    values = torch.view_as_real(values) if values.is_complex() else values
    if values.is_floating_point() and values.element_size() == 1:
        values = values.float()  # 8-bit floats have no min or max
    finite = values.isfinite()
    kept = values if finite.all() else values[finite]
    low, high = (float(kept.min()), float(kept.max())) if kept.numel() else (0, 0)
    described = {**layout_of(tensor), "random": {"low": low, "high": high, "seed": values.numel()}}
    if kept is not values:
        described["set"] = [[0, str(values[~finite][0].item())]]
    return described


def with_any_values(tensor: torch.Tensor) -> Arguments:
    """For a call that reads none: they may be uninitialized."""
    high = 1 if tensor.dtype == torch.bool else 100
    return {**layout_of(tensor), "random": {"low": 0, "high": high, "seed": tensor.numel()}}


def text_of(value: object) -> str:
    """Only the type of a handle, which is new in each call, or of a storage, which may be huge."""
    plain = (int, float, complex, str, torch.dtype, torch.device, torch.layout, torch.memory_format)
    return str(value) if isinstance(value, plain) else type(value).__name__


def to_json(value: object, tensor: Callable[[torch.Tensor], object]) -> object:
    if isinstance(value, torch.Tensor):
        return tensor(value)
    if isinstance(value, (list, tuple)):
        return [to_json(item, tensor) for item in value]
    if isinstance(value, complex):
        return {"scalar": [value.real, value.imag]}
    plain = isinstance(value, int) or (isinstance(value, float) and value - value == 0)
    return value if plain or value is None else text_of(value)


def is_destination(argument: Any) -> bool:
    """As `out` is, but for attention's backward, which reads a tensor of that name."""
    alias = argument.alias_info
    return bool(argument.kwarg_only and alias is not None and alias.is_write)


def describe(schema: Any, args: Arguments, tensor: Callable[[torch.Tensor], object]) -> Arguments:
    """A case file has lists of operands only among its inputs, so all up to the last go there."""
    inputs: list[object] = []
    named: Arguments = {}
    for argument in schema.arguments:
        if argument.name not in args or argument.name in IMMATERIAL or is_destination(argument):
            continue
        value: Any = to_json(args[argument.name], tensor)
        if str(argument.type) in OPERAND_LISTS:
            inputs += [*named.values(), value or None]
            named = {}
        elif str(argument.type) == "List[bool]":
            named[argument.name] = [int(flag) for flag in value]
        else:
            named["input" if argument.name == "self" else argument.name] = value
    name = schema.name.partition("::")[2]
    bare = name.removesuffix("_")
    form = "inplace" if name != bare else "function"
    return {"version": 1, "op": bare, "call": form, "inputs": inputs, "args": named}


def signature_of(value: object) -> object:
    """Floats are left out, since a learning rate would make each step's calls new ones."""
    if isinstance(value, torch.Tensor):
        strides = value.stride() if value.layout == torch.strided and not value.is_nested else None
        return value.dtype, strides and value.shape, strides
    if isinstance(value, (list, tuple)):
        return tuple(map(signature_of, value))
    return float if isinstance(value, float) else text_of(value)


def has_tensor(value: object) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(has_tensor, value))
    return isinstance(value, torch.Tensor)


def is_view(func: Any) -> bool:
    return any(x.alias_info is not None and not x.alias_info.is_write for x in func._schema.returns)


class Recorder(TorchDispatchMode):
    def __init__(self, path: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.log = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        self.lines: dict[object, Arguments] = {}
        self.unwritten: Counter[object] = Counter()

    def __torch_dispatch__(
        self, func: Any, types: object, args: tuple[Any, ...] = (), kwargs: Arguments | None = None
    ) -> Any:
        kwargs = kwargs or {}
        # Under inference_mode, calls such as linear arrive before they are taken apart.
        if torch.is_inference_mode_enabled() and hasattr(func, "decompose"):
            with self:
                result = func.decompose(*args, **kwargs)
            if result is not NotImplemented:
                return result
        named = {**{x.name: arg for x, arg in zip(func._schema.arguments, args)}, **kwargs}
        self.note(func, {key: value for key, value in named.items() if value is not None})
        return func(*args, **kwargs)

    def note(self, func: Any, args: Arguments) -> None:
        name = func._schema.name.partition("::")[2]
        computes = has_tensor([*args.values()]) and not is_view(func)
        computes = computes and not NO_ARITHMETIC.fullmatch(name)
        telling = [x for x in args.items() if x[0] not in PLACES] if is_view(func) else args.items()
        key = (func, signature_of([*telling]))
        self.unwritten[key] += 1
        if key in self.lines:
            return
        case: object
        try:
            case = describe(func._schema, args, with_values if computes else with_any_values)
        except Exception as error:  # a sparse or meta tensor, say; the script must go on
            case = "its tensors cannot be read: " + str(error).partition("\n")[0]
        self.lines[key] = {"name": name, "computes": computes, "case": case}
        self.write(key)  # at once, in case the script is killed

    def write(self, key: object) -> None:
        line = {**self.lines[key], "count": self.unwritten.pop(key)}
        os.write(self.log, (json.dumps(line) + "\n").encode())

    def write_all(self) -> None:
        for key in list(self.unwritten):
            self.write(key)


def start(path: str) -> None:
    recorder = Recorder(path)
    atexit.register(recorder.write_all)
    os.register_at_fork(after_in_child=recorder.unwritten.clear)
    # This path runs a whole transformer layer as one private call, which hides those within.
    if hasattr(torch.backends, "mha"):
        torch.backends.mha.set_fastpath_enabled(False)
    recorder.__enter__()  # type: ignore[no-untyped-call]
