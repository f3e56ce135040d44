"""The precision that the script has asked of PyTorch, as the options of a case."""

from __future__ import annotations

import contextlib
import re
import sys
from typing import Any

import torch

from .calls import Arguments, Overload

PRODUCTS = re.compile(r"(add|b|badd)?b?mm_?|mv|dot|linear|matmul|.*attention.*")
CONVOLUTIONS = re.compile(r".*conv.*")
MATMUL_PRECISIONS = {"high": "tf32", "medium": "bf16"}


def float32_precision(device: str, part: str) -> object:
    """`part` is "matmul" or "conv"."""
    backends: Any = torch.backends
    if device == "npu":
        return "tf32" if getattr(torch.npu, part).allow_hf32 else None  # type: ignore[attr-defined]
    library = {"cuda": backends.cuda if part == "matmul" else backends.cudnn}.get(
        device, backends.mkldnn
    )
    if hasattr(backends, "fp32_precision"):  # the older switches set these too
        if (chosen := getattr(library, part).fp32_precision) in ("tf32", "bf16"):
            return chosen
    elif device == "cuda":
        return "tf32" if getattr(library, part, library).allow_tf32 else None
    if part == "matmul" and device != "cuda":
        with contextlib.suppress(RuntimeError):  # raised if the newer switches are in use
            return MATMUL_PRECISIONS.get(torch.get_float32_matmul_precision())
    return None


def half_precision(dtype: torch.dtype) -> object:
    """Of CUDA's matrix products."""
    matmul = torch.backends.cuda.matmul
    if dtype == torch.float16 and getattr(matmul, "allow_fp16_accumulation", False):
        return "fp16_accumulation"
    short_name = "fp16" if dtype == torch.float16 else "bf16"
    allowed = getattr(matmul, f"allow_{short_name}_reduced_precision_reduction", True)
    return "reduced_precision_reduction" if allowed else None


def precision_of(name: str, device: str, dtype: torch.dtype) -> object:
    part = "matmul" if PRODUCTS.fullmatch(name) else "conv" if CONVOLUTIONS.fullmatch(name) else ""
    if part and dtype == torch.float32:
        return float32_precision(device, part)
    is_half = dtype in (torch.float16, torch.bfloat16)
    on_cublas = device == "cuda" and part == "matmul" and "attention" not in name
    return half_precision(dtype) if is_half and on_cublas else None


def options_of(overload: Overload, device: torch.device, tensors: list[torch.Tensor]) -> Arguments:
    options: Arguments = {}
    if tensors and (precision := precision_of(overload.bare_name, device.type, tensors[0].dtype)):
        options["precision"] = precision
    if device.type == "cpu":
        # PyTorch cannot be asked for this switch, but it holds for Python's floats too.
        if sys.float_info.min / 2 == 0:
            options["flush_denormal"] = True
        if (threads := torch.get_num_threads()) > 1:
            options["threads"] = min(threads, 256)
    elif device.type == "cuda" and not torch.backends.cudnn.enabled:
        options["cudnn"] = False
    return options
