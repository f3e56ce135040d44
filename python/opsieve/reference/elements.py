"""Numbers the elements of a reference's tensors, as core/program.h does.

A tensor is exact until a computed element is put into its storage. From then on the storage has a
shadow, which holds the number of each element. A view of the tensor is the same view of the shadow.
"""

from __future__ import annotations

import ctypes
from typing import Any

import torch

Described = dict[str, Any]
ZERO = 0  # the number of a constant 0, so that what an operator fills with zeros is that


class Untraceable(BaseException):
    """Its message says why. It is no Exception, so that the reference does not catch it."""


class Bytes:
    """What follows the JSON of a report."""

    def __init__(self) -> None:
        self.data = bytearray()

    def add(self, tensor: torch.Tensor) -> Described:
        dense, at = tensor.contiguous(), len(self.data)
        self.data += ctypes.string_at(dense.data_ptr(), dense.numel() * dense.element_size())
        return {**type_of(tensor), "at": at}


def type_of(tensor: torch.Tensor) -> Described:
    return {"dtype": str(tensor.dtype), "shape": [*tensor.shape]}


def storage_of(tensor: torch.Tensor) -> Any:
    return tensor.untyped_storage() if hasattr(tensor, "untyped_storage") else tensor.storage()


class Shadow:
    def __init__(self, owner: torch.Tensor, source: str, first: int | None = None) -> None:
        self.owner = owner  # kept, so that no other storage gets its address
        self.source = source  # the operator that made it
        self.first = first  # if its numbers are consecutive
        self.numbers: torch.Tensor | None = None  # otherwise. With neither, it has no bound.

    def size(self) -> int:
        return int(storage_of(self.owner).nbytes() // self.owner.element_size())


class Elements:
    def __init__(self, data: Bytes) -> None:
        self.data = data
        self.count = 0
        self.leaves: list[Described] = []
        self.shadows: dict[int, Shadow] = {}
        self.inputs: dict[int, tuple[str, torch.Tensor]] = {}  # that exact storages come from
        self.leaf(torch.zeros(1))

    def take(self, count: int) -> int:
        self.count += count
        return self.count - count

    def name(self, tensor: torch.Tensor, name: str) -> None:
        if name:
            self.inputs.setdefault(storage_of(tensor).data_ptr(), (name, tensor))

    def name_of(self, tensor: torch.Tensor) -> str:
        return self.inputs.get(storage_of(tensor).data_ptr(), ("",))[0]

    def shadow(self, tensor: torch.Tensor) -> Shadow | None:
        """None if the tensor is exact."""
        if tensor.layout != torch.strided or tensor.is_complex() or not tensor.is_cpu:
            raise Untraceable("it makes a complex or sparse tensor, or one on another device")
        shadow = self.shadows.get(storage_of(tensor).data_ptr()) if tensor.numel() else None
        if shadow is None:
            return None
        if shadow.owner.dtype != tensor.dtype:
            raise Untraceable(f"it views the result of {shadow.source} as {tensor.dtype}")
        if shadow.first is None and shadow.numbers is None:
            raise Untraceable(f"ties may change the indices that {shadow.source} returns")
        return shadow

    def leaf(self, tensor: torch.Tensor, name: str = "") -> int:
        first = self.take(tensor.numel())
        self.leaves.append({**self.data.add(tensor), "first": first, "input": name})
        return first

    def operand(self, tensor: torch.Tensor) -> Described:
        shadow = self.shadow(tensor)
        if shadow is None:
            strides = [1] * tensor.dim()
            for dim in range(tensor.dim() - 1, 0, -1):
                strides[dim - 1] = strides[dim] * tensor.shape[dim]
            first = self.leaf(tensor, self.name_of(tensor))
        elif shadow.first is not None:
            first, strides = shadow.first + int(tensor.storage_offset()), [*tensor.stride()]
        else:
            return {**self.data.add(self.numbers(tensor)), **type_of(tensor)}
        return {**type_of(tensor), "first": first, "strides": strides}

    def numbers(self, tensor: torch.Tensor, to_write: bool = False) -> torch.Tensor:
        """The number of each element. With `to_write` it is a view of the shadow."""
        shadow = self.shadow(tensor)
        if shadow is None and not (to_write and tensor.numel()):
            return consecutive(self.leaf(tensor, self.name_of(tensor)), tensor)
        if shadow is None:
            shadow = self.shadows[storage_of(tensor).data_ptr()] = Shadow(tensor, "a write")
            whole = tensor.as_strided([shadow.size()], [1], 0)
            shadow.first = self.leaf(whole, self.name_of(tensor))
        if shadow.numbers is None:
            assert shadow.first is not None
            shadow.numbers = torch.arange(shadow.first, shadow.first + shadow.size())
        if to_write:
            shadow.first = None
        return shadow.numbers.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())

    def define(self, result: torch.Tensor, source: str, numbers: torch.Tensor | int | None) -> None:
        """Gives a new tensor these numbers, or those from this one on, or none."""
        if not result.numel():
            return
        shadow = self.shadows[storage_of(result).data_ptr()] = Shadow(result, source)
        if isinstance(numbers, int) and result.is_contiguous() and not result.storage_offset():
            shadow.first = numbers
        elif numbers is not None:
            shadow.numbers = torch.full([shadow.size()], ZERO)
            self.write(result, numbers)

    def write(self, tensor: torch.Tensor, numbers: torch.Tensor | int) -> None:
        listed = consecutive(numbers, tensor) if isinstance(numbers, int) else numbers
        self.numbers(tensor, to_write=True).copy_(listed)


def consecutive(first: int, like: torch.Tensor) -> torch.Tensor:
    return torch.arange(first, first + like.numel()).view(like.shape)
