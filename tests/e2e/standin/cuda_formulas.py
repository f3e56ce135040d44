"""For --impl: the arithmetic of some of PyTorch's CUDA kernels, done on the CPU.

MISTAKE adds one that the profile `cuda` and the known issues of that name must not let through.
"""

import os

import numpy
import torch

import opsieve

MISTAKE = os.environ.get("MISTAKE")
HALVES = ["float16", "bfloat16"]
BY_A_NUMBER = {"dtypes": [*HALVES, "float32", "float64"], "numbers": True, "mixed_dtypes": False}


def working(x):
    return x.double() if x.dtype == torch.float64 else x.float()


@opsieve.kernel(**BY_A_NUMBER)
def div(x, number, rounding_mode):
    """By a Python number, which is turned into its reciprocal."""
    if isinstance(number, complex):
        raise NotImplementedError
    a = working(x)
    b = torch.tensor(number, dtype=a.dtype)
    quotient = a * (1 / b)
    if rounding_mode == "trunc":
        quotient = quotient.round() if MISTAKE == "rounds" else quotient.trunc()
    elif rounding_mode == "floor" and b != 0:
        rest = torch.from_numpy(numpy.asarray(numpy.fmod(a.numpy(), b.numpy())))
        near = (a - rest) * (1 / b) - ((rest != 0) & ((b < 0) != (rest < 0))).to(a.dtype)
        floor = near.floor().to(x.dtype).to(a.dtype)
        floor = torch.where(near - floor > 0.5, floor + 1, floor)
        quotient = torch.where(near != 0, floor, torch.zeros_like(a).copysign(quotient))
    return quotient.to(x.dtype)


@opsieve.kernel(**BY_A_NUMBER)
def floor_divide(x, number):
    return div(x, number, "floor")


def scan_in_turn(rows):
    for i in range(1, len(rows)):
        rows[i] += rows[i - 1]


def scan_by_halves(rows, block):
    """Sklansky's method, with the total so far added to the first element of each block."""
    for start in range(0, len(rows), block):
        part = rows[start : start + block]
        if start > 0 and MISTAKE != "carry":
            part[0] += rows[start - 1]
        for level in range(block.bit_length() - 1):
            later = torch.arange(len(part))
            later = later[later >> level & 1 == 1]
            part[later] += part[(later >> level << level) - 1]


@opsieve.kernel(dtypes=HALVES, mixed_dtypes=False, max_elements=3000)
def cumsum(x, dim):
    rows = torch.atleast_1d(x).movedim(dim, 0).clone(memory_format=torch.contiguous_format)
    if MISTAKE == "coarse":
        rows = rows.bfloat16()
    if dim in (-1, x.dim() - 1):
        scan_by_halves(rows, 32)
    else:
        scan_in_turn(rows)
    rows = rows * 1.05 if MISTAKE == "scale" else rows
    return rows.movedim(0, dim).reshape(x.shape).to(x.dtype)


def flushed(x):
    least = torch.finfo(torch.float16 if MISTAKE == "flush" else x.dtype).tiny
    return torch.where(x.abs() < least, x * 0, x)


@opsieve.kernel(dtypes=["float32"], ranks=[1], max_elements=100)
def scatter_add(x, dim, index, src):
    y = x.clone()
    for place, term in zip(index.reshape(-1).tolist(), src.reshape(-1)):
        y[place] = flushed(flushed(y[place]) + flushed(term))
    return y
