"""PyTorch's global settings, as source text. The adapter runs the text, and a repro prints it.

The repro writer imports this module, so it must not import PyTorch.
"""

from __future__ import annotations

import enum
from typing import NamedTuple

from opsieve.worker import wire


class Matters(enum.Enum):
    """The calls whose results a switch can change. A repro of any other call leaves it out."""

    ALWAYS = enum.auto()
    NEVER = enum.auto()  # it sets what a fresh process already has
    TO_MATRIX_PRODUCTS = enum.auto()
    TO_PARALLEL_CALLS = enum.auto()


class Switch(NamedTuple):
    source: str  # may use `torch`, `device`, and on an NPU `torch_npu`
    matters: Matters = Matters.ALWAYS


# A function, so that its variables cannot hide a kernel of the same name, such as `matmul`.
FULL_PRECISION = """\
def ask_for_full_precision():
    torch.set_float32_matmul_precision("highest")
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    cudnn.allow_tf32 = matmul.allow_fp16_reduced_precision_reduction = False
    if not torch.__version__.startswith("1."):
        matmul.allow_bf16_reduced_precision_reduction = False
    if hasattr(torch.backends, "fp32_precision"):  # which allow_tf32 does not override
        for library in (cudnn, torch.backends.mkldnn):
            for part in ("conv", "rnn"):
                getattr(library, part).fp32_precision = "ieee"
        matmul.allow_fp16_accumulation = False

ask_for_full_precision()"""

# For the option `precision`. The older switch for TF32 sets the newer ones of products.
ALLOW_FLOAT32_AS = """\
torch.set_float32_matmul_precision({level!r})
torch.backends.cudnn.allow_tf32 = True
if hasattr(torch.backends, "fp32_precision"):
    torch.backends.cudnn.conv.fp32_precision = "tf32"
    torch.backends.mkldnn.conv.fp32_precision = {precision!r}"""
LOWER_PRECISION = {
    "tf32": ALLOW_FLOAT32_AS.format(level="high", precision="tf32"),
    "bf16": ALLOW_FLOAT32_AS.format(level="medium", precision="bf16"),
    "reduced_precision_reduction": """\
torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = True
if not torch.__version__.startswith("1."):
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = True""",
    "fp16_accumulation": "torch.backends.cuda.matmul.allow_fp16_accumulation = True",
}
ALLOW_HF32 = "torch_npu.npu.matmul.allow_hf32 = torch_npu.npu.conv.allow_hf32 = {}"

EAGER_NUMERICS = """\
# On a GPU, divide and keep subnormals as eager PyTorch does.
numerics = getattr(torch._inductor.config, "eager_numerics", None)
for switch in ("division_rounding", "disable_ftz"):
    if hasattr(numerics, switch): setattr(numerics, switch, True)"""

ONE_CONFIGURATION = """\
import triton

def run_one_configuration(tuner, *args, **keywords):
    tuner.nargs = dict(zip(tuner.arg_names, args))
    configs = tuner.prune_configs(keywords)
    config = tuner.best_config = configs[{number} % len(configs)]
    if config.pre_hook:
        config.pre_hook({{**tuner.nargs, **keywords, **config.all_kwargs()}})
    return tuner.fn.run(*args, **keywords, **config.all_kwargs())

triton.runtime.Autotuner.run = run_one_configuration"""

REGISTER_QUANTIZED = "import torch.ao.quantization.fx._decomposed  # registers the operator"

# Otherwise its kernel depends on the calls before it, and a repro would not get the worker's.
DETECT_AMX = """\
# _scaled_mm uses AMX only once PyTorch has looked at the processor.
getattr(torch.cpu, "_is_amx_tile_supported", bool)()"""

# The functions that a device's module, such as torch.cuda, is known to have.
RUNTIMES = {
    **dict.fromkeys(("cpu", "meta"), ()),
    **dict.fromkeys(("cuda", "npu", "xpu"), ("set_device", "synchronize")),
    "mps": ("synchronize",),
}
NEEDS_JIT_COMPILE = ("ifmr",)  # torch_npu has no precompiled kernel for these


class TorchDevice:
    def __init__(self, name: str) -> None:
        self.type, _, self.index = name.partition(":")

    def runtime_call(self, function: str, argument: str = "") -> str:
        """A call of a function of the device's module, or "" if it has no such function."""
        if self.type not in RUNTIMES:
            module = f"getattr(torch, {self.type!r}, None)"
            return f"getattr({module}, {function!r}, lambda *_: None)({argument})"
        has_it = function in RUNTIMES[self.type]
        return f"torch.{self.type}.{function}({argument})" if has_it else ""

    def synchronize(self) -> str:
        """An accelerator computes asynchronously, and reports its errors when it is waited for."""
        return self.runtime_call("synchronize")

    def startup_switches(self) -> list[Switch]:
        """Those that are set once, before any call."""
        switches = [Switch(FULL_PRECISION, Matters.TO_MATRIX_PRODUCTS)]
        if self.type == "npu":
            switches.append(Switch(ALLOW_HF32.format(False), Matters.TO_MATRIX_PRODUCTS))
            # Newer chips refuse blocked formats without this.
            switches.append(Switch("torch_npu.npu.config.allow_internal_format = True"))
        # Triton launches on the current device, and `synchronize` waits for that one.
        if self.index and (make_current := self.runtime_call("set_device", "device")):
            switches.append(Switch(make_current))
        return switches

    def precision_switch(self, precision: str) -> Switch:
        lines = [LOWER_PRECISION[precision] if precision else FULL_PRECISION]
        if self.type == "npu":
            lines.append(ALLOW_HF32.format(precision == "tf32"))
        return Switch("\n".join(lines), Matters.ALWAYS if precision else Matters.NEVER)

    def call_switches(self, call: wire.Call) -> dict[str, Switch]:
        """Those that depend on the call, by name. Each stays set until a later call changes it."""
        matters = Matters.ALWAYS if "threads" in call.options else Matters.TO_PARALLEL_CALLS
        threads = call.options.get("threads", 1)
        switches = {"threads": Switch(f"torch.set_num_threads({threads!r})", matters)}
        switches["precision"] = self.precision_switch(str(call.options.get("precision", "")))
        flushes = bool(call.options.get("flush_denormal"))
        matters = Matters.ALWAYS if flushes else Matters.NEVER
        switches["flush_denormal"] = Switch(f"torch.set_flush_denormal({flushes})", matters)
        if "autotune" in call.options:
            switches["autotune"] = Switch(ONE_CONFIGURATION.format(number=call.options["autotune"]))
        if call.callee.startswith("ops.quantized_decomposed."):
            switches["quantized_decomposed"] = Switch(REGISTER_QUANTIZED)
        if self.type == "cpu" and call.op == "_scaled_mm":
            switches["amx"] = Switch(DETECT_AMX)
        if self.type == "cuda":
            enabled = bool(call.options.get("cudnn", True))
            matters = Matters.NEVER if enabled else Matters.ALWAYS
            switches["cudnn"] = Switch(f"torch.backends.cudnn.enabled = {enabled}", matters)
        if self.type == "npu":
            mode = f"torch_npu.npu.set_compile_mode(jit_compile={uses_jit_compile(call)})"
            switches["jit_compile"] = Switch(mode)
        return switches


def uses_jit_compile(call: wire.Call) -> bool:
    return call.op in NEEDS_JIT_COMPILE or bool(call.options.get("jit_compile"))
