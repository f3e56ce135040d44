"""The supervisor and its workers. devices/supervisor.h gives the messages."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import importlib
import os
import signal
import socket
import sys
import traceback
from typing import TYPE_CHECKING

from opsieve import wire

if TYPE_CHECKING:
    from opsieve.torch_adapter import TorchAdapter

SOCKET_FD, REQUEST_FD, REPLY_FD = 3, 4, 5
PR_SET_PDEATHSIG = 1


class CannotStart(Exception):
    """Its message says what to do."""


class Refused(Exception):
    """The user's file is at fault."""


def import_adapter(device: str) -> type[TorchAdapter]:
    if sys.version_info < (3, 9):  # noqa: UP036 - the interpreter is the user's choice
        raise CannotStart(f"{sys.executable} is older than Python 3.9; pass --python a newer one")
    try:
        importlib.import_module("torch")
    except ImportError as error:
        raise CannotStart(
            f"{sys.executable} cannot import torch ({error}); "
            "install PyTorch there, or pass --python the interpreter that has it"
        ) from error
    if device.partition(":")[0] == "npu":
        from opsieve.npu_adapter import NpuAdapter

        return NpuAdapter
    from opsieve.torch_adapter import TorchAdapter

    return TorchAdapter


def prepare(device: str, impl: str) -> None:
    """Does the slow imports ahead. What goes wrong is reported once a worker is wanted."""
    with contextlib.suppress(Exception):
        import_adapter(device)
        if impl:
            importlib.import_module("opsieve.impl_adapter").load_functions(impl)


def make_adapter(device: str, impl: str) -> TorchAdapter:
    kind = import_adapter(device)
    if not impl:
        return kind(device)
    from opsieve.impl_adapter import ImplAdapter

    adapter: ImplAdapter = type("Impl", (ImplAdapter, kind), {})(device)
    adapter.load(impl)
    return adapter


def serve(channel: socket.socket, adapter: TorchAdapter) -> None:
    request = None
    reply = wire.ReplyWriter(REPLY_FD)
    while channel.recv(16) == b"run":
        request = wire.remap(REQUEST_FD, request)
        reply.start_batch()
        for call in wire.RequestReader(request).calls():
            status = adapter.answer(call, request, reply)
            reply.finish()
            if status == wire.Status.FAILED:
                break
        sys.stdout.flush()  # what a kernel printed
        channel.send(b"done")


def be_worker(channel: socket.socket, device: str, impl: str, go: int) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    prepare(device, impl)
    if not os.read(go, 1):
        return
    try:
        adapter = make_adapter(device, impl)
        wire.write_manifest(REPLY_FD, adapter.manifest())
    except Exception as error:
        cause = str(error) if isinstance(error, (CannotStart, Refused)) else repr(error)
        word = "refused" if isinstance(error, Refused) else "error"
        channel.send(f"{word} {cause[:1000]}".encode(errors="replace"))
        return
    channel.send(f"ready {os.getpid()} {adapter.describe()[:1000]}".encode(errors="replace"))
    serve(channel, adapter)


def fork_worker(channel: socket.socket, device: str, impl: str) -> tuple[int, int]:
    """Returns its process id, and a pipe on which it waits to be wanted."""
    go, release = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            os.close(release)
            be_worker(channel, device, impl, go)
        except SystemExit as leaving:
            os._exit(leaving.code if isinstance(leaving.code, int) else 1)
        except BaseException:
            traceback.print_exc()
        os._exit(1)
    os.close(go)
    return pid, release


def supervise(device: str, impl: str) -> None:
    """Keeps one spare worker ahead, so that a crash costs little.

    For the CPU the framework is imported here, once. An accelerator's runtime does not survive a
    fork, so there this process imports nothing, and each spare imports it afresh.
    """
    channel = socket.socket(fileno=SOCKET_FD)
    if device == "cpu":
        prepare(device, impl)
        gc.freeze()  # or each worker's collector would copy every page
    spare = fork_worker(channel, device, impl)
    while message := channel.recv(16):
        if message == b"start":
            pid, release = spare
            with contextlib.suppress(BrokenPipeError):  # it died importing; waitpid says how
                os.write(release, b"!")
            os.close(release)
            spare = fork_worker(channel, device, impl)
            channel.send(f"exit {os.waitpid(pid, 0)[1]}".encode())
