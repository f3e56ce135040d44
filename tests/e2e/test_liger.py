"""examples/liger, on a GPU or under Triton's interpreter."""

import sys

import pytest
import torch
from tool import PACKAGE, ROOT, succeed

pytestmark = pytest.mark.full
FOLDER = ROOT / "examples" / "liger"
HAS_GPU = torch.cuda.is_available()
ENV = {**PACKAGE, "TRITON_INTERPRET": int(not HAS_GPU)}


def test_all_kernels_but_two_pass_with_derived_bounds(opsieve):
    device = ("--device", "torch:cuda" if HAS_GPU else "torch:cpu", "--python", sys.executable)
    limits = ("--cases", 6000, "--shrink-time", 2)
    done = opsieve("check", *device, "--impl", FOLDER / "kernels.py", *limits, env=ENV)
    counts = done.summary["operators"]
    assert len(counts) == 11 and all(n["gradients"] > 100 for n in counts.values())
    assert not [name for name, n in counts.items() if n["empirical"] or n["unsupported"]]
    assert {x["op"] for x in done.findings} == {"liger_group_norm", "liger_cross_entropy"}


def test_the_defects_show_in_plain_python():
    assert succeed(sys.executable, FOLDER / "defects.py", env=ENV).stdout.splitlines() == [
        "one_pass_variance: Liger nan, float64 1",
        "float16_gradients_through_bfloat16: Liger 0.7969, float64 0.7998",
        "strided_logits: Liger 1, float64 0.5",
        "gradient_stored_before_scaling: Liger 0, float64 1.562e-05",
    ]
