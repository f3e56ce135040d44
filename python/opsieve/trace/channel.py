"""One thread's line to the judge: a socket, and shared memory. audit/channel.h has the protocol."""

from __future__ import annotations

import ctypes
import json
import mmap
import os
import platform
import socket
import sys
import weakref
from collections import deque
from collections.abc import Callable

import torch

from .calls import Arguments

RUNNING_AT = 1 << 17  # the counters lie before it
DATA_AT = 1 << 20
ALIGNMENT = 64
# The script waits when the judge is so far behind.
MOST_BYTES = 64 << 20
MOST_CALLS = 64


def span_of(tensor: torch.Tensor) -> int:
    """The elements of storage from its first to its last."""
    if tensor.is_contiguous() or tensor.numel() == 0:
        return tensor.numel()
    return 1 + sum((length - 1) * stride for length, stride in zip(tensor.shape, tensor.stride()))


def close(connection: socket.socket, memory: int) -> None:
    connection.close()
    os.close(memory)


class Channel:
    """Each method raises ConnectionError once the judge has gone."""

    def __init__(self, address: str) -> None:
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.socket.settimeout(None)
        self.socket.connect("\0" + address)
        versions = f"PyTorch {torch.__version__}, Python {platform.python_version()}"
        self.post({"python": sys.executable, "description": versions})
        descriptors = socket.recv_fds(self.socket, 1, 1)[1]
        if not descriptors:
            raise ConnectionResetError
        self.memory = descriptors[0]
        os.set_inheritable(self.memory, False)
        self.close = weakref.finalize(self, close, self.socket, self.memory)
        self.close.atexit = False  # the script's own exit handlers may make calls
        self.head = mmap.mmap(self.memory, DATA_AT)
        self.words = memoryview(self.head).cast("q")
        self.counters: dict[tuple[str, str], int] = {}
        self.end = DATA_AT
        self.waiting: deque[Callable[[str], None]] = deque()

    def count(self, name: str, why_not_judged: str) -> None:
        counter = self.counters.get((name, why_not_judged))
        if counter is None:
            counter = self.counters[name, why_not_judged] = len(self.counters)
            self.post({"counter": counter, "name": name, "why": why_not_judged})
        self.words[counter] += 1

    def mark_running(self, call: bytes) -> None:
        """If the process dies, the judge finds this call here. An empty one clears the mark."""
        if len(call) < DATA_AT - RUNNING_AT - 8:
            self.head[RUNNING_AT + 8 : RUNNING_AT + 8 + len(call)] = call
            self.words[RUNNING_AT // 8] = len(call)

    def begin_call(self) -> None:
        self.read_replies(wait=self.end > DATA_AT + MOST_BYTES or len(self.waiting) >= MOST_CALLS)
        if not self.waiting:
            self.end = DATA_AT

    def store(self, tensor: torch.Tensor) -> Arguments:
        """It keeps the strides where it can, since the device is trusted only to copy memory."""
        if tensor._is_zerotensor():  # autograd's, which has no memory
            tensor = torch.zeros(tensor.shape, dtype=tensor.dtype, device="cpu")
        if tensor.is_conj() or tensor.is_neg():
            tensor = tensor.resolve_conj().resolve_neg()
        if span_of(tensor) > 4 * tensor.numel():
            tensor = tensor.contiguous()
        span = span_of(tensor)
        host = tensor if tensor.is_cpu else tensor.as_strided((span,), (1,)).cpu()
        size = span * tensor.element_size()
        data = memoryview((ctypes.c_char * size).from_address(host.data_ptr()) if size else b"")
        return {"at": self.write(data), "strides": tensor.stride()}

    def write(self, data: memoryview) -> int:
        start, done = self.end, 0
        while done < len(data):
            done += os.pwrite(self.memory, data[done:], start + done)
        self.end += -(-done // ALIGNMENT) * ALIGNMENT
        return start

    def send(self, call: bytes, on_reply: Callable[[str], None]) -> None:
        at = self.write(memoryview(call))
        self.post({"at": at, "size": len(call)})
        self.waiting.append(on_reply)

    def post(self, message: Arguments) -> None:
        self.socket.send(json.dumps(message).encode(), socket.MSG_NOSIGNAL)

    def read_replies(self, wait: bool) -> None:
        while self.waiting:
            try:
                reply = self.socket.recv(4096, 0 if wait else socket.MSG_DONTWAIT)
            except BlockingIOError:
                return
            if not reply:
                raise ConnectionResetError
            self.waiting.popleft()(reply.decode())
