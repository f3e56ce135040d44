"""What a PyTorch call returned, checked and written to the reply."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from opsieve.adapters.torch_operands import DTYPES
from opsieve.worker import wire

DTYPE_NUMBERS = {dtype: number for number, dtype in DTYPES.items()}
SMALL = 1 << 14  # bytes; a smaller result is copied as raw memory, which is quicker than `copy_`


class Malformed(Exception):
    """The call returned something other than tensors on the device. The message says what."""


def as_sequence(returned: object) -> Sequence[Any]:
    return returned if isinstance(returned, (tuple, list)) else (returned,)


def is_raw_copyable(x: Any) -> bool:
    """Whether copying its bytes copies its elements. A bool's byte may be neither 0 nor 1."""
    in_order = type(x) is torch.Tensor and not x.is_sparse and x.is_contiguous()
    return in_order and x.dtype is not torch.bool and not (x.is_conj() or x.is_neg())


def check_device(returned: object, device: torch.device, given: Sequence[object]) -> None:
    """`given` are the tensors that the call was to write to, wherever those are."""
    for result in as_sequence(returned):
        misplaced = isinstance(result, torch.Tensor) and result.device != device
        if misplaced and not any(result is each for each in given):
            raise Malformed(f"a tensor on {result.device}, not on {device}")


def write_results(
    results: Sequence[Any],
    given: Sequence[object],
    aliases_input: Callable[[torch.Tensor], bool],
    reply: wire.ReplyWriter,
    downloaded: Mapping[int, torch.Tensor] | None = None,
) -> None:
    """After `reply.begin`. `downloaded` has the bytes of some of them, by their ids."""
    for result in results:
        if not isinstance(result, torch.Tensor) or result.dtype not in DTYPE_NUMBERS:
            raise Malformed(getattr(result, "dtype", type(result).__name__))
    for index, result in enumerate(results):
        is_given = index < len(given) and result is given[index]
        aliases = not given and aliases_input(result)
        dtype, count = DTYPE_NUMBERS[result.dtype], result.numel()
        size = count * wire.DTYPES[dtype].size
        at = reply.add_result(dtype, is_given, aliases, result.shape, size)
        if downloaded and id(result) in downloaded:
            reply.memory[at : at + size] = ctypes.string_at(downloaded[id(result)].data_ptr(), size)
        elif 0 < size < SMALL and result.is_cpu and is_raw_copyable(result):
            reply.memory[at : at + size] = ctypes.string_at(result.data_ptr(), size)
        elif count:
            room = torch.frombuffer(reply.memory, dtype=result.dtype, count=count, offset=at)
            dense = result.cpu().to_dense() if result.is_sparse else result
            room.view(result.shape).copy_(dense.detach() if dense.requires_grad else dense)
