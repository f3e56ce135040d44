"""Runs calls and programs through torch.compile, with Inductor or another back end."""

from __future__ import annotations

import functools
import logging
import mmap
import os
import shutil
import traceback
from collections.abc import Sequence
from pathlib import Path

import torch
import torch._dynamo
import torch._inductor.config

from opsieve.adapters import inductor_signals, torch_call
from opsieve.adapters.joined_kernels import joining_kernels
from opsieve.adapters.source import function_of
from opsieve.adapters.together import Arguments, Function, Member, Together, compile_together
from opsieve.adapters.torch_adapter import VERSION, Step, TorchAdapter
from opsieve.adapters.torch_operands import CannotTry, CopiedOperands
from opsieve.adapters.torch_switches import EAGER_NUMERICS
from opsieve.worker import wire
from opsieve.worker.adapter import CannotStart, Refused
from opsieve.worker.wire import Status

MAX_COMPILED = 400
MAX_CACHE_BYTES = 256 << 20


def wrapped(function: Function) -> Function:
    """Dynamo counts recompiles for each code object, so each signature gets a new one."""
    source = "def call(*given, **named): return function(*given, **named)"
    return function_of(source, {"function": function})


def set_switches() -> None:
    torch._inductor.config.compile_threads = 1
    # No graph comes twice, and a cached one would give no signals.
    torch._inductor.config.fx_graph_cache = False
    torch._functorch.config.enable_autograd_cache = False
    torch._dynamo.config.fail_on_recompile_limit_hit = True
    torch._dynamo.config.suppress_errors = False
    exec(EAGER_NUMERICS, {"torch": torch})


def warm_up(backend: str) -> None:
    """The first compile takes many seconds. Done before the fork, it serves every worker."""
    torch.set_num_threads(1)
    set_switches()
    # Inductor's usual cache keeps its probes of the C++ compiler, which take as long again.
    own = os.environ.pop("TORCHINDUCTOR_CACHE_DIR")
    try:
        torch.compile(wrapped(torch.neg), backend=backend, fullgraph=True)(torch.ones(2))
    finally:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = own


def bound_cache() -> None:
    folder = Path(os.environ["TORCHINDUCTOR_CACHE_DIR"])
    if sum(x.stat().st_size for x in folder.rglob("*") if x.is_file()) > MAX_CACHE_BYTES:
        torch._inductor.utils.clear_caches()
        for part in folder.iterdir():
            shutil.rmtree(part, ignore_errors=True)


def signature_of(call: wire.Call) -> str:
    return repr(call._replace(buffers=[]))


class Adapter(TorchAdapter):
    def __init__(self, device: str) -> None:
        if VERSION < (2, 7):  # earlier ones fall back to eager at the recompile limit
            raise CannotStart(f"inductor needs PyTorch 2.7 or later, not {torch.__version__}")
        super().__init__(device)
        if self.backend not in (known := torch.compiler.list_backends(())):
            raise Refused(f"torch.compile has no back end {self.backend!r}, but {', '.join(known)}")
        self.alone: dict[str, Function] = {}  # by signature
        self.together: dict[str, Function] = {}  # those of this batch
        self.signals: dict[str, list[str]] = {}
        self.waiting: dict[str, wire.Call] = {}  # of this batch, to be compiled together
        self.compiled = 0
        set_switches()
        logging.disable(logging.ERROR)  # it logs each error that it then raises
        try:
            with torch.compiler.set_stance("default"):
                probe = wrapped(lambda x: x + torch.compiler.is_compiling())
                runs_compiled = torch.compile(probe, backend=self.backend, fullgraph=True)
                is_on = bool(runs_compiled(torch.zeros(1, device=self.device)))
        except Exception as error:
            raise CannotStart(f"torch.compile fails here: {error}") from error
        if not is_on:
            raise CannotStart("torch.compile is turned off, as by TORCHDYNAMO_DISABLE")

    def describe(self) -> str:
        compiler = "Inductor" if self.backend == "inductor" else f"The back end {self.backend}"
        return f"{compiler} of {super().describe()}"

    def manifest(self) -> object:
        return "compiled"

    def compile(self, function: Function, call: wire.Call) -> Function:
        self.compiled += 1
        source = torch_call.compile_source("function", self.backend, call)
        compiled: Function = self.evaluate(source, function=function)
        return compiled

    def look_ahead(self, calls: Sequence[wire.Call]) -> None:
        super().look_ahead(calls)
        if self.compiled > MAX_COMPILED:
            self.compiled = 0
            self.alone.clear()
            torch._dynamo.reset()
            bound_cache()
        self.together.clear()
        self.waiting = {signature_of(x): x for x in calls if x.options.get("together")}

    def member(self, call: wire.Call, request: mmap.mmap) -> Member:
        function = super().callable(call)
        if call.is_program:
            self.trace_of(call, request)
        copies = CopiedOperands(call, request, self.device)

        def spare(number: int) -> Arguments:
            copies.reset()
            return self.arguments(call, copies, number)[1:]

        return Member(function, spare)

    def compile_waiting(self, first: wire.Call, request: mmap.mmap) -> None:
        """Those that are called as this one is."""

        def manner(call: wire.Call) -> object:
            return call.options, bool(call.requires_grad), torch_call.count_calls(call)

        members = {}
        for signature in [key for key, x in self.waiting.items() if manner(x) == manner(first)]:
            try:
                members[signature] = self.member(self.waiting.pop(signature), request)
            except (CannotTry, NotImplementedError):
                continue  # its own answer says so

        def attempt(signatures: list[str]) -> Together:
            inductor_signals.noted.clear()
            compiler = functools.partial(self.compile, call=first)
            with joining_kernels():
                chosen = [members[key] for key in signatures]
                together = Together(chosen, torch_call.count_calls(first), compiler)
            self.compiled += len(signatures)
            for number, signature in enumerate(signatures):
                self.signals[signature] = sorted(inductor_signals.noted[number])
            return together

        self.together |= compile_together(members, attempt)

    def prepare(self, call: wire.Call, request: mmap.mmap) -> None:
        super().prepare(call, request)
        if call.options.get("signals"):
            inductor_signals.install()
        if signature_of(call) in self.waiting:
            self.compile_waiting(call, request)
        inductor_signals.noted.clear()

    def compiled_alone(self, call: wire.Call, function: Function) -> Function:
        signature = signature_of(call)
        if signature not in self.alone:
            own = (
                function_of(call.callee, {"torch": torch}) if call.is_program else wrapped(function)
            )
            self.alone[signature] = self.compile(own, call)
        return self.alone[signature]

    def callable(self, call: wire.Call) -> Function:
        together = self.together.get(signature_of(call))
        return together or self.compiled_alone(call, super().callable(call))

    def earlier_calls(self, call: wire.Call) -> range:
        made_already = signature_of(call) in self.together
        return range(1, 1 if made_already else torch_call.count_calls(call))

    def signals_of(self, call: wire.Call) -> list[str]:
        return self.signals.pop(signature_of(call), None) or sorted(inductor_signals.noted[None])

    def status_of(self, error: Exception) -> Status:
        exc = torch._dynamo.exc
        declined = isinstance(error, (exc.Unsupported, exc.FailOnRecompileLimitHit))
        return Status.UNSUPPORTED if declined else super().status_of(error)

    def message_of(self, error: Exception) -> str:
        """A program's error is known by its type and by where it was raised."""
        message = super().message_of(error)
        if self.status_of(error) == Status.UNSUPPORTED and not isinstance(error, CannotTry):
            return f"it would run eagerly: {message}"
        if self.op != "program" or self.step != Step.CALLING:
            return message
        cause: BaseException = error
        while inner := getattr(cause, "inner_exception", None) or cause.__cause__:
            cause = inner
        frames = traceback.extract_tb(cause.__traceback__)
        place = f" in {frames[-1].name}" if frames else ""
        first_line = str(cause).strip().partition("\n")[0]
        return f"the compiler raised {type(cause).__name__}{place}: {first_line}"
