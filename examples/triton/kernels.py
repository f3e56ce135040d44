"""A softmax in Triton: opsieve check --impl kernels.py --device torch:cuda

Without a GPU, set TRITON_INTERPRET=1 and use torch:cpu.
"""

import torch
import triton
import triton.language as tl

import opsieve


@triton.jit
def softmax_rows(source, target, length, BLOCK: tl.constexpr, PADDING: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    places = tl.program_id(0) * length + columns
    row = tl.load(source + places, mask=columns < length, other=PADDING).to(tl.float32)
    weights = tl.exp(row - tl.max(row, axis=0))
    tl.store(target + places, weights / tl.sum(weights, axis=0), mask=columns < length)


def launch(x, padding):
    y = torch.empty_like(x)
    rows, length = x.shape
    softmax_rows[(rows,)](x, y, length, triton.next_power_of_2(length), padding)
    return y


takes = opsieve.kernel(
    op="softmax",
    dtypes=["float16", "float32"],
    ranks=[2],
    args={"dim": -1},
    contiguous=True,
    empty=False,
    max_elements=2000,
)


@takes
def softmax(x):
    return launch(x, padding=-float("inf"))
