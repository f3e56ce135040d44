"""Starting from a model's own calls."""

import json
import sys

import pytest
from tool import ROOT, TORCH, succeed

MODELS = ROOT / "tests" / "e2e" / "models.py"
TRAINING = ROOT / "tests" / "e2e" / "training.py"


def record(opsieve, *words):
    done = opsieve("record", "--json", "--corpus", "calls", "--", sys.executable, *words)
    return done, json.loads(done.stdout)


@pytest.mark.parametrize(
    ("model", "has"),
    [
        (["transformer"], {"bmm", "_safe_softmax", "layer_norm", "gelu", "embedding"}),
        (["transformer", "inference"], {"scaled_dot_product_attention", "addmm"}),
        (["convnet", "inference"], {"conv2d", "batch_norm", "max_pool2d", "pad", "addmm"}),
    ],
)
def test_oracles_cover_a_forward_pass(opsieve, tmp_path, model, has):
    done, recorded = record(opsieve, MODELS, *model)
    assert done.status == 0
    assert recorded["covered"] >= 0.95 * recorded["calls"]
    assert has <= set(recorded["operators"])
    alone = succeed(sys.executable, MODELS, *model).stdout
    assert (alone != "", alone in done.stderr) == (True, True)

    replayed = opsieve("replay", *TORCH, "calls")
    assert (replayed.status, replayed.summary["unsupported"]) == (0, 0)
    assert replayed.summary["cases"] == len(list((tmp_path / "calls").iterdir()))


@pytest.mark.usefixtures("same_kernels_everywhere")
def test_oracles_cover_a_training_step(opsieve, tmp_path):
    done, recorded = record(opsieve, TRAINING)
    assert (done.status, recorded["no_oracle"]) == (0, {})
    backward = "scaled_dot_product_attention conv2d batch_norm group_norm layer_norm max_pool2d"
    has = {f"{op}_backward" for op in backward.split()}
    has |= {"_foreach_addcdiv", "_foreach_norm", "_fused_adamw_", "_fused_sgd_", "slice", "arange"}
    has |= {"index", "index_put", "embedding_bag", "embedding_bag_backward"}
    assert has <= set(recorded["operators"])
    rows = recorded["operators"]["select"]
    assert rows["calls"] > 50 > 5 * rows["cases"]

    cases = len(list((tmp_path / "calls").iterdir()))
    known = ("--known", "torch-2.14.1")
    checked = opsieve("check", *TORCH, "--corpus", "calls", "--cases", cases, *known)
    assert (checked.status, checked.summary["unsupported"]) == (0, 0), checked.stdout
    assert set(checked.summary["operators"]) == set(recorded["operators"])


SCRIPT = """
import os, torch
x = torch.tensor([[2.0, 9, 4], [3, 3, float("-inf")]]).t()
for rate in (0.1, 0.2, 0.3):
    torch.digamma(x * rate)
"""


def test_it_keeps_each_distinct_call_once_and_names_the_rest(opsieve, tmp_path):
    done = opsieve("record", "--", sys.executable, "-c", SCRIPT)
    assert "no oracle yet  calls  why\ndigamma            3  no such operator" in done.stdout
    assert "Oracles cover 3 of 6 calls (50.0%)" in done.stdout
    [file] = (tmp_path / "opsieve-corpus").iterdir()
    first, second = json.loads(file.read_text())["inputs"]
    assert (first["shape"], first["strides"], second) == ([3, 2], [1, 3], {"scalar": 0.1})
    assert (first["random"]["low"], first["random"]["high"], first["set"]) == (2, 9, [[0, "-inf"]])

    around = ("check", "--corpus", "opsieve-corpus", "--cases", 1500)
    assert list(opsieve(*around).summary["operators"]) == ["mul"]
    assert opsieve(*around, "--device", "sim:mul-offset").status == 1


# A call, and the operator and arguments that ATen's call for it is translated to.
TRANSLATED = [
    ("torch.rsub(x, 2, alpha=3)", "sub", {"alpha": 3}),
    ("x**2", "pow", {}),
    ("F.hardtanh(x)", "clamp", {}),
    ("x.to(torch.half)", "to", {"dtype": "float16"}),
    ("F.pad(x, [1, 0, 0, 1], 'reflect')", "pad", {"pad": [1, 0, 0, 1], "mode": "reflect"}),
    ("x.log_softmax(1)", "log_softmax", {"dim": 1}),
    ("F.embedding(index, x[0, 0], padding_idx=1)", "embedding", {}),
    ("F.nll_loss(x[0, 0], index, reduction='sum')", "nll_loss", {"reduction": "sum"}),
    ("F.batch_norm(x, None, None, training=True)", "batch_norm", {"training": True}),
    (
        "F.scaled_dot_product_attention(x, x[:, :1], x[:, :1], enable_gqa=True)",
        "scaled_dot_product_attention",
        {"enable_gqa": True},
    ),
    ("F.conv2d(x, x, stride=2)", "conv2d", {"stride": [2, 2]}),
    ("F.conv1d(x[0], x[0], padding=1)", "conv1d", {"padding": [1]}),
    ("F.conv3d(x[None], x[None])", "conv3d", {}),
    ("F.conv_transpose2d(x, x, None, 2, 0, 1)", "conv_transpose2d", {"output_padding": [1, 1]}),
]


def test_atens_arguments_become_the_operators(opsieve, tmp_path):
    start = "import torch, torch.nn.functional as F\n"
    start += "x, index = torch.ones(2, 2, 3, 3), torch.zeros(3, dtype=torch.long)\n"
    _, recorded = record(opsieve, "-c", start + "\n".join(call for call, *_ in TRANSLATED))
    assert recorded["no_oracle"] == {}
    cases = [json.loads(file.read_text()) for file in (tmp_path / "calls").iterdir()]
    cases = {case["op"]: case for case in cases}
    for call, op, args in TRANSLATED:
        assert args.items() <= cases[op].get("args", {}).items(), call
    assert cases["sub"]["inputs"][0] == {"scalar": 2}
    assert cases["clamp"]["inputs"][1:] == [{"scalar": -1}, {"scalar": 1}]


def test_the_calls_of_a_script_that_dies_are_kept(opsieve):
    done, recorded = record(opsieve, "-c", SCRIPT + "os.kill(os.getpid(), 9)")
    assert (done.status, list(recorded["operators"])) == (3, ["mul"])
    assert "ended with status 137" in done.stderr


def test_a_command_that_records_nothing_says_why(opsieve):
    missing = opsieve("record", "--", "no-such-python", "train.py")
    assert (missing.status, "cannot run no-such-python" in missing.stderr) == (2, True)
    silent = opsieve("record", "--", sys.executable, "-c", "pass")
    assert (silent.status, "no PyTorch call was seen" in silent.stderr) == (3, True)
