"""The supervisor and its workers. devices/supervisor.h gives the messages."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import signal
import socket
import sys
import traceback

from opsieve.worker import wire
from opsieve.worker.adapter import Adapter, CannotStart, Device, Refused, user_line
from opsieve.worker.spool import CAPTURED_STDERR, EXIT_REASON

PR_SET_PDEATHSIG = 1


def prepare(device: Device) -> None:
    with contextlib.suppress(Exception):  # make_adapter meets the same error, and reports it
        device.prepare()


def serve(channel: socket.socket, adapter: Adapter) -> None:
    request = None
    reply = wire.ReplyWriter(wire.REPLY_FD)
    gc.set_threshold(20_000)  # a batch makes thousands of live tuples, so collecting is wasted
    while channel.recv(16) == b"run":
        request = wire.remap(wire.REQUEST_FD, request)
        reply.start_batch()
        calls = wire.read_calls(request)
        adapter.look_ahead(calls)
        for call in calls:
            status = adapter.answer(call, request, reply)
            reply.finish()
            if status in wire.ENDS_WORKER:
                break
        sys.stdout.flush()  # what a kernel printed
        channel.send(b"done")


def remove_openmp_file(pid: int) -> None:
    """LLVM's OpenMP leaves this file when it is killed, and aborts the next process of that id."""
    with contextlib.suppress(OSError):
        os.unlink(f"/dev/shm/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}")


def be_worker(channel: socket.socket, device: Device, go: int) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    remove_openmp_file(os.getpid())
    prepare(device)
    adapter = None
    if device.starts_ahead:
        with contextlib.suppress(Exception):
            adapter = device.make_adapter()
    if not os.read(go, 1):
        return
    try:
        adapter = adapter or device.make_adapter()
        wire.write_manifest(wire.REPLY_FD, adapter.manifest())
    except Exception as error:
        cause = str(error) if isinstance(error, (CannotStart, Refused)) else repr(error)
        word = "refused" if isinstance(error, Refused) else "error"
        channel.send(f"{word} {cause[:1000]}".encode(errors="replace"))
        return
    channel.send(f"ready {os.getpid()} {adapter.describe()[:1000]}".encode(errors="replace"))
    serve(channel, adapter)


def fork_worker(channel: socket.socket, device: Device) -> tuple[int, int]:
    """Returns its process id, and the pipe whose first byte tells it to start serving."""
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
            reason = f"{type(error).__name__}: {str(error)[:600]}{user_line(error)}"
            os.write(EXIT_REASON.fd, " ".join(reason.split()).encode(errors="replace"))
            sys.stdout.flush()
        finally:
            os._exit(status)
    os.close(go)
    return pid, release


def supervise(device: Device) -> None:
    """Keeps one spare worker ahead, so that a crash costs little.

    A framework that survives a fork is imported here, once. Any other is imported by each spare,
    while the worker before it runs.
    """
    channel = socket.socket(fileno=wire.SOCKET_FD)
    if device.survives_fork:
        remove_openmp_file(os.getpid())
        prepare(device)
        gc.freeze()  # else each worker's garbage collector would touch, and so copy, every page
    spare = fork_worker(channel, device)
    while message := channel.recv(16):
        if message == b"start":
            pid, release = spare
            with contextlib.suppress(BrokenPipeError):  # it died importing; waitpid says how
                os.write(release, b"!")
            os.close(release)
            spare = fork_worker(channel, device)
            status = os.waitpid(pid, 0)[1]
            remove_openmp_file(pid)
            with contextlib.suppress(OSError):
                os.write(2, CAPTURED_STDERR.take())
            channel.send(b"exit %d\n%s" % (status, EXIT_REASON.take()))
