"""Gradients through the backward graph that torch.compile builds."""

import sys

import pytest
from confirm import confirm_all
from tool import REGRESSIONS, TORCH

pytestmark = pytest.mark.full

INDUCTOR = ("--device", "inductor:cpu", "--python", sys.executable)
# The sum of avg_pool2d(x, (1, 3), (1, 3), ceil_mode=True) for 5 elements: pytorch#198119.
SHORT_LAST_WINDOW = REGRESSIONS / "inductor" / "avg-pool-gradient.json"


def test_inductor_divides_the_gradient_of_a_short_last_window_by_the_full_size(opsieve):
    done = opsieve("replay", *INDUCTOR, "--shrink-time", 1e-9, SHORT_LAST_WINDOW)
    [finding] = done.findings
    assert (finding["op"], finding["kind"]) == ("avg_pool2d", "value")
    assert finding["got"] == "a_grad[0, 0, 0, 3] = 0.33333334"
    confirm_all(done, sys.executable)


def test_eager_pytorch_divides_it_by_its_own_size(opsieve):
    done = opsieve("replay", *TORCH, SHORT_LAST_WINDOW)
    assert (done.status, done.summary["operators"]["avg_pool2d"]["gradients"]) == (0, 1)
