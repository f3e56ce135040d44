"""The ATen overloads that have an oracle."""

import json
import re
import sys
from collections import Counter

import torch
from tool import ROOT

# Of Core ATen: FFTs and random numbers; allocations; views that change only the rank; questions.
WITHOUT_ORACLE = re.compile(
    r"aten::(_fft_.*|rand.*|empty.*|sym_.*|(resize_|alias|(un)?squeeze|_local_scalar_dense)\b.*)"
)


def listed(opsieve, *words):
    overloads = json.loads(opsieve("ops", "--aten", "--json", *words).stdout)["overloads"]
    return {overload["name"]: overload["operators"] for overload in overloads}


def test_each_overload_is_listed_with_its_operator(opsieve):
    lines = opsieve("ops", "--aten", "--op", "amax,conv3d").stdout.splitlines()
    assert {"aten::max", "aten::amax.out"} < set(lines)
    assert lines == list(listed(opsieve, "--op", "amax,conv3d"))
    overloads = listed(opsieve)
    assert overloads["aten::max.dim"] == ["max"]
    assert overloads["aten::_foreach_add_.List"] == ["_foreach_add"]
    assert len(overloads["aten::convolution_backward"]) == 6
    assert "aten::round.decimals" not in overloads


def test_the_list_is_of_pytorchs_overloads_and_has_core_aten(opsieve):
    tags = {}
    for name in torch._C._dispatch_get_all_op_names():
        if name.startswith("aten::"):
            packet, _, overload = name.removeprefix("aten::").partition(".")
            func = getattr(getattr(torch.ops.aten, packet), overload or "default")
            tags[name] = func.tags
    overloads = listed(opsieve).keys()
    assert overloads - tags.keys() == set()
    core = {name for name in tags if torch.Tag.core in tags[name]}
    assert len(core) > 150
    assert [name for name in core - overloads if not WITHOUT_ORACLE.fullmatch(name)] == []


def test_record_keeps_a_call_of_each(opsieve):
    overloads = {k: v for k, v in listed(opsieve).items() if not re.search("zeros|ones", k)}
    script = ROOT / "tests" / "e2e" / "overloads.py"
    done = opsieve("record", "--json", "--", sys.executable, script, *overloads)
    recorded = json.loads(done.stdout)
    assert (done.status, recorded["no_oracle"], recorded["covered"]) == (0, {}, len(overloads))
    certain = Counter(ops[0] for ops in overloads.values() if len(ops) == 1)
    kept = Counter({op: counts["calls"] for op, counts in recorded["operators"].items()})
    assert certain - kept == Counter()
