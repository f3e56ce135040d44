"""For --impl: kernels that give the true value of exact.py, rounded once."""

import confirm
import exact
import numpy as np
import torch

vars(confirm).update(
    exact_quantized=exact.exact_quantized, np=np, torch=torch
)  # which it imports only as a script

BY_NAME = {
    "clamp": ["min", "max"],
    "nll_loss": ["weight"],
    "layer_norm": ["weight", "bias"],
    "rms_norm": ["weight"],
    "batch_norm": ["weight", "bias"],
    "scaled_dot_product_attention": ["attn_mask"],
    "scatter_add": ["index", "src"],
    "_scaled_mm": ["bias"],
}


def _result_dtype(op, given, args):
    if op == "_int_mm":
        return torch.int32
    if op.startswith("dequantize"):
        return args.get("out_dtype") or torch.float32
    tensors = [x for x in given if isinstance(x, torch.Tensor)]
    own = next((x for x in tensors if x.ndim > 0), tensors[0]).dtype
    return args.get("out_dtype") or args.get("dtype") or own


def _kernel(op):
    def run(*given, **args):
        given = [*given, *(args.pop(name, None) for name in BY_NAME.get(op, []))]
        dtype = _result_dtype(op, given, args)
        results = [
            torch.tensor([confirm.nearest(x, dtype) for x in true.flat], dtype=dtype).view(
                true.shape
            )
            for true in exact.truth(op, list(map(confirm.as_array, given)), args)
        ]
        if op == "batch_norm":
            for running, new in zip(given[1:3], results[1:] if args.get("training") else []):
                running.copy_(new)
            return results[0]
        return results

    return run


globals().update({op: _kernel(op) for op in [*exact.AS_GIVEN, *exact.IN_EXTENDED_PRECISION]})
