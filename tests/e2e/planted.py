"""Replaces kernels of the CPU in the dispatcher, as a back end with a mistake would.

A test's sitecustomize.py calls these, so that workers and repros have the same kernels as the
script has. If only the script calls them, its failures do not repeat outside it.
"""

import ctypes
import warnings

import torch

LIBRARY = torch.library.Library("aten", "IMPL")


def plant(overload, kernel):
    """`kernel` gets the right one, and then the call's arguments."""
    right = torch.library.get_kernel(f"aten::{overload}", "CPU")
    keys = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)

    def call_right(*args, **kwargs):
        return right.call_boxed(keys, *args, **kwargs)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        LIBRARY.impl(overload, lambda *args, **kwargs: kernel(call_right, *args, **kwargs), "CPU")


def wrong_tail(right, *args, **kwargs):
    """It takes blocks of 16 elements, and halves those that are left over."""
    y = right(*args, **kwargs).contiguous()
    y.view(-1)[y.numel() // 16 * 16 :] /= 2
    return y


def in_tf32(right, a, b):
    def cut(x):
        is_cut = x.dtype == torch.float32
        return (x.contiguous().view(torch.int32) & -0x2000).view(torch.float32) if is_cut else x

    return right(cut(a), cut(b))


def drifts_with_size(right, x):
    return right(x) * (1 + x.numel() * 1e-6)


def nan_past_100(right, x):
    return right(x).masked_fill(x > 100, float("nan"))


def crash_past_100(right, x):
    return ctypes.string_at(0) if (x > 100).any() else right(x)


def rstd_without_eps(right, x, shape, weight, bias, eps):
    return (*right(x, shape, weight, bias, eps)[:2], right(x, shape, weight, bias, 0.0)[2])


def doubles_its_input(right, x):
    y = right(x)
    x.mul_(2)
    return y
