"""Stand-ins for the devices cuda and xpu, which compute on the CPU and have the real ones' habits.

STANDIN_ERROR makes torch.mul break the device with a text.
STANDIN_LOG names a file that gets a line for each device-side assert.
STANDIN_WAITS names a file that gets a line for each synchronization.
"""

import collections
import os
import re
import types
import warnings

import torch

F = torch.nn.functional
state = types.SimpleNamespace(type=None, current=0, used=0, failure=None, warned=False)
uploads = collections.deque(maxlen=32)


def set_device(device):
    state.current = torch.device(device).index


def synchronize():
    if "STANDIN_WAITS" in os.environ:
        with open(os.environ["STANDIN_WAITS"], "a") as log:
            log.write("wait\n")
    if state.current != state.used:
        raise RuntimeError(f"it waited for device {state.current}, and ran on {state.used}")
    if state.failure:  # for the rest of the process
        raise RuntimeError(state.failure)


for runtime in (torch.cuda, torch.xpu):
    runtime.set_device, runtime.synchronize = set_device, synchronize
    runtime.get_device_name = lambda device: "a stand-in"


def is_gpu(value):
    return isinstance(value, (str, torch.device)) and re.match("cuda|xpu", str(value))


def on_host(x):
    def holds(upload):
        return 0 <= x.data_ptr() - upload.data_ptr() < upload.nbytes

    return isinstance(x, torch.Tensor) and x.dim() == 0 and not any(map(holds, uploads))


def conv2d(x, weight, *args, **keys):
    """By FFT, whose error in one element comes from the whole image."""
    if (
        torch.backends.cudnn.enabled
        and args in ((), (None,))
        and not keys
        and x.dtype == torch.float32
    ):
        size = x.shape[-2:]
        images, filters = torch.fft.rfft2(x, size), torch.fft.rfft2(weight, size).conj()
        y = torch.fft.irfft2((images.unsqueeze(-4) * filters).sum(-3), size)
        return y[..., : size[0] - weight.shape[2] + 1, : size[1] - weight.shape[3] + 1]
    return F.conv2d(x, weight, *args, **keys)


def mm(a, b):
    if a.dtype == torch.float32 and torch.backends.cuda.matmul.fp32_precision == "tf32":
        a, b = ((x.view(torch.int32) & -(1 << 13)).view(a.dtype) for x in (a, b))
    if (
        a.dtype == torch.bfloat16
        and torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction
    ):
        return sum(a[:, k : k + 1] * b[k : k + 1] for k in range(a.shape[1]))
    return torch.mm(a, b)


def run_on_xpu(name):
    if name in ("sin", "cos") and (torch.is_warn_always_enabled() or not state.warned):
        state.warned = True
        warnings.warn("Aten Op fallback from XPU to CPU happends.", stacklevel=1)


class Gpu(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", "").rstrip("_"), kwargs or {}
        if function is torch.device:
            return function(*args)
        if gpu := next(filter(is_gpu, [*args, *kwargs.values()]), None):
            state.type, state.used = torch.device(gpu).type, torch.device(gpu).index or 0
            args = ["cpu" if is_gpu(x) else x for x in args]
            keys = {key: "cpu" if is_gpu(x) else x for key, x in kwargs.items()}
            uploads.append(function(*args, **keys))
            return uploads[-1]
        if name == "masked_fill" and on_host(args[0]) != on_host(args[1]):
            raise RuntimeError("expected self and mask to be on the same device")
        if name in ("clamp", "clip") and any(map(on_host, [*args, *kwargs.values()])):
            raise RuntimeError("Expected all tensors to be on the same device")
        if name == "mul" and "STANDIN_ERROR" in os.environ:
            state.failure = os.environ["STANDIN_ERROR"]
            synchronize()
        if state.type == "xpu":
            run_on_xpu(name)
        try:
            return {F.conv2d: conv2d, torch.mm: mm}.get(function, function)(*args, **kwargs)
        except RuntimeError as error:
            if name != "gather" or not re.match(r"index \S+ is out of bounds", str(error)):
                raise
            state.failure = "CUDA error: device-side assert triggered"
            with open(os.environ["STANDIN_LOG"], "a") as log:
                print("asserted", file=log)
            return args[0]


Gpu().__enter__()
