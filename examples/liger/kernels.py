"""Liger's Triton kernels, forward and backward: opsieve check --impl kernels.py --device torch:cuda

Without a GPU, set TRITON_INTERPRET=1 and use torch:cpu. The interpreter gets bfloat16 wrong, so
that is left out there. It has no libdevice either, so NumPy stands in for rsqrt and tanh.
"""

import functools
import os

import interpreter
import torch
import torch.nn.functional as F
from liger_kernel import ops

import opsieve
from opsieve import Input, OneOf

DTYPES = ["float16", "bfloat16", "float32"]
if os.environ.get("TRITON_INTERPRET") == "1":
    DTYPES.remove("bfloat16")
    interpreter.complete()

liger = functools.partial(opsieve.kernel, dtypes=DTYPES, grad=True, empty=False)
ROWS = {"n": range(1, 9), "d": range(1, 8193)}
EPS = {"eps": OneOf(1e-6, 1e-5)}


def llama_norm(x, w, eps):
    h = x.float()
    return w * (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + eps)).to(x.dtype)


@liger(reference=llama_norm, inputs={"x": "n d", "w": "d"}, dims=ROWS, args=EPS, overwrites="grad")
def liger_rms_norm(x, w, eps):
    return ops.LigerRMSNormFunction.apply(x, w, eps)


def add_and_norm(x, residual, w, eps):
    return llama_norm(x + residual, w, eps), x + residual


@liger(reference=add_and_norm, inputs={"x": "n d", "r": "n d", "w": "d"}, dims=ROWS, args=EPS)
def liger_add_rms_norm(x, residual, w, eps):
    return ops.LigerFusedAddRMSNormFunction.apply(x, residual, w, eps)


def plain_layer_norm(x, w, b, eps):
    return F.layer_norm(x, w.shape, w, b, eps)


@liger(reference=plain_layer_norm, inputs={"x": "n d", "w": "d", "b": "d"}, dims=ROWS, args=EPS)
def liger_layer_norm(x, w, b, eps):
    return ops.LigerLayerNormFunction.apply(x, w, b, eps)


@liger(
    reference=lambda x, w, b, eps: torch.group_norm(x, 2, w, b, eps),
    inputs={"x": "n 2*c d", "w": "2*c", "b": "2*c"},
    dims={"n": range(1, 4), "c": range(1, 5), "d": range(1, 2049)},
    args=EPS,
)
def liger_group_norm(x, w, b, eps):
    return ops.LigerGroupNormFunction.apply(x, w, b, len(w), 2, eps)


@liger(
    reference=lambda gate, up: F.silu(gate) * up,
    inputs={"gate": "n d", "up": "n d"},
    dims=ROWS,
    overwrites=["gate", "up"],
)
def liger_swiglu(gate, up):
    return ops.LigerSiLUMulFunction.apply(gate, up)


@liger(
    reference=lambda gate, up: F.gelu(gate, approximate="tanh") * up,
    inputs={"gate": "n d", "up": "n d"},
    dims=ROWS,
    overwrites=["gate", "up"],
)
def liger_geglu(gate, up):
    return ops.LigerGELUMulFunction.apply(gate, up)


@liger(reference=lambda x: x.relu().square(), inputs={"x": "n d"}, dims=ROWS)
def liger_relu_squared(x):
    return ops.LigerReLUSquaredFunction.apply(x)


@liger(reference=lambda x: x.softmax(-1), inputs={"x": "n d"}, dims=ROWS)
def liger_softmax(x):
    return ops.LigerSoftmaxFunction.apply(x)


def rotate(x, cos, sin):
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


angles = Input("s e", low=-1, high=1)


@liger(
    reference=lambda q, k, cos, sin: (rotate(q, cos, sin), rotate(k, cos, sin)),
    inputs={"q": "b g*h s 2*e", "k": "b h s 2*e", "cos": angles, "sin": angles},
    dims={"b": [1, 2], "s": range(1, 5), "g": range(1, 5), "h": range(1, 5), "e": range(1, 65)},
    grad=["q", "k"],
    overwrites=["q", "k", "grad"],
)
def liger_rope(q, k, cos, sin):
    return ops.LigerRopeFunction.apply(q, k, cos.repeat(1, 1, 2), sin.repeat(1, 1, 2))


@liger(
    reference=lambda x, labels, **args: F.cross_entropy(x.float(), labels, **args).to(x.dtype),
    inputs={"x": "n d", "labels": Input("n", indexes="d", ignore=-100)},
    dims={"n": range(1, 9), "d": range(1, 131073)},
    args={"label_smoothing": OneOf(0.0, 0.1), "reduction": OneOf("mean", "sum")},
    overwrites="x",
)
def liger_cross_entropy(x, labels, label_smoothing, reduction):
    options = (None, -100, 0.0, label_smoothing, reduction)
    return ops.LigerCrossEntropyFunction.apply(x, labels, *options)[0]


@liger(
    reference=lambda x, p: (p.float() * (p.float().clamp(min=1e-10).log() - x)).sum() / len(x),
    inputs={"x": Input("n d", low=-30, high=0), "p": Input("n d", low=0, high=1)},
    dims=ROWS,
    grad="x",
)
def liger_kl_div(x, p):
    return ops.LigerKLDivLossFunction.apply(x, p)
