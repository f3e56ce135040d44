"""Writes each distinct ATen call of this process as a case. fuzz/recording.cpp reads them."""

from __future__ import annotations

import atexit
import json
import os
import re
from collections import Counter
from typing import Any

import torch

from .calls import Arguments, Overload, layout_of, signature_of, tensors_in
from .hook import Hook

# These read no values, or only copy one. Like a view, such a call is kept if it has an oracle, and
# is not missed if it has none.
NO_ARITHMETIC = re.compile(r".*_like|new_.*|(fill|zero)_|_local_scalar_dense")
# These are not kept: a case of `full` says all that one of them would.
CONSTANTS = re.compile(r"(new_)?(zeros|ones)(_like)?")
# Where a view lies. A loop over a data set would make a new case of each row.
PLACES = {"index", "start", "end", "storage_offset"}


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


class Recorder(Hook):
    def __init__(self, path: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.log = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        self.lines: dict[object, Arguments] = {}
        self.unwritten: Counter[object] = Counter()

    def run(self, overload: Overload, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        self.note(overload, overload.bind(args, kwargs))
        return overload.func(*args, **kwargs)

    def note(self, overload: Overload, args: Arguments) -> None:
        name = overload.bare_name
        computes = overload.computes and not NO_ARITHMETIC.fullmatch(name)
        computes = computes and bool(tensors_in(args.values()))
        telling = [x for x in args.items() if not (overload.is_view and x[0] in PLACES)]
        key = (overload, signature_of(telling))
        self.unwritten[key] += 1
        if key in self.lines:
            return
        case: object = "it has no case"
        try:
            if overload.arguments and not CONSTANTS.fullmatch(name):
                case = overload.describe(args, with_values if computes else with_any_values)
        except Exception as error:  # a sparse or meta tensor, say; the script must go on
            case = "its tensors cannot be read: " + str(error).partition("\n")[0]
        self.lines[key] = {"name": name, "computes": computes, "case": case}
        self.write(key)  # at once, in case the script is killed

    def write(self, key: object) -> None:
        line = {**self.lines[key], "count": self.unwritten.pop(key, 0)}
        os.write(self.log, (json.dumps(line) + "\n").encode())

    def write_all(self) -> None:
        for key in list(self.unwritten):
            self.write(key)


def start(settings: Arguments) -> None:
    recorder = Recorder(os.path.join(os.path.dirname(__file__), os.pardir, "calls.jsonl"))
    atexit.register(recorder.write_all)
    os.register_at_fork(after_in_child=recorder.unwritten.clear)
    # This path runs a whole transformer layer as one private call, which hides those within.
    if hasattr(torch.backends, "mha"):
        torch.backends.mha.set_fastpath_enabled(False)
    recorder.watch()
