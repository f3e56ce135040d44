"""Reads calls from shared memory and writes answers to it. devices/wire.h is the other side."""

from __future__ import annotations

import enum
import json
import math
import mmap
import os
import pickle
import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

SOCKET_FD, REQUEST_FD, REPLY_FD = 3, 4, 5
GUARD_BYTES = 64
WORD = 8
ALIGNMENT = 16
SPARE_BYTES = 4096  # kept after the end of a reply, so that a heading always fits
WORDS = [struct.Struct(f"{count}q") for count in range(72)]  # packs so many


class DType(NamedTuple):
    name: str
    size: int  # in bytes


# A dtype crosses as an index into this list. The program sends it before any adapter is imported.
DTYPES: list[DType] = []


def set_dtypes(dtypes: list[tuple[str, int]]) -> None:
    DTYPES[:] = [DType(*row) for row in dtypes]


class Status(enum.IntEnum):
    RETURNED = 0
    RAISED = 1
    FAILED = 2  # a runtime failure, after which the worker is replaced
    UNSUPPORTED = 3
    MALFORMED = 4  # it returned something that is not a readable tensor
    OUT_OF_MEMORY = 5  # the worker is replaced too


ENDS_WORKER = (Status.FAILED, Status.OUT_OF_MEMORY)


class Placed(NamedTuple):
    """A tensor within a buffer."""

    buffer: int
    dtype: int
    offset: int
    format: int
    host: int
    sparse: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    names: tuple[str, ...]

    @property
    def blocked(self) -> bool:
        """Whether it is stored in one of an NPU's tiled formats, and not row-major."""
        return self.format >= 3 and len(self.shape) >= (2 if self.format == 29 else 1)


class Call(NamedTuple):
    op: str
    callee: str
    form: str  # "function", "inplace" or "out"
    spelling: str  # "function", "alias", "method" or "operator"
    positional: int  # how many of `args` go by position
    args: dict[str, object]
    options: dict[str, object]
    buffers: list[tuple[int, int]]  # where each starts in the request, and its size
    inputs: list[Placed | complex | None]
    out: list[Placed]
    lists: list[tuple[int, int]]  # inputs that go as one list: the first, and how many
    keywords: tuple[str, ...]  # of the last inputs, which go by name
    resizes: int  # an `out` may have to grow
    is_source: int  # `callee` is the whole call, in terms of a, b, ... and out
    is_random: int  # the generator is seeded first, and the results follow the gradients
    requires_grad: tuple[int, ...]  # the inputs whose gradients it returns in place of its results
    grad_outputs: list[Placed | complex | None]  # for each result, if it returns gradients

    @property
    def is_program(self) -> bool:
        """Then `callee` defines a function, and ops/program/program_operator.cpp gives `args`."""
        return self.op == "program" and bool(self.is_source)

    @property
    def written_in_place(self) -> int:
        """How many of the first inputs it writes its results to."""
        if self.form != "inplace":
            return 0
        return self.lists[0][1] if self.lists and self.lists[0][0] == 0 else 1

    def fills_buffer(self, placed: Placed) -> bool:
        """Whether the tensor is its whole buffer, in row-major order."""
        lengths = [max(length, 1) for length in placed.shape]
        strides = tuple(math.prod(lengths[dim + 1 :]) for dim in range(len(lengths)))
        size = math.prod(placed.shape) * DTYPES[placed.dtype].size
        return placed.strides == strides and size == self.buffers[placed.buffer][1]


def input_name(index: int) -> str:
    """As in core/case.h."""
    return chr(ord("a") + index) if index < 26 else f"x{index}"


def remap(fd: int, mapping: mmap.mmap | None, size: int = 0) -> mmap.mmap:
    """Maps a whole memfd, grown to `size`. An old mapping stays open, as tensors may use it."""
    length = os.fstat(fd).st_size
    if length < size:
        length = (size + size // 2) // mmap.PAGESIZE * mmap.PAGESIZE + mmap.PAGESIZE
        os.ftruncate(fd, length)
    return mapping if mapping is not None and len(mapping) == length else mmap.mmap(fd, length)


def write_manifest(fd: int, manifest: object) -> None:
    text = b"" if manifest is None else json.dumps(manifest).encode()
    remap(fd, None, len(text) + 1)[: len(text) + 1] = text + b"\0"


def read_calls(request: mmap.mmap) -> list[Call]:
    start, size = struct.unpack_from("2q", request)
    calls: list[Call] = pickle.loads(request[start : start + size])  # see devices/pickle.h
    return calls


def read_call(pickled: list[int]) -> Call:
    """From the bytes of one call, which come without its memory."""
    call: Call = pickle.loads(bytes(pickled))[0]
    return call


class ReplyWriter:
    """Writing a small answer can cost as much as the call, so this makes few Python calls."""

    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.memory = remap(fd, None)
        self.kernels: Sequence[str] = ()  # that the call launched: the edges of core/coverage.h
        self.start_batch()

    def start_batch(self) -> None:
        self.done = 0
        self.start = self.end = WORD
        self.room = len(self.memory) - SPARE_BYTES

    def grow(self) -> None:
        self.memory = remap(self.fd, self.memory, self.end + SPARE_BYTES)
        self.room = len(self.memory) - SPARE_BYTES

    def add_bytes(self, data: bytes) -> None:
        at = self.end
        self.end += len(data) + -len(data) % WORD
        if self.end > self.room:
            self.grow()
        self.memory[at : at + len(data)] = data

    def begin(
        self, status: Status, fell_back: bool, results: int, message: str | bytes = b""
    ) -> None:
        """Starts the answer to the current call, over any earlier attempt at it."""
        if self.start > self.room:
            self.grow()
        text = message[:4000].encode(errors="replace") if isinstance(message, str) else message
        WORDS[4].pack_into(self.memory, self.start, status, fell_back, results, len(text))
        self.end = self.start + 4 * WORD
        if text:
            self.add_bytes(text)

    def add_result(
        self, dtype: int, is_destination: bool, aliases_input: bool, shape: Sequence[int], size: int
    ) -> int:
        """Returns where its `size` bytes of elements go."""
        rank = len(shape)
        WORDS[4 + rank].pack_into(
            self.memory, self.end, dtype, is_destination, aliases_input, rank, *shape
        )
        at = self.end + (4 + rank) * WORD
        at += -at % ALIGNMENT
        self.end = at + size + -size % WORD
        if self.end > self.room:
            self.grow()
        return at

    def return_one(
        self, dtype: int, is_destination: bool, aliases: bool, shape: Sequence[int], data: bytes
    ) -> None:
        """As `begin` and `add_result`, for a call that did not fall back."""
        words = 8 + len(shape)
        at = (self.start + words * WORD + ALIGNMENT - 1) & -ALIGNMENT
        stop = at + len(data)
        self.end = (stop + WORD - 1) & -WORD
        if self.end > self.room:
            self.grow()
        WORDS[words].pack_into(
            self.memory, self.start, 0, 0, 1, 0, dtype, is_destination, aliases, words - 8, *shape
        )
        self.memory[at:stop] = data

    def finish(self) -> None:
        if kernels := self.kernels:
            self.kernels = ()
            hashes = [zlib.crc32(name.encode()) for name in kernels]
            self.add_bytes(struct.pack(f"q{len(hashes)}I", len(hashes), *hashes))
        WORDS[2].pack_into(self.memory, self.end, 0, 0)  # the length of each list that is empty
        self.start = self.end = self.end + (WORD if kernels else 2 * WORD)
        self.done += 1
        WORDS[1].pack_into(self.memory, 0, self.done)
