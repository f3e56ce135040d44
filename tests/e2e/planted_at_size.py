"""Puts the kernel of bench/model_faults.py that $PLANTED names in the place of ATen's.

As a script, it makes a call that shows the mistake, on random data and among other calls.
"""

import os

import torch
from model_faults import FAULTS
from planted import plant
from torch.nn import functional

NAME = os.environ["PLANTED"]


def wrong(*args, **kwargs):
    return FAULTS[NAME].kernel(True, *args, **kwargs)


def plant_result(overload, result):
    """The planted kernels compute with the right ones."""
    running = []

    def kernel(right, x, *args, **kwargs):
        if not isinstance(x, torch.Tensor):  # a Python number, on its way into arithmetic
            x = torch.tensor(x, dtype=torch.float64 if isinstance(x, float) else None)
        returned = right(x, *args, **kwargs)
        if running:
            return returned
        running.append(overload)
        try:
            y = result(x, *args, **kwargs)
        finally:
            running.clear()
        return (y, *returned[1:]) if isinstance(returned, tuple) else y

    plant(overload, kernel)


def convolution(x, weight, bias, stride, padding, dilation, _transposed, _extra, groups):
    return wrong(x, weight, bias, stride, padding, dilation, groups)


def attention(q, k, v, _dropout=0, is_causal=False, **named):
    return wrong(q, k, v, is_causal=is_causal, **named)


KERNELS = {
    "mm": ("mm", wrong),
    "bmm": ("bmm", wrong),
    "addmm": ("addmm", wrong),
    "scaled_dot_product_attention": ("_scaled_dot_product_flash_attention_for_cpu", attention),
    "softmax": ("_softmax", lambda x, dim, _: wrong(x, dim)),
    "log_softmax": ("_log_softmax", lambda x, dim, _: wrong(x, dim)),
    "layer_norm": ("native_layer_norm", wrong),
    "batch_norm": (
        "native_batch_norm",
        lambda x, w, b, _m, _v, *rest: wrong(x, None, None, w, b, *rest),
    ),
    "to": ("_to_copy", lambda x, dtype=None, **_: wrong(x, dtype or x.dtype)),
    "conv1d": ("convolution", convolution),
    "conv2d": ("convolution", convolution),
}


def attend(queries, keys, head, dtype=torch.float32, scale=1, **named):
    q, k, v = (torch.randn(2, 4, n, head).to(dtype) for n in (queries, keys, keys))
    return functional.scaled_dot_product_attention(q * scale, k, v, **named)


r = torch.randn
CALLS = {
    "mm_last_group": lambda: r(600, 256) @ r(256, 256),
    "bmm_second_launch": lambda: r(70_000, 2, 3) @ r(70_000, 3, 2),
    "addmm_tf32": lambda: functional.linear(r(256, 768), r(768, 768), r(768)),
    "attention_padded_scale": lambda: attend(128, 128, 80),
    "attention_causal_tiles": lambda: attend(128, 128, 256, is_causal=True),
    "attention_split_weights": lambda: attend(1, 2048, 64, torch.bfloat16, 8),
    "softmax_stale_sum": lambda: r(16, 32_000).softmax(1),
    "log_softmax_tail": lambda: r(16, 50_257).log_softmax(1),
    "layer_norm_merge": lambda: functional.layer_norm(r(64, 4096), [4096]),
    "batch_norm_count": lambda: functional.batch_norm(
        r(3, 16, 11, 11).bfloat16() + 4, None, None, torch.ones(16), torch.zeros(16), True
    ),
    "conv1d_halo": lambda: functional.conv1d(r(2, 8, 16_000), r(8, 8, 3), dilation=4),
    "conv2d_straddle": lambda: functional.conv2d(r(2, 64, 14, 14), r(192, 32, 3, 3), groups=2),
    "to_ties_away": lambda: r(1024, 1024).bfloat16(),
    "to_packed": lambda: r(1024, 1024).half(),
}

if __name__ == "__main__":
    torch.manual_seed(1)
    for _ in range(3):
        CALLS[NAME]().float().square().mean().sqrt()
else:
    plant_result(*KERNELS[FAULTS[NAME].op])
