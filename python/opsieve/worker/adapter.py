"""What a worker needs of an adapter, and the errors with which an adapter refuses to start."""

from __future__ import annotations

import mmap
import os
import traceback
from collections.abc import Sequence
from typing import Protocol

from opsieve.worker import wire


class CannotStart(Exception):
    """The device is not usable. The message says what to do."""


class Refused(Exception):
    """The user's file is at fault."""


class Adapter(Protocol):
    def describe(self) -> str:
        """Versions and hardware, for reports."""

    def manifest(self) -> object:
        """Its kernels, for oracles/manifest.cpp. None if it takes any call."""

    def look_ahead(self, calls: Sequence[wire.Call]) -> None:
        """It will next be asked to answer these."""

    def answer(self, call: wire.Call, request: mmap.mmap, reply: wire.ReplyWriter) -> wire.Status:
        """Runs the call, whose tensors lie in `request`, and writes the outcome to `reply`."""


class Device(Protocol):
    @property
    def survives_fork(self) -> bool:
        """Whether the framework still works in a process that is forked after `prepare`."""

    @property
    def starts_ahead(self) -> bool:
        """Whether a spare worker may make its adapter: that takes no hardware from another."""

    def prepare(self) -> None:
        """Does the slow part of starting, such as imports. Its errors are ignored."""

    def make_adapter(self) -> Adapter: ...


def user_line(error: BaseException) -> str:
    """The innermost line of the user's own code in the traceback, as " (file, line 3)"."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if f.filename[0] != "<" and "-packages" not in f.filename]
    return f" ({os.path.basename(own[-1].filename)}, line {own[-1].lineno})" if own else ""
