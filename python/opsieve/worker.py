"""The supervisor and its workers. devices/supervisor.h gives the messages."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import importlib
import mmap
import os
import signal
import socket
import sys
import traceback
from typing import Any, NamedTuple, Protocol

from opsieve import wire
from opsieve.spool import HELD_ERRORS, LAST_WORDS

SOCKET_FD, REQUEST_FD, REPLY_FD = 3, 4, 5
PR_SET_PDEATHSIG = 1
NEEDS = {
    "torch": ["torch"],
    "inductor": ["torch"],
    "jax": ["jax"],
    "mlx": ["mlx.core", "numpy"],
    "ort": ["onnxruntime", "onnx"],
}


class CannotStart(Exception):
    """Its message says what to do."""


class Refused(Exception):
    """The user's file is at fault."""


class Adapter(Protocol):
    def describe(self) -> str: ...

    def manifest(self) -> object:
        """Its kernels, for oracles/manifest.cpp. None if it takes any call."""

    def answer(
        self, call: wire.Call, request: mmap.mmap, reply: wire.ReplyWriter
    ) -> wire.Status: ...


class Device(NamedTuple):
    framework: str
    hardware: str
    impl: str


def place_of(error: BaseException) -> str:
    """The innermost line of the user's own code that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if f.filename[0] != "<" and "-packages" not in f.filename]
    return f" ({os.path.basename(own[-1].filename)}, line {own[-1].lineno})" if own else ""


def import_adapter(device: Device) -> Any:
    """The module whose `Adapter` runs the device."""
    if sys.version_info < (3, 9):  # noqa: UP036 - the interpreter is the user's choice
        raise CannotStart(f"{sys.executable} is older than Python 3.9; pass --python a newer one")
    for module in NEEDS[device.framework]:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise CannotStart(
                f"{sys.executable} cannot import {module} ({error}); "
                "install it there, or pass --python the interpreter that has it"
            ) from error
    is_npu = device.framework == "torch" and device.hardware.partition(":")[0] == "npu"
    return importlib.import_module(f"opsieve.{'npu' if is_npu else device.framework}_adapter")


def prepare(device: Device) -> None:
    """Does what is slow ahead. What goes wrong is reported once a worker is wanted."""
    with contextlib.suppress(Exception):
        module = import_adapter(device)
        if device.impl:
            importlib.import_module("opsieve.impl_adapter").load_functions(device.impl)
        if hasattr(module, "warm_up") and device.hardware == "cpu":
            module.warm_up()


def make_adapter(device: Device) -> Adapter:
    kind = import_adapter(device).Adapter
    if device.impl:
        from opsieve.impl_adapter import ImplAdapter, load_functions

        kind = type("Impl", (ImplAdapter, kind), {"functions": load_functions(device.impl)})
    adapter: Adapter = kind(device.hardware)
    return adapter


def serve(channel: socket.socket, adapter: Adapter) -> None:
    request = None
    reply = wire.ReplyWriter(REPLY_FD)
    gc.set_threshold(20_000)  # a batch makes thousands of tuples, and none is garbage
    while channel.recv(16) == b"run":
        request = wire.remap(REQUEST_FD, request)
        reply.start_batch()
        for call in wire.RequestReader(request).calls():
            status = adapter.answer(call, request, reply)
            reply.finish()
            if status in wire.RETIRING:
                break
        sys.stdout.flush()  # what a kernel printed
        channel.send(b"done")


def forget_openmp(pid: int) -> None:
    """LLVM's OpenMP leaves this file when it is killed, and aborts the next process of that id."""
    with contextlib.suppress(OSError):
        os.unlink(f"/dev/shm/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}")


def be_worker(channel: socket.socket, device: Device, go: int) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    forget_openmp(os.getpid())
    prepare(device)
    if not os.read(go, 1):
        return
    try:
        adapter = make_adapter(device)
        wire.write_manifest(REPLY_FD, adapter.manifest())
    except Exception as error:
        cause = str(error) if isinstance(error, (CannotStart, Refused)) else repr(error)
        word = "refused" if isinstance(error, Refused) else "error"
        channel.send(f"{word} {cause[:1000]}".encode(errors="replace"))
        return
    channel.send(f"ready {os.getpid()} {adapter.describe()[:1000]}".encode(errors="replace"))
    serve(channel, adapter)


def fork_worker(channel: socket.socket, device: Device) -> tuple[int, int]:
    """Returns its process id, and a pipe on which it waits to be wanted."""
    go, release = os.pipe()
    pid = os.fork()
    if pid == 0:
        status = 1
        try:
            os.close(release)
            be_worker(channel, device, go)
        except BaseException as error:
            if not isinstance(error, SystemExit):
                traceback.print_exc()
            elif isinstance(error.code, int):
                status = error.code & 0xFF
            words = f"{type(error).__name__}: {str(error)[:600]}{place_of(error)}"
            os.write(LAST_WORDS.fd, " ".join(words.split()).encode(errors="replace"))
            sys.stdout.flush()
        finally:
            os._exit(status)
    os.close(go)
    return pid, release


def supervise(device: Device) -> None:
    """Keeps one spare worker ahead, so that a crash costs little.

    For the CPU the framework is imported here, once. An accelerator's runtime does not survive a
    fork, nor do MLX's threads, so there this process imports nothing, and each spare imports it
    afresh.
    """
    channel = socket.socket(fileno=SOCKET_FD)
    if device.hardware == "cpu" and device.framework != "mlx":
        prepare(device)
        gc.freeze()  # or each worker's collector would copy every page
    spare = fork_worker(channel, device)
    while message := channel.recv(16):
        if message == b"start":
            pid, release = spare
            with contextlib.suppress(BrokenPipeError):  # it died importing; waitpid says how
                os.write(release, b"!")
            os.close(release)
            spare = fork_worker(channel, device)
            status = os.waitpid(pid, 0)[1]
            forget_openmp(pid)
            with contextlib.suppress(OSError):
                os.write(2, HELD_ERRORS.take())
            channel.send(b"exit %d\n%s" % (status, LAST_WORDS.take()))
