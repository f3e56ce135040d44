"""An --impl file, and the functions that script.py checks."""

import torch

import opsieve


def neg(x):
    return -x


def mul_(x, other):
    return x.mul_(other)


def rare(x):
    """Wrong for one value, which only the stored failure has."""
    return torch.where(x == 1234.5, 0, x.relu())


@opsieve.kernel(
    op="softmax", dtypes=["float32"], ranks=[2], contiguous=True, args={"dim": -1}, max_elements=64,
    broadcast=False, numbers=False, mixed_dtypes=False, empty=False, finite=True, subnormals=False,
    invalid=False, formats=[3],
)
def rows(x):
    assert x.dim() == 2 and 0 < x.numel() <= 64 and x.is_contiguous() and x.isfinite().all()
    return x.double().softmax(-1).float()


def look_up(table, places, scale, *, shift):
    return table[places] * scale.to(table.dtype) + shift


own = opsieve.Kernel(
    look_up, reference=look_up, slack=8, args={"shift": 1},
    inputs={
        "table": "rows 2*d",
        "places": opsieve.Input(("...", 2), indexes="rows"),
        "scale": opsieve.Input("2*d", dtype="float32", low=0.5, high=2),
    },
)
