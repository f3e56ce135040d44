"""A stand-in for torch_npu, which computes on the CPU and insists on being called as the real one.

STANDIN_FAULT makes torch.mul or torch.topk misbehave; STANDIN_ERROR makes torch.mul raise a text.
With STANDIN_OLD it is a version that does not know TORCH_NPU_FALLBACK_CPU_DISABLE.
"""

import ctypes
import math
import os
import types

import torch

__version__ = "stand-in"
FAULT = os.environ.get("STANDIN_FAULT")
if FAULT == "no-cann":
    raise ImportError("libhccl.so: cannot open shared object file")

REFUSES_FALLBACK = (
    os.environ.get("TORCH_NPU_FALLBACK_CPU_DISABLE") == "1" and "STANDIN_OLD" not in os.environ
)
state = types.SimpleNamespace(
    jit_compile=False, pending_error=None, internal_format=False, current=0, used=0, logged=set()
)


def log_warning(text):
    """Its handler writes from C++, past Python's warnings and past sys.stderr."""
    if os.environ.get("TORCH_NPU_DISABLED_WARNING") != "1" and os.environ.get("RANK", "0") == "0":
        os.write(2, f"[W stand-in.cpp:1] Warning: {text}\n".encode())


def fall_back(name):
    if REFUSES_FALLBACK:
        raise RuntimeError(
            f"The operator '{name}' would execute its main computation on CPU, but CPU fallback is "
            "disabled by TORCH_NPU_FALLBACK_CPU_DISABLE=1.\n[ERROR] ERR01007 OPS"
        )
    if name not in state.logged:
        state.logged.add(name)
        log_warning(f"CAUTION: The operator '{name}' will fall back to run on the CPU.")


def synchronize():
    """Only the current device is waited for."""
    if state.pending_error and state.current == state.used:
        error, state.pending_error = state.pending_error, None
        raise RuntimeError(error)


class Config:
    """Its options cannot be read."""

    def __setattr__(self, name, value):
        if name == "allow_internal_format":
            state.internal_format = value


npu = torch.npu = types.SimpleNamespace(
    config=Config(),
    matmul=types.SimpleNamespace(allow_hf32=False),
    conv=types.SimpleNamespace(allow_hf32=True),
    synchronize=synchronize,
    set_device=lambda device: setattr(state, "current", torch.device(device).index),
    set_compile_mode=lambda jit_compile: setattr(state, "jit_compile", jit_compile),
)


def npu_format_cast(tensor, npu_format):
    cast = tensor.clone()
    if state.internal_format and FAULT != "refuses-formats":
        cast.npu_format = npu_format
    else:
        log_warning("Cannot create tensor with internal format")
    return cast


def get_npu_format(tensor):
    return getattr(tensor, "npu_format", 2)


def npu_ifmr(
    data,
    data_min,
    data_max,
    cumsum,
    min_percentile,
    max_percentile,
    search_start,
    search_end,
    search_step,
    with_offset,
):
    assert state.jit_compile
    assert (cumsum.dtype, data_min.shape, data_max.shape) == (torch.int32, (1,), (1,))
    steps = (search_end - search_start) / search_step if search_step > 0 else 0
    percentiles = all(0.5 < p <= 1 for p in (min_percentile, max_percentile))
    if not (percentiles and search_start > 0 and 0 < steps <= 4096 and 1 <= len(cumsum) <= 8192):
        raise RuntimeError("EZ1001: a rejected argument; ERR00100")
    x, least, greatest = data.float().reshape(1, -1), data_min.double(), data_max.double()
    low, high = (
        least + (greatest - least) * ((cumsum / x.numel() < share).sum() / len(cumsum))
        for share in (1 - torch.tensor(min_percentile), torch.tensor(max_percentile))
    )
    ratios = search_start + search_step * torch.arange(math.ceil(steps)).reshape(-1, 1)
    if with_offset:
        scale = (high.clamp(min=0) * ratios - low.clamp(max=0)) / 255
    else:
        scale = torch.maximum(low.abs(), high.abs()) * ratios / 127
    scale = torch.where(scale < 2**-23, 1, scale)
    offset = -(low.clamp(max=0) / scale).round() - 128 if with_offset else scale * 0
    restored = (((x / scale).round() + offset).clamp(-128, 127) - offset) * scale
    best = (restored - x).square().sum(1).argmin()
    return scale[best].to(data.dtype), offset[best].to(data.dtype)


def faulty_mul(a, b, out=None):
    if out is not None and FAULT == "dense-out":
        torch.mul(a, b, out=out.as_strided(out.shape, torch.empty(out.shape).stride()))
        return out
    if FAULT == "accepts-anything":
        return a.clone()
    result = torch.mul(a, b, out=out)
    state.pending_error = os.environ.get("STANDIN_ERROR")
    if FAULT == "prints":
        print("{noise", flush=True)
    if FAULT == "falls-back":
        fall_back("aten::mul.out")
    if FAULT == "aborts":
        log_warning("the last thing that it said")
        os.abort()
    if FAULT == "writes-before":
        ctypes.memset(a.data_ptr() - 1, 0, 1)
    if FAULT == "changes-input":
        a.add_(1)
    wrong_here = {
        "format": get_npu_format(a) == 29,
        "view": not a.is_contiguous(),
        "jit": state.jit_compile,
    }
    if wrong_here.get(FAULT):
        result += 1
    return {"aliases": a, "dtype": result.double()}.get(FAULT, result)


def on_cpu(value):
    if not (isinstance(value, (str, torch.device)) and str(value).startswith("npu")):
        return value
    state.used = int(str(value).partition(":")[2] or 0)
    return "cpu:0"


def as_hf32(x):
    is_float32 = isinstance(x, torch.Tensor) and x.dtype == torch.float32
    return (x.view(torch.int32) & -(1 << 12)).view(x.dtype) if is_float32 else x


class Npu(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is torch.device:
            return function(*args)
        args = [on_cpu(x) for x in args]
        kwargs = {key: on_cpu(value) for key, value in (kwargs or {}).items()}
        if function is torch.mul and (FAULT or "STANDIN_ERROR" in os.environ):
            return faulty_mul(*args, **kwargs)
        if function is torch.conv2d and npu.conv.allow_hf32:
            args = map(as_hf32, args)
        result = function(*args, **kwargs)
        if function is torch.conv2d and FAULT == "conv":
            result += 1
        if function is torch.topk and FAULT == "indices":
            result.indices.zero_()
        return result


torch.utils.rename_privateuse1_backend("npu")
Npu().__enter__()
