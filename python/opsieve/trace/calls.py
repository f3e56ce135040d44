"""ATen's calls, described as a case file would. ops/aten.h translates them to our operators."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

import torch

Arguments = dict[str, Any]

# These change no value of a result.
IMMATERIAL = {"memory_format", "layout", "device", "pin_memory", "non_blocking"}
IMMATERIAL |= {"philox_seed", "philox_offset"}  # attention with dropout has no oracle anyway
OPERAND_LISTS = {"List[Tensor]", "List[Optional[Tensor]]", "List[number]"}
# Views that their schemas do not mark, allocations, random fills, and questions about a tensor.
NOTHING_TO_JUDGE = re.compile(
    r"_unsafe_view|unsafe_(split|chunk).*|(t|transpose|(un)?squeeze|as_strided|detach)_"
    r"|(new_)?empty.*|set_|_?resize_.*|_efficientzerotensor|_pin_memory|record_stream"
    r"|rand(n|int|perm)?(_like)?|multinomial|poisson|binomial|_standard_gamma"
    r"|(uniform|normal|log_normal|bernoulli|random|exponential|geometric|cauchy)_?"
    r"|is_.*|sym_.*|_has_compatible_shallow_copy_type"
)


def is_written(argument: Any) -> bool:
    return argument.alias_info is not None and argument.alias_info.is_write


def is_destination(argument: Any) -> bool:
    """As `out` is, but for attention's backward, which reads a tensor of that name."""
    return bool(argument.kwarg_only and is_written(argument))


class Overload:
    """What the hook needs to know of an operator, worked out once."""

    def __init__(self, func: Any) -> None:
        schema = getattr(func, "_schema", None)  # a higher-order operator has none
        self.func = func
        self.arguments = schema.arguments if schema else []
        self.names = [argument.name for argument in self.arguments]
        self.written = [argument.name for argument in self.arguments if is_written(argument)]
        packet: str = schema.name if schema else f"higher_order::{func.name()}"
        namespace, _, self.bare_name = packet.partition("::")
        self.name = packet + (f".{schema.overload_name}" if schema and schema.overload_name else "")
        self.is_aten = namespace == "aten"
        returns = schema.returns if schema else []
        self.is_view = any(x.alias_info is not None and not is_written(x) for x in returns)
        self.computes = namespace not in ("profiler", "prim") and not (
            self.is_aten and (self.is_view or NOTHING_TO_JUDGE.fullmatch(self.bare_name))
        )
        self.is_composite = bool(schema) and self.has_kernel("CompositeImplicitAutograd")

    def has_kernel(self, dispatch_key: str) -> bool:
        try:
            return torch._C._dispatch_has_kernel_for_dispatch_key(self.name, dispatch_key)
        except RuntimeError:  # the dispatcher does not know it: it is TorchScript's
            return False

    def bind(self, args: tuple[Any, ...], kwargs: Arguments) -> Arguments:
        """By name, and without those that are None."""
        named = {**dict(zip(self.names, args)), **kwargs}
        return {name: value for name, value in named.items() if value is not None}

    def describe(self, args: Arguments, tensor: Callable[[torch.Tensor], object]) -> Arguments:
        """A case file has lists only among its inputs, so all operands up to the last go there."""
        inputs: list[object] = []
        named: Arguments = {}
        for argument in self.arguments:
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
        op = self.bare_name.removesuffix("_")
        form = "function" if op == self.bare_name else "inplace"
        return {"version": 1, "op": op, "call": form, "inputs": inputs, "args": named}


overload_of: Callable[[Any], Overload] = functools.cache(Overload)


def layout_of(tensor: torch.Tensor) -> Arguments:
    described: Arguments = {"dtype": str(tensor.dtype), "shape": list(tensor.shape)}
    # Of the offset, only the alignment is kept.
    return {**described, "strides": list(tensor.stride()), "offset": tensor.storage_offset() % 64}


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


def is_strided(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and not tensor.is_nested


def signature_of(value: object) -> object:
    """Floats are left out, since a learning rate would make each step's calls new ones."""
    if isinstance(value, torch.Tensor):
        layout = (value.shape, value.stride()) if is_strided(value) else None
        return value.dtype, value.device, layout, type(value).__torch_dispatch__
    if isinstance(value, (list, tuple)):
        return tuple(map(signature_of, value))
    return float if isinstance(value, float) else text_of(value)


def flattened(values: Iterable[object]) -> list[Any]:
    flat: list[Any] = []
    for value in values:
        flat += flattened(value) if isinstance(value, (list, tuple)) else [value]
    return flat


def tensors_in(values: Iterable[object]) -> list[torch.Tensor]:
    return [value for value in flattened(values) if isinstance(value, torch.Tensor)]
