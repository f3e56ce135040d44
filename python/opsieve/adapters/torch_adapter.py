"""Runs calls on any device that PyTorch knows."""

from __future__ import annotations

import contextlib
import enum
import functools
import mmap
import operator
import platform
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch

from opsieve.adapters import programs, torch_call
from opsieve.adapters.source import compiled_expression
from opsieve.adapters.torch_launches import Launches
from opsieve.adapters.torch_operands import CannotTry, Operands
from opsieve.adapters.torch_results import Malformed, as_sequence, check_device, write_results
from opsieve.adapters.torch_switches import TorchDevice
from opsieve.reference import calling
from opsieve.worker import wire
from opsieve.worker.adapter import CannotStart
from opsieve.worker.wire import Status

VERSION = tuple(int(part) for part in re.findall(r"\d+", torch.__version__)[:2])


def dtype_named(name: str) -> object:
    if not hasattr(torch, name):
        raise NotImplementedError(f"this PyTorch has no {name}")
    return getattr(torch, name)


class Step(enum.Enum):
    """How far a call has come, which decides whose fault an error is."""

    CHOOSING = enum.auto()
    UPLOADING = enum.auto()
    CALLING = enum.auto()
    DOWNLOADING = enum.auto()


class TorchAdapter:
    backend = ""  # of torch.compile
    # What an error means, by its message. The first match decides.
    ERRORS: tuple[tuple[str, Status], ...] = (
        (r"Cannot copy out of meta tensor|from the 'Meta' backend", Status.RAISED),
        (r"not implemented for|does not support \w+ dtype", Status.UNSUPPORTED),
        (r"'weight' to have one of the following scalar types", Status.UNSUPPORTED),
        (r"expected Tensor as element 0 in argument", Status.UNSUPPORTED),  # an overload for lists
        (r"derivative for \S+ is not implemented", Status.UNSUPPORTED),
        (r"is not yet supported|does not yet support", Status.UNSUPPORTED),
        (r"doesn't support float64|Required aspect \w+ is not supported", Status.UNSUPPORTED),
        (r"Invalid scaling configuration|only supports per-tensor scaling", Status.UNSUPPORTED),
        (r"expected scale_[ab]\.stride|self dtype to be of type int8 but", Status.UNSUPPORTED),
        (r"(CUDA|HIP|XPU|SYCL) error|device-side assert|\b(UR_RESULT|PI)_ERROR_", Status.FAILED),
    )
    OUT_OF_MEMORY = re.compile(
        r"MemoryError|out of memory|(can't|Cannot) allocate memory|not enough memory|bad_alloc"
        r"|_OUT_OF_(DEVICE|HOST)_MEMORY|_STATUS_ALLOC_FAILED"
    )
    LACKS_FUNCTION = re.compile(r"module 'torch\b|'_OpNamespace'")
    FALLBACK = re.compile(r"fall(ing)? ?back (from \w+ )?to (run on )?(the )?CPU", re.IGNORECASE)
    # On an accelerator these private operators take only some shapes, strides and dtypes, which
    # differ with the chip and the version. So any plain error there means unsupported.
    LIMITED_ON_ACCELERATORS: tuple[str, ...] = ("_scaled_mm", "_int_mm")
    # Before 2.0 some functions took fewer types, so a TypeError there means unsupported.
    NARROW_SIGNATURES = VERSION < (2, 0)

    def __init__(self, device: str, **modules: object) -> None:
        if VERSION < (1, 13):
            raise CannotStart(f"PyTorch {torch.__version__} is too old; 1.13 or later is needed")
        self.switches = TorchDevice(device)
        self.in_force: dict[str, str] = {}  # the source of each switch that a call has set
        self.configured_for: object = None  # all that those switches depend on
        self.function_at = functools.cache(self.evaluate)
        # What the source of switches, conversions and function paths can refer to.
        self.names = {"torch": torch, "operator": operator, "device": device, **modules}
        try:
            self.device = torch.device(device)
            for switch in self.switches.startup_switches():
                exec(switch.source, self.names)
            torch.ones(1).to(self.device).cpu()
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise CannotStart(
                f"PyTorch {torch.__version__} cannot use the device '{device}' ({cause}); "
                "`opsieve devices` lists those that can run here"
            ) from error
        self.synchronize = self.switches.synchronize()
        self.op = ""
        self.report = b""  # on the last call that returned, for oracles/reference_report.h
        self.traces: dict[int, programs.ProgramTrace] = {}  # by the id of a call of this batch
        self.step = Step.CHOOSING
        # Some back ends warn once for each operator, so a warning is taken to hold from then on.
        self.fallen_back: set[str] = set()
        warnings.simplefilter("always")
        warnings.showwarning = self.note_warning
        if self.device.type != "cpu":
            torch.set_warn_always(True)  # or an XPU would warn once for all operators

    @functools.cached_property
    def launches(self) -> Launches | None:
        return Launches(self.device)

    def describe(self) -> str:
        hardware = platform.machine()
        with contextlib.suppress(Exception):  # not every version or runtime has these
            hardware += f" {torch.backends.cpu.get_cpu_capability()}"
        with contextlib.suppress(Exception):
            hardware = getattr(torch, self.device.type).get_device_name(self.device)
        return f"PyTorch {torch.__version__}, Python {platform.python_version()}, {hardware}"

    def manifest(self) -> object:
        return None

    def note_warning(self, message: Warning | str, *_: object, **__: object) -> None:
        if self.FALLBACK.search(str(message)):
            self.fallen_back.add(self.op)

    def fell_back(self) -> bool:
        return self.op in self.fallen_back

    def evaluate(self, expression: str, **variables: object) -> Any:
        return eval(compiled_expression(expression), self.names, variables)

    def convert(
        self, tensor: torch.Tensor, step: torch_call.Conversion, placed: wire.Placed
    ) -> torch.Tensor:
        if step is torch_call.CAST_FORMAT and "torch_npu" not in self.names:
            raise NotImplementedError("blocked storage formats need an Ascend NPU")
        if step is torch_call.NAME_DIMS and not hasattr(tensor, "refine_names"):
            raise NotImplementedError("this PyTorch has no named dimensions")
        try:
            converted: torch.Tensor = self.evaluate(step.source("x", placed), x=tensor)
        except Exception as error:
            raise CannotTry.because(step.purpose.format(format=placed.format), error) from error
        return converted

    def check_options(self, call: wire.Call) -> None:
        if call.options.get("jit_compile"):
            raise NotImplementedError("jit_compile is an option of torch:npu")

    def configure(self, call: wire.Call) -> None:
        """Sets the switches that differ from the last call's."""
        if self.configured_for == (call.op, call.options):
            return
        self.configured_for = None
        self.check_options(call)
        for name, switch in self.switches.call_switches(call).items():
            if self.in_force.get(name) != switch.source:
                exec(switch.source, self.names)
                self.in_force[name] = switch.source
        self.configured_for = (call.op, call.options)

    def look_ahead(self, calls: Sequence[wire.Call]) -> None:
        self.traces.clear()

    def trace_of(self, call: wire.Call, request: mmap.mmap) -> programs.ProgramTrace:
        if id(call) not in self.traces:
            self.traces[id(call)] = programs.ProgramTrace(call, request)
        return self.traces[id(call)]

    def prepare(self, call: wire.Call, request: mmap.mmap) -> None:
        self.configure(call)
        if call.is_program:
            self.trace_of(call, request)

    def compiled_alone(self, call: wire.Call, function: Callable[..., Any]) -> Callable[..., Any]:
        return function

    def earlier_calls(self, call: wire.Call) -> range:
        """Those of a program that must be made. Eager PyTorch keeps nothing of them."""
        return range(0)

    def signals_of(self, call: wire.Call) -> list[str]:
        return []

    def callable(self, call: wire.Call) -> Callable[..., Any]:
        if call.is_program:
            program: Callable[..., Any] = programs.eager_function(call.callee)
            return program
        if call.is_source:
            names = [*map(wire.input_name, range(len(call.inputs))), "out=None"]
            whole: Callable[..., Any] = self.evaluate(f"lambda {', '.join(names)}: {call.callee}")
            return whole
        try:
            function: Callable[..., Any] = self.function_at(torch_call.function_path(call))
        except (AttributeError, NameError):
            raise NotImplementedError(f"PyTorch has no {call.op}") from None
        return function

    @classmethod
    @functools.lru_cache(1024)
    def status_by_message(cls, kind: str, message: str) -> Status | None:
        if cls.OUT_OF_MEMORY.search(f"{kind}: {message}"):
            return Status.OUT_OF_MEMORY
        return next((status for pattern, status in cls.ERRORS if re.search(pattern, message)), None)

    def status_of(self, error: Exception) -> Status:
        if (status := self.status_by_message(type(error).__name__, str(error))) is not None:
            return status
        older_signature = isinstance(error, TypeError) and self.NARROW_SIGNATURES
        limited = self.op in self.LIMITED_ON_ACCELERATORS and self.device.type != "cpu"
        lacking = isinstance(error, AttributeError) and self.LACKS_FUNCTION.match(str(error))
        unsupported = (
            older_signature or limited or lacking or isinstance(error, NotImplementedError)
        )
        return Status.UNSUPPORTED if unsupported else Status.RAISED

    def message_of(self, error: Exception) -> str:
        return str(error) or repr(error)

    def gradients(
        self,
        call: wire.Call,
        inputs: Sequence[Any],
        results: Sequence[Any],
        incoming: Sequence[Any],
    ) -> list[torch.Tensor]:
        outputs, grads = zip(*((y, grad) for y, grad in zip(results, incoming) if grad is not None))
        found = calling.run_backward(outputs, [inputs[i] for i in call.requires_grad], grads)
        return [*found, *(results if call.is_random else ())]

    def arguments(
        self, call: wire.Call, operands: Operands, number: int = 0
    ) -> tuple[list[Any], list[object], dict[str, object]]:
        """The inputs; and the arguments by position and by keyword. `number` is a program's."""
        if call.is_program:
            inputs = programs.inputs_of(operands, number)
            return inputs, inputs, {}
        inputs = [*operands.inputs]
        for i in call.requires_grad:
            inputs[i] = inputs[i].detach().requires_grad_()
        return inputs, *torch_call.arguments(call, inputs, operands.out, dtype_named)

    def run_program(self, function: Callable[..., Any], call: wire.Call, operands: Operands) -> Any:
        for number in self.earlier_calls(call):
            function(*programs.inputs_of(operands, number))
        inputs = programs.inputs_of(operands)
        results = programs.results_of(function, inputs, operands)
        aliases = programs.aliases(call, [*inputs, *results])
        self.report = self.traces[id(call)].report(aliases=aliases, signals=self.signals_of(call))
        return results

    def run_call(self, function: Callable[..., Any], call: wire.Call, operands: Operands) -> Any:
        self.report = b""
        inputs, by_position, keywords = self.arguments(call, operands)
        if call.is_random:
            self.evaluate(torch_call.SEED)
        returned = function(*by_position, **keywords)
        if call.grad_outputs:
            return self.gradients(call, inputs, as_sequence(returned), operands.grad_outputs)
        if call.lists and call.lists[0][0] == 0 and call.form == "inplace":
            return operands.destinations()  # such calls need not return their list
        return returned

    def invoke(self, function: Callable[..., Any], call: wire.Call, operands: Operands) -> object:
        returned = (self.run_program if call.is_program else self.run_call)(
            function, call, operands
        )
        if self.synchronize:
            self.evaluate(self.synchronize)
        self.step = Step.DOWNLOADING
        check_device(returned, operands.result_device(), operands.destinations())
        return returned

    def explain(self, error: Exception) -> tuple[Status, str]:
        if isinstance(error, Malformed):
            return Status.MALFORMED, f"returned {error}"
        status, message = self.status_of(error), self.message_of(error)
        if status in wire.ENDS_WORKER:
            return status, message
        if isinstance(error, CannotTry) or self.step == Step.CHOOSING:
            return Status.UNSUPPORTED, message
        if self.step == Step.DOWNLOADING:
            return Status.MALFORMED, f"left a tensor that cannot be copied back: {message}"
        if self.step == Step.UPLOADING and status == Status.RAISED:
            return Status.FAILED, f"an error in uploading its operands: {message}"
        return status, message

    def answer(self, call: wire.Call, request: mmap.mmap, reply: wire.ReplyWriter) -> Status:
        self.op, self.step = call.op, Step.CHOOSING
        operands = None
        if call.is_program and "operands" in call.args:
            return programs.answer_with_operands(call, request, reply)
        try:
            self.prepare(call, request)
            function = self.callable(call)
            self.step = Step.UPLOADING
            operands = Operands(call, request, self.device, self.convert)
            self.step = Step.CALLING
            if "signals" in call.options and not call.is_program and self.launches:
                with self.launches.watch(reply):
                    returned = self.invoke(function, call, operands)
            else:
                returned = self.invoke(function, call, operands)
            operands.copy_back()
            results = as_sequence(returned)
            reply.begin(Status.RETURNED, self.fell_back(), len(results), self.report)
            write_results(results, operands.destinations(), operands.aliases_input, reply)
            return Status.RETURNED
        except Exception as error:
            status, message = self.explain(error)
            if status == Status.RAISED and operands is not None:
                with contextlib.suppress(Exception):
                    operands.copy_back()
            reply.begin(status, self.fell_back(), 0, message)
            return status
