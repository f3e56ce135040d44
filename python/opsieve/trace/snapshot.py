"""A call's tensors, copied before and after it. audit/observed_call.cpp reads them."""

from __future__ import annotations

import json
import re

import torch

from . import switches
from .calls import Arguments, Overload, flattened, is_destination, is_strided, layout_of, tensors_in
from .channel import Channel
from .nonfinite import worst_of

OVERWRITES = re.compile(r"(_foreach_)?(copy|fill|zero)_|.*_like|new_.*")
# A call may write to an input that its schema does not mark, rightly or wrongly. So an input of up
# to so many bytes is always copied again afterwards.
SMALL = 1 << 18
FAKE_MODE = getattr(getattr(torch._C, "_TorchDispatchModeKey", None), "FAKE", None)


def size_of(tensors: list[torch.Tensor]) -> int:
    return sum(x.numel() * x.element_size() for x in tensors)


def is_imaginary(args: Arguments) -> bool:
    """Whether the call only works out shapes: on the meta device, or with fake tensors."""
    if FAKE_MODE is not None and torch._C._get_dispatch_mode(FAKE_MODE) is not None:
        return True
    return device_of(args, tensors_in(args.values())).type == "meta"


def why_unreadable(tensors: list[torch.Tensor]) -> str:
    for tensor in tensors:
        if not is_strided(tensor) or tensor.is_quantized:
            return "no oracle: its tensors are sparse, nested or quantized"
        if torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python):
            return f"no oracle: it takes a {type(tensor).__name__}"
    return ""


def names_read(overload: Overload) -> list[str]:
    """Of the arguments whose values matter."""
    first = 1 if OVERWRITES.fullmatch(overload.bare_name) else 0
    return [x.name for x in overload.arguments[first:] if not is_destination(x)]


def device_of(args: Arguments, tensors: list[torch.Tensor]) -> torch.device:
    devices = [x.device for x in tensors] + [args.get("device", torch.device("cpu"))]
    return next((device for device in devices if device.type != "cpu"), devices[0])


def synchronize(device: torch.device) -> None:
    """Another stream may still be writing, as after a copy with non_blocking."""
    if device.type != "cpu":
        getattr(getattr(torch, device.type, None), "synchronize", lambda: None)()


def with_default_dtype(overload: Overload, args: Arguments) -> Arguments:
    """For a call that makes a float tensor from numbers."""
    if "dtype" not in overload.names or "dtype" in args or tensors_in(args.values()):
        return args
    has_floats = any(isinstance(x, float) for x in args.values())
    from_integers = overload.bare_name in ("full", "arange") and not has_floats
    return args if from_integers else {**args, "dtype": torch.get_default_dtype()}


class Snapshot:
    def __init__(
        self, channel: Channel, overload: Overload, args: Arguments, is_first: bool
    ) -> None:
        self.channel, self.overload, self.args, self.is_first = channel, overload, args, is_first
        tensors = tensors_in(args.values())
        self.device = device_of(args, tensors)
        self.tensors: list[torch.Tensor] = []
        self.operands: list[Arguments] = []
        self.numbers: dict[int, int] = {}  # of the operands, by their ids
        self.written = tensors_in(args.get(name) for name in overload.written)
        read = flattened(args.get(name) for name in names_read(overload))
        self.ids_read, self.ids_written = set(map(id, read)), set(map(id, self.written))

        channel.begin_call()
        synchronize(self.device)
        case = overload.describe(with_default_dtype(overload, args), self.operand)
        case["options"] = switches.options_of(overload, self.device, tensors)
        if overload.bare_name == "_local_scalar_dense":  # item()
            case["op"] = "clone"
        described = {
            "device": str(self.device),
            "case": json.dumps(case),
            "operands": self.operands,
            "worst_number": worst_of(x for x in read if not isinstance(x, torch.Tensor)),
            "is_shared": any(x.is_cpu and x.is_shared() for x in tensors),
            "may_cast": torch.get_default_dtype() != torch.float32
            or any(map(is_destination, overload.arguments)),
        }
        self.json = json.dumps(described).encode()

    def operand(self, tensor: torch.Tensor) -> Arguments:
        """The name of its storage is its number among the operands."""
        layout = layout_of(tensor)
        if id(tensor) not in self.numbers:
            self.numbers[id(tensor)] = len(self.tensors)
            self.tensors.append(tensor)
            operand = {"dtype": layout["dtype"], "shape": layout["shape"]}
            operand |= {"address": tensor.data_ptr(), "written": id(tensor) in self.ids_written}
            is_read = id(tensor) in self.ids_read
            self.operands.append(
                operand | {"before": self.channel.store(tensor) if is_read else None}
            )
        is_host = tensor.is_cpu and self.device.type != "cpu"
        return {**layout, "host": is_host, "fill": 0, "storage": str(self.numbers[id(tensor)])}

    def results_of(self, returned: object) -> list[torch.Tensor | None]:
        if self.overload.bare_name == "_local_scalar_dense":
            like = self.tensors[0]
            return [torch.tensor(returned, dtype=like.dtype, device="cpu").view(like.shape)]
        results = flattened([returned]) if returned is not None else self.written
        return [x if isinstance(x, torch.Tensor) else None for x in results]

    def after(self, results: list[torch.Tensor | None]) -> Arguments:
        synchronize(self.device)
        stored = {id(x): self.channel.store(x) for x in results if x is not None}
        operands = []
        for x, operand in zip(self.tensors, self.operands):
            is_checked = operand["before"] and (self.is_first or size_of([x]) <= SMALL)
            wanted = operand["written"] or is_checked
            operands.append(stored.get(id(x)) or (self.channel.store(x) if wanted else None))
        return {
            "first": self.is_first,
            "operands": operands,
            "results": [
                x if x is None else {"dtype": str(x.dtype), "shape": x.shape, **stored[id(x)]}
                for x in results
            ],
        }
