"""Sends the calls of this process to the judge, with their inputs and results."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sys
import threading
import time
import types
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _python_dispatch  # 1.13, which compiles nothing, lacks some of its names
from torch.utils._python_dispatch import _get_current_dispatch_mode, _pop_mode

from .calls import Arguments, Overload, flattened, signature_of, tensors_in
from .channel import Channel
from .compiled import DYNAMO, Region, Regions
from .hook import Hook
from .nonfinite import Worst, worst_of
from .origins import NUMBERS_NODES, Origin, Origins
from .region import NotJudged, RegionSnapshot
from .schedule import OTHER_OPERATOR, PASSED_BEFORE, Schedule, Signature
from .snapshot import Snapshot, is_imaginary, names_read, size_of, why_unreadable

COMPILED = "in a compiled region"
CUSTOM = "no oracle: it is not ATen's"
TOO_LARGE = "over --memory-limit"
OVERWRITTEN = "its input was overwritten; run it again with --every-call --steps {}"
CHANGES_BITS = "PyTorch would use another formula if it were watched"
# Autograd has a second formula for these, which it takes under any dispatch mode.
OTHER_GRADIENT = {"aten::prod", "aten::prod.dim_int", "aten::cumprod", "aten::masked_fill.Tensor"}
OTHER_GRADIENT |= {"aten::max", "aten::min", "aten::median", "aten::nanmedian"}
HEADING = b'{"name": "%b", "site": %b, "phase": "%b", "step": %d, "time": %f, %b, "call": %b'


REGION: Any = types.SimpleNamespace(name="torch.compile")  # in place of an overload


class ThreadState(threading.local):
    channel: Channel | None = None
    last_call: tuple[Call, list[torch.Tensor]] | None = None


class Call:
    """One call of the script's, on its way through the auditor."""

    def __init__(self, overload: Overload, args: Arguments, origin: Origin) -> None:
        self.overload, self.args, self.origin = overload, args, origin
        self.time = time.monotonic()
        self.why_not_judged = ""
        self.signature: Signature | None = None  # if it is to be looked at
        self.snapshot: Snapshot | None = None
        self.worst_overwritten = Worst.FINITE

    def inputs(self, written: bool) -> list[object]:
        names = names_read(self.overload)
        return flattened(self.args.get(x) for x in names if (x in self.overload.written) == written)


def process_json() -> bytes:
    distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
    named = os.environ.get("RANK", "")
    rank = torch.distributed.get_rank() if distributed else int(named) if named.isdigit() else None
    loader = torch.utils.data.get_worker_info()
    return json.dumps({"rank": rank, "worker": loader and loader.id})[1:-1].encode()


class Auditor(Hook):
    def __init__(self, settings: Arguments) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.settings = settings
        self.schedule = Schedule(settings)
        self.origins = Origins()
        self.thread = ThreadState()
        self.channels: weakref.WeakSet[Channel] = weakref.WeakSet()
        self.process = process_json()
        self.is_on = True
        self.regions = Regions()
        self.sees_regions = False
        os.register_at_fork(after_in_child=self.leave_parent)

    def leave_parent(self) -> None:
        self.close_channels()
        self.thread = ThreadState()
        self.schedule.signatures.clear()

    def close_channels(self) -> None:
        for channel in list(self.channels):
            channel.close()

    def stop(self) -> None:
        self.is_on = False
        self.close_channels()

    def channel(self) -> Channel:
        if self.thread.channel is None:
            self.thread.channel = Channel(self.settings["address"])
            self.channels.add(self.thread.channel)
            self.process = process_json()
        return self.thread.channel

    def run(self, overload: Overload, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        if not self.is_on:
            return overload.func(*args, **kwargs)
        if not self.sees_regions and DYNAMO in sys.modules:
            self.sees_regions = True
            self.watching.enter_context(self.regions.watching(self.run_region))
        if self.thread.last_call is not None:
            self.prepare_backward(*self.thread.last_call)
        origin = self.origins.of_this_call()
        if not overload.computes or is_imaginary(named := overload.bind(args, kwargs)):
            return overload.func(*args, **kwargs)
        call = Call(overload, named, origin)
        self.attempt(self.before, call)
        try:
            returned = overload.func(*args, **kwargs)
        except BaseException:
            call.why_not_judged = "it raised an error"
            self.attempt(self.count, call)
            raise
        if call.signature is not None:
            self.attempt(self.after, call, returned)
        self.attempt(self.count, call)
        if torch.is_grad_enabled() and (overload.name in OTHER_GRADIENT or not NUMBERS_NODES):
            self.thread.last_call = (call, tensors_in([returned]))
        return returned

    def run_region(self, region: Region, inputs: tuple[Any, ...]) -> Any:
        call = Call(REGION, {}, self.origins.of_this_call())
        snapshots: list[RegionSnapshot] = []
        self.attempt(self.before_region, call, region, inputs, snapshots)
        returned = region.compiled(*inputs)
        for snapshot in snapshots:
            self.attempt(self.after_region, call, snapshot, returned)
        self.attempt(self.count, call)
        return returned

    def before_region(
        self, call: Call, region: Region, inputs: tuple[Any, ...], into: list[RegionSnapshot]
    ) -> None:
        signature = self.schedule.signature((region.graph, signature_of(inputs)))
        self.channel().read_replies(wait=signature.unanswered > 0)
        is_due = self.settings["every_call"] or signature.calls >= signature.due
        call.why_not_judged = (
            self.schedule.why_outside(call.origin)
            or (COMPILED if self.regions.is_inside() else "")
            or signature.refusal
            or why_unreadable(tensors_in(inputs))
            or ("" if is_due else PASSED_BEFORE)
        )
        if call.why_not_judged:
            return
        try:
            with _python_dispatch._disable_current_modes():
                into.append(RegionSnapshot(self.channel(), region.graph, inputs, region.backend))
            call.signature = signature
        except NotJudged as why:
            call.why_not_judged = signature.refusal = str(why)
        self.schedule.seconds_spent += time.monotonic() - call.time

    def after_region(self, call: Call, snapshot: RegionSnapshot, returned: object) -> None:
        with _python_dispatch._disable_current_modes():
            self.send(call, snapshot.json, snapshot.after(returned))

    def prepare_backward(self, call: Call, results: list[torch.Tensor]) -> None:
        """Its results have their nodes by now. Asking a view for its node may make calls."""
        self.thread.last_call = None
        name = call.overload.name

        def run_unseen(_: object) -> None:
            if _get_current_dispatch_mode() is self:
                self.count_unseen(f"{name} (backward)", CHANGES_BITS)
                _pop_mode()  # autograd sets the thread's state anew for each node

        for node in {x.grad_fn for x in results if not x._is_view() and x.grad_fn is not None}:
            if name in OTHER_GRADIENT:
                node.register_prehook(run_unseen)
            else:
                self.origins.mark_node(node, call.origin.site)

    def count_unseen(self, name: str, why: str) -> None:
        with contextlib.suppress(OSError):
            if self.is_on:
                self.channel().count(name, why)

    def attempt(self, step: Callable[..., None], call: Call, *more: object) -> None:
        """Whatever goes wrong here, the script goes on."""
        try:
            if self.is_on:
                step(call, *more)
        except Exception as error:
            if self.is_on and (isinstance(error, ConnectionError) or self.thread.channel is None):
                print(f"opsieve: this process is no longer audited: {error!r}", file=sys.stderr)
                self.is_on = False
            call.signature = None
            cause = str(error).partition("\n")[0][:200]
            call.why_not_judged = f"its tensors cannot be read: {cause}"

    def before(self, call: Call) -> None:
        channel, schedule = self.channel(), self.schedule
        if call.origin.is_compiled or self.regions.is_inside():
            call.why_not_judged = COMPILED
        elif not call.overload.is_aten and not call.overload.names:
            call.why_not_judged = CUSTOM
        else:
            call.why_not_judged = schedule.why_outside(call.origin) or self.choose(call)
        signature = call.signature
        if signature is not None and not call.why_not_judged:
            call.snapshot = Snapshot(channel, call.overload, call.args, signature.calls == 1)
            signature.json = call.snapshot.json
            self.process = process_json()
        elif signature is not None and call.overload.written:
            call.worst_overwritten = worst_of(call.inputs(written=True))
        if signature is not None:
            schedule.seconds_spent += time.monotonic() - call.time
        stored = b', "stored": true}' if call.snapshot else b"}"
        channel.mark_running(self.heading(call, signature.json if signature else b"null") + stored)

    def choose(self, call: Call) -> str:
        """Returns why it is not judged. A call that can be read gets its signature."""
        schedule, overload = self.schedule, call.overload
        if overload.name.startswith(("c10d", "_c10d")):  # its tensors are not ready when it returns
            return CUSTOM
        signature = schedule.signature((overload, signature_of([*call.args.items()])))
        if signature.calls == 1:
            tensors = tensors_in(call.args.values())
            signature.size, signature.refusal = size_of(tensors), self.why_not_copied(tensors)
            signature.is_readable = not signature.refusal
        if not signature.is_readable or signature.refusal == OTHER_OPERATOR:
            return signature.refusal
        call.signature = signature
        if not overload.is_aten:
            return CUSTOM
        if signature.refusal or schedule.takes_every_call(signature):
            return signature.refusal
        # Waiting makes the choice the same in every run.
        self.channel().read_replies(wait=signature.unanswered > 0)
        return signature.refusal or ("" if signature.calls >= signature.due else PASSED_BEFORE)

    def why_not_copied(self, tensors: list[torch.Tensor]) -> str:
        too_large = size_of(tensors) > self.settings["memory_limit"]
        return why_unreadable(tensors) or (TOO_LARGE if too_large else "")

    def after(self, call: Call, returned: object) -> None:
        start = time.monotonic()
        self.channel().mark_running(b"")
        if why := self.why_not_copied(tensors_in([returned])):
            call.why_not_judged = why
            return
        if call.snapshot is None:
            self.look_for_nan(call, returned)
        if call.snapshot is not None:
            results = call.snapshot.results_of(returned)
            self.send(call, call.snapshot.json, call.snapshot.after(results))
            self.schedule.bytes_judged += size_of([*call.snapshot.tensors, *tensors_in(results)])
        self.schedule.seconds_spent += time.monotonic() - start

    def look_for_nan(self, call: Call, returned: object) -> None:
        """A call that makes NaN or infinity is judged though it was not due, if it still can be."""
        was_passed_over = call.why_not_judged == PASSED_BEFORE
        if isinstance(returned, tuple) and not was_passed_over:
            returned = returned[:1]  # later ones may hold infinities on purpose
        made = worst_of(tensors_in([returned, *map(call.args.get, call.overload.written)]))
        if made <= call.worst_overwritten:
            return
        had = max(call.worst_overwritten, worst_of(call.inputs(written=False)))
        if made <= had:
            return
        if was_passed_over and not call.inputs(written=True):
            call.why_not_judged = ""
            call.snapshot = Snapshot(self.channel(), call.overload, call.args, is_first=False)
            return
        why = OVERWRITTEN.format(call.origin.step) if was_passed_over else call.why_not_judged
        self.channel().begin_call()
        made_nan = made == Worst.NAN
        self.send(call, b"null", {"had_infinity": bool(had), "made_nan": made_nan, "why": why})

    def heading(self, call: Call, described: bytes) -> bytes:
        """The start of a JSON object."""
        site, phase, step, _ = call.origin
        name = call.overload.name.encode()
        return HEADING % (name, site.json, phase, step, call.time, self.process, described)

    def send(self, call: Call, described: bytes, after: Arguments) -> None:
        signature = call.signature
        assert signature is not None
        ending = b', "signature": %d, "after": %b}' % (id(signature), json.dumps(after).encode())
        on_reply = functools.partial(signature.on_reply, signature.calls)
        self.channel().send(self.heading(call, described) + ending, on_reply)
        signature.unanswered += 1
        self.schedule.judged += 1

    def count(self, call: Call) -> None:
        """The judge counts the calls that it gets."""
        self.channel().mark_running(b"")
        if call.why_not_judged:
            self.channel().count(call.overload.name, call.why_not_judged)


def start(settings: Arguments) -> None:
    Auditor(settings).watch()
