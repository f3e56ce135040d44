"""Starting from a model's own calls."""

import json
import sys

import pytest
from tool import ROOT, TORCH, run

MODELS = ROOT / "tests" / "e2e" / "models.py"


def record(opsieve, *words):
    done = opsieve("record", "--json", "--corpus", "calls", "--", sys.executable, *words)
    return done, json.loads(done.stdout)


@pytest.mark.parametrize(
    ("model", "has"),
    [
        (["transformer"], {"bmm", "softmax", "layer_norm", "gelu", "embedding"}),
        (["transformer", "inference"], {"scaled_dot_product_attention", "addmm"}),
        (["convnet", "inference"], {"conv2d", "batch_norm", "max_pool2d", "pad", "addmm"}),
    ],
)
def test_oracles_cover_a_forward_pass(opsieve, tmp_path, model, has):
    done, recorded = record(opsieve, MODELS, *model)
    assert done.status == 0
    assert recorded["covered"] >= 0.95 * recorded["calls"]
    assert has <= set(recorded["operators"])
    assert run(sys.executable, MODELS, *model).stdout in done.stderr

    replayed = opsieve("replay", *TORCH, "calls")
    assert (replayed.status, replayed.summary["unsupported"]) == (0, 0)
    assert replayed.summary["cases"] == len(list((tmp_path / "calls").iterdir()))


SCRIPT = """
import os, torch
x = torch.tensor([[2.0, 9, 4], [3, 3, float("-inf")]]).t()
for rate in (0.1, 0.2, 0.3):
    torch.cumprod(x * rate, 0)
"""


def test_it_keeps_each_distinct_call_once_and_names_the_rest(opsieve, tmp_path):
    done = opsieve("record", "--", sys.executable, "-c", SCRIPT)
    assert "no oracle yet  calls  why\ncumprod            3  no such operator" in done.stdout
    assert "Oracles cover 3 of 6 calls (50.0%)" in done.stdout
    [file] = (tmp_path / "opsieve-corpus").iterdir()
    first, second = json.loads(file.read_text())["inputs"]
    assert (first["shape"], first["strides"], second) == ([3, 2], [1, 3], {"scalar": 0.1})
    assert (first["random"]["low"], first["random"]["high"], first["set"]) == (2, 9, [[0, "-inf"]])

    around = ("check", "--corpus", "opsieve-corpus", "--cases", 1500)
    assert list(opsieve(*around).summary["operators"]) == ["mul"]
    assert opsieve(*around, "--device", "sim:mul-offset").status == 1


def test_the_calls_of_a_script_that_dies_are_kept(opsieve):
    done, recorded = record(opsieve, "-c", SCRIPT + "os.kill(os.getpid(), 9)")
    assert (done.status, list(recorded["operators"])) == (3, ["mul"])
    assert "ended with status 137" in done.stderr


def test_a_command_that_records_nothing_says_why(opsieve):
    missing = opsieve("record", "--", "no-such-python", "train.py")
    assert (missing.status, "cannot run no-such-python" in missing.stderr) == (2, True)
    silent = opsieve("record", "--", sys.executable, "-c", "pass")
    assert (silent.status, "no PyTorch call was seen" in silent.stderr) == (3, True)
