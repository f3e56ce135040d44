"""Gives Triton's interpreter what Liger's kernels need and it lacks. A GPU needs none of this."""

import importlib

import numpy as np
import triton.language as tl
from triton.runtime import interpreter

LIBDEVICE = {"rsqrt": lambda x: 1 / np.sqrt(x), "tanh": np.tanh}
convert_argument = interpreter._implicit_cvt


def as_tensor(data, kind):
    return tl.tensor(interpreter.TensorHandle(data.astype(np.float32), tl.float32), kind)


def with_floats(argument):
    """The compiler makes a float32 of a Python float."""
    is_float = isinstance(argument, float)
    return as_tensor(np.array([argument]), tl.float32) if is_float else convert_argument(argument)


def in_numpy(function):
    return lambda x: as_tensor(function(x.handle.data.astype(np.float64)), x.type)


def complete():
    interpreter._implicit_cvt = with_floats
    for name in ("rms_norm", "fused_add_rms_norm", "layer_norm", "group_norm", "geglu"):
        module = importlib.import_module(f"liger_kernel.ops.{name}")
        vars(module).update({key: in_numpy(function) for key, function in LIBDEVICE.items()})
