"""Three kernels of an inference server, each right and with a typical mistake.

Without a GPU, set TRITON_INTERPRET=1.
"""

import fp8_matmul
import paged_attention
import pytest
import torch
import varlen_attention

import opsieve

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
MODULES = {"paged": paged_attention, "varlen": varlen_attention, "fp8": fp8_matmul}


@pytest.mark.parametrize("name", MODULES)
def test_the_kernel_passes(name):
    summary = opsieve.check(MODULES[name].takes(MODULES[name].launch), device=DEVICE, cases=100)
    assert not summary["operators"]["launch"]["empirical"]


@pytest.mark.parametrize(
    ("name", "minimal"),
    [("paged", r"q: float32\[1, 4, 16\]"), ("varlen", r"q: float32\[33, 16\]"), ("fp8", "N=256")],
)
def test_the_mistake_is_found(name, minimal):
    with pytest.raises(AssertionError, match=minimal):
        opsieve.check(MODULES[name].takes(MODULES[name].with_a_mistake), device=DEVICE)
