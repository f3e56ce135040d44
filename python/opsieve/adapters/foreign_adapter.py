"""What the adapters of frameworks other than PyTorch share.

Each has a table of claims. A claim says that an expression in the framework's own terms computes
one of our operators, for some dtypes. The program fills in the arguments, so the text that runs
here is the text that a repro shows.

A claim covers every dtype and value that the framework takes, unless its documentation gives the
call another meaning than PyTorch's. Calls outside the claim are sent too, but only a crash or a
hang fails them.
"""

from __future__ import annotations

import math
import mmap
import platform
import re
import types
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from opsieve.adapters.foreign_repro import source_of
from opsieve.adapters.source import compiled_expression, function_of
from opsieve.worker import wire
from opsieve.worker.wire import Status

FLOATS = ["float16", "bfloat16", "float32", "float64"]
SIGNED = ["int8", "int16", "int32", "int64"]
INTEGERS = ["uint8", *SIGNED]
REALS = INTEGERS + FLOATS
# For calls whose definition is PyTorch's only to the precision of float32.
UP_TO_FLOAT32 = FLOATS[:-1]
BITS = ["bool", *INTEGERS]
ORDERED = ["bool", *REALS]
# For calls with a `dim`: PyTorch takes 0 and -1 for a 0-dim tensor, but NumPy takes neither.
NOT_0_DIM = {"ranks": [1, 2, 3, 4, 5, 6]}
# The limits of a claim that also hold for calls which are sent only to see that it survives.
HARD_LIMITS = ("args", "contiguous", "numbers", "invalid")
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
# No caller can tell these frameworks' views from copies, so each counts as the view that is due.
VIEWS = ("slice", "select", "diagonal", "permute", "expand", "reshape", "as_strided", "split")
# NumPy's name for each of these functions of one float.
FUNCTIONS = {
    **{op: op for op in ("expm1", "log2", "log10", "log1p", "tan", "cosh")},
    **{f"a{op}": f"arc{op}" for op in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
}
# For a preamble: an index along one dimension, and a window's argument for each dimension.
AT = "def at(x, dim, index): return (slice(None),) * (dim % x.ndim) + (index,)\n"
EACH = "def each(dims, x): return tuple(np.broadcast_to(x, dims).tolist())\n"


class Claim(NamedTuple):
    op: str
    expression: str
    dtypes: list[str]
    takes: dict[str, object]
    has_gradient: bool = True


def claim(op: str, expression: str, dtypes: list[str], **takes: object) -> Claim:
    return Claim(op, expression, dtypes, takes)


def forward_only(made: Claim) -> Claim:
    """For a call with several results, which `gradients` does not take."""
    return made._replace(has_gradient=False)


def as_in_numpy(module: str, dtypes: list[str]) -> Iterator[Claim]:
    """The operators that NumPy has too, for a module that follows it."""
    for op in ("and", "or", "xor"):
        yield claim(f"bitwise_{op}", f"{module}.bitwise_{op}(a, b)", BITS)
    yield claim("bitwise_not", "~a", BITS)
    yield claim("isnan", f"{module}.isnan(a)", dtypes)
    for op in ("floor", "ceil"):
        yield claim(op, f"{module}.{op}(a)", REALS)
    # The sign of NaN is NaN, where PyTorch has 0.
    yield claim("sign", f"{module}.sign(a)", REALS, finite=True)
    yield claim("repeat", f"{module}.tile(a, {{repeats}})", dtypes)
    yield claim("permute", f"{module}.transpose(a, {{dims}})", dtypes)
    yield claim("reshape", f"{module}.reshape(a, {{shape}})", dtypes)
    size = f"{module}.broadcast_shapes(a.shape, tuple(map(abs, {{size}})))"  # -1 keeps a length
    yield claim("expand", f"{module}.broadcast_to(a, {size})", dtypes)
    yield claim("diagonal", f"{module}.diagonal(a, {{offset}}, {{dim1}}, {{dim2}})", dtypes)
    ends = "np.cumsum({split_sizes})[:-1].tolist()"
    yield forward_only(claim("split", f"{module}.split(a, {ends}, {{dim}})", dtypes, **NOT_0_DIM))


def in_own_dtype(op: str, expression: str, dtypes: list[str]) -> Iterator[Claim]:
    """For a sum that does not widen integers, which PyTorch spells with `dtype=`."""
    for dtype in dtypes:
        yield claim(op, expression, [dtype], args={"dtype": dtype}, **NOT_0_DIM)


def transfer_dtype(dtype: str) -> str:
    """NumPy has no bfloat16, so its bits travel as integers."""
    return "uint16" if dtype == "bfloat16" else dtype


class ForeignAdapter:
    NAME: str
    # Defines array(values, dtype, shape), view(storage, shape, strides, offset), wait(result) and
    # compiled(function); and with GRADIENT_DTYPES, gradients(function, inputs, incoming), which
    # waits too. A repro leaves out any other function that it does not call.
    PREAMBLE: str
    CLAIMS: Iterable[Claim]
    DTYPES: list[str]  # all that it has
    # Not those of 16 bits: it would round every step, where PyTorch's kernels work in float32.
    GRADIENT_DTYPES: tuple[str, ...] = ()
    # Limits that hold for every claim, with the keywords of `opsieve.kernel`.
    LIMITS: Mapping[str, object] = types.MappingProxyType({})
    UNSUPPORTED_ERROR: str  # a regular expression for the error when the framework has no such call

    def __init__(self, device: str) -> None:
        warnings.simplefilter("ignore")
        self.dtype_numbers = {dtype.name: number for number, dtype in enumerate(wire.DTYPES)}
        self.names: dict[str, Any] = {}
        exec(self.PREAMBLE, self.names)

    def version(self) -> str:
        raise NotImplementedError

    def upload(self, bits: Any, dtype: str) -> Any:
        raise NotImplementedError

    def download(self, result: Any) -> tuple[str, Any]:
        """Its dtype, and its bits as an array of NumPy's."""
        raise NotImplementedError

    def describe(self) -> str:
        python = platform.python_version()
        return f"{self.NAME} {self.version()}, Python {python}, {platform.machine()}"

    def manifest(self) -> object:
        def entry(op: str, expression: str, **takes: object) -> dict[str, object]:
            call = {"op": op, "expression": expression, "preamble": self.PREAMBLE}
            return {"function": self.NAME, **call, "takes": takes}

        judged, sent = [], {}
        for op, expression, dtypes, own, has_gradient in self.CLAIMS:
            takes = {**self.LIMITS, **own}
            # Each framework promotes dtypes and Python numbers in its own way.
            unpromoted = {"mixed_dtypes": False, "numbers": False, **takes}
            judged.append(entry(op, expression, dtypes=dtypes, **unpromoted))
            if self.GRADIENT_DTYPES and has_gradient:
                judged[-1]["gradient_dtypes"] = self.GRADIENT_DTYPES
            limits = {"invalid": True, **{key: takes[key] for key in HARD_LIMITS if key in takes}}
            sent[op, expression] = entry(op, expression, dtypes=self.DTYPES, **limits)
        return judged + [{**each, "survival_only": True} for each in sent.values()]

    def operand(self, placed: wire.Placed, call: wire.Call, request: mmap.mmap) -> Any:
        start, size = call.buffers[placed.buffer]
        dtype = wire.DTYPES[placed.dtype].name
        # With the rear guard, so that a read past the end of a view always finds poison.
        bits = np.frombuffer(
            request[start : start + size + wire.GUARD_BYTES], transfer_dtype(dtype)
        )
        # A view may take another code path than the equal array, so only a real view becomes one.
        if call.fills_buffer(placed) or self.LIMITS.get("contiguous"):
            whole = bits[placed.offset :][: math.prod(placed.shape)]
            return self.upload(whole.reshape(placed.shape), dtype)
        storage = self.upload(bits, dtype)
        return self.names["view"](storage, placed.shape, placed.strides, placed.offset)

    def look_ahead(self, calls: Sequence[wire.Call]) -> None:
        pass

    def answer(self, call: wire.Call, request: mmap.mmap, reply: wire.ReplyWriter) -> Status:
        if not call.is_program:
            return self.run(call, request, reply, self.names)
        try:
            from opsieve.adapters import programs

            if "operands" in call.args:
                return programs.answer_with_operands(call, request, reply)
            report = programs.ProgramTrace(call, request).report()
        except Exception as error:
            why = "a program's bounds need PyTorch: " if isinstance(error, ImportError) else ""
            reply.begin(Status.UNSUPPORTED, False, 0, f"{why}{error}")
            return Status.UNSUPPORTED
        names = {**self.names, "program": function_of(call.callee, self.names)}
        return self.run(call, request, reply, names, report)

    def run(
        self,
        call: wire.Call,
        request: mmap.mmap,
        reply: wire.ReplyWriter,
        names: dict[str, Any],
        report: bytes = b"",
    ) -> Status:
        try:
            given = {wire.input_name(i): x for i, x in enumerate(call.inputs)}
            given.update(zip(["grad"], call.grad_outputs))
            operands = {
                name: self.operand(x, call, request) if isinstance(x, wire.Placed) else x
                for name, x in given.items()
            }
            returned = eval(compiled_expression(source_of(call)), {**names, **operands})
            several = isinstance(returned, (tuple, list))
            results = [self.download(x) for x in (returned if several else [returned])]
        except Exception as error:
            unsupported = isinstance(error, NotImplementedError) or re.search(
                self.UNSUPPORTED_ERROR, str(error)
            )
            status = Status.UNSUPPORTED if unsupported else Status.RAISED
            reply.begin(status, False, 0, str(error) or repr(error))
            return status
        if unknown := [dtype for dtype, _ in results if dtype not in self.dtype_numbers]:
            reply.begin(Status.MALFORMED, False, 0, f"returned {unknown[0]}")
            return Status.MALFORMED
        reply.begin(Status.RETURNED, False, len(results), report)
        for dtype, bits in results:
            number = self.dtype_numbers[dtype]
            at = reply.add_result(number, False, call.op in VIEWS, bits.shape, bits.nbytes)
            reply.memory[at : at + bits.nbytes] = bits.tobytes()
        return Status.RETURNED
