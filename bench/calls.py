"""A call as the other testers make it, on PyTorch or on sim."""

from __future__ import annotations

import json
import math
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from common import ROOT

Results = list[torch.Tensor]


class Unsupported(Exception):
    pass


class Died(Exception):
    pass


@dataclass
class Call:
    op: str
    inputs: list[Any]
    args: dict[str, Any] = field(default_factory=dict)
    out: torch.Tensor | None = None
    in_place: bool = False

    def tensors(self) -> list[torch.Tensor]:
        flat = self.inputs[0] if self.op == "cat" else self.inputs
        return [x for x in flat if isinstance(x, torch.Tensor)]

    def elements(self) -> int:
        """As opsieve counts them."""
        if self.op in ("mul", "div", "where"):
            return math.prod(torch.broadcast_shapes(*(x.shape for x in self.tensors())))
        return max(x.numel() for x in self.tensors())

    def converted(self, convert: Callable[[torch.Tensor], torch.Tensor]) -> Call:
        """The plain function, on other tensors."""

        def each(x: Any) -> Any:
            if isinstance(x, (list, tuple)):
                return [each(item) for item in x]
            return convert(x) if isinstance(x, torch.Tensor) else x

        return Call(self.op, each(self.inputs), self.args)

    def case(self) -> str:
        def described(x: Any) -> Any:
            if isinstance(x, (list, tuple)):
                return [described(item) for item in x]
            if not isinstance(x, torch.Tensor):
                return {"scalar": [x.real, x.imag] if isinstance(x, complex) else x}
            shared = (
                {"storage": "s"} if x is self.out and any(x is t for t in self.tensors()) else {}
            )
            if 0 in x.stride() or shared:  # a case file lists such contents in storage order
                x = x.contiguous()
            values = (
                torch.view_as_real(x.resolve_conj()).reshape(-1, 2)
                if x.is_complex()
                else x.flatten()
            ).tolist()
            layout = {"shape": x.shape, "strides": x.stride(), "offset": x.storage_offset()}
            return {"dtype": str(x.dtype), **layout, **shared, "values": values}

        args = {k: str(x) if isinstance(x, torch.dtype) else x for k, x in self.args.items()}
        case = {"version": 1, "op": self.op, "inputs": described(self.inputs), "args": args}
        if self.out is not None:
            case.update(call="out", out=[described(self.out)])
        return json.dumps({**case, "call": "inplace"} if self.in_place else case)


def on_torch(call: Call) -> Results:
    inputs, args = list(call.inputs), dict(call.args)
    if call.op == "index_select":
        args["index"] = inputs.pop()
    if call.out is not None:
        args["out"] = call.out
    function = getattr(torch.Tensor, f"{call.op}_") if call.in_place else getattr(torch, call.op)
    returned = function(*inputs, **args)
    return list(returned) if isinstance(returned, tuple) else [returned]


class Sim:
    def __init__(self, fault: str = "") -> None:
        command = [str(ROOT / "build" / "opsieve_serve"), f"sim:{fault}"]
        self.server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __call__(self, call: Call) -> Results:
        assert self.server.stdin and self.server.stdout
        self.server.stdin.write(call.case().encode() + b"\n")
        self.server.stdin.flush()
        status, count, message = self.server.stdout.readline().decode().split(" ", 2)
        if status != "0":
            raise {"1": RuntimeError, "3": Unsupported}.get(status, Died)(message)
        results = []
        for _ in range(int(count)):
            dtype, shape = self.server.stdout.readline().decode().split(" ", 1)
            result = torch.empty(json.loads(shape), dtype=getattr(torch, dtype))
            if data := bytearray(self.server.stdout.read(result.nbytes)):
                result = torch.frombuffer(data, dtype=result.dtype).view(result.shape)
            results.append(result)
        return results


Device = Callable[[Call], Results]
# Raises AssertionError for wrong results.
Comparison = Callable[[Call, Results], None]


def fails(call: Call, device: Device, compare: Comparison) -> bool:
    try:
        compare(call, device(call))
    except Unsupported:
        return False
    except (AssertionError, RuntimeError, Died):
        return True
    return False
