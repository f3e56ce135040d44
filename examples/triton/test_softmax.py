"""The same kernel in pytest, and again with a typical mistake."""

import pytest
import torch
from kernels import launch, softmax, takes

import opsieve

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def test_softmax():
    opsieve.check(softmax, device=DEVICE, cases=300)


@takes
def padded_with_zeros(x):
    """Right for the lengths that people test, which are powers of two."""
    return launch(x, padding=0.0)


def test_the_mistake_is_found():
    with pytest.raises(AssertionError, match=r"float32\[1, 3\]"):
        opsieve.check(padded_with_zeros, device=DEVICE)
