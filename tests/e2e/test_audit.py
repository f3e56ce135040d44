"""What `opsieve audit` finds in a script, and what it says of it."""

import json
import os
import re
import sys

import pytest
from confirm import unconfirmed
from tool import PACKAGE, ROOT, input_elements, run

TRAINING = ROOT / "tests" / "e2e" / "training.py"
PLANTED_AT_SIZE = TRAINING.with_name("planted_at_size.py")
OPERATOR = "log_softmax|(layer|batch)_norm|[^_]+"  # at the start of a fault's name
MLP = """
model = nn.Sequential(nn.Linear(8, 15), nn.Sequential(nn.SiLU(), nn.Linear(15, 3)))
optimizer = torch.optim.SGD(model.parameters(), 0.1)
for step in range(4):
    rows = 16 if step < 2 else 17
    loss = model(torch.randn(rows, 8)).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
"""


def audit_training(opsieve, *command):
    options = ("--json", "--every-call", "--shrink-time", 2, "--out", "out")
    done = opsieve("audit", *options, "--", sys.executable, *command)
    done.out = opsieve.folder / "out"
    summary = json.loads(done.stdout)
    assert summary["script_status"] == 0, done.stderr
    counts = summary["aten"].values()
    assert sum(n["calls"] for n in counts) == summary["calls"]
    assert sum(n["judged"] - n["vacuous"] for n in counts) >= 0.99 * summary["calls"]
    left, printed = unconfirmed(done, sys.executable)
    assert not left, printed
    return done


@pytest.mark.usefixtures("same_kernels_everywhere")
@pytest.mark.parametrize("steps", [2, pytest.param(20, marks=pytest.mark.full)])
def test_four_models_are_judged_whole_and_not_changed(opsieve, monkeypatch, steps):
    # Without these, two plain runs differ too.
    monkeypatch.setenv("MKL_CBWR", "COMPATIBLE")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    done = audit_training(opsieve, TRAINING, steps)
    digests = run(sys.executable, TRAINING, steps).stdout.splitlines()
    assert (len(digests), [x for x in digests if x.split()[1] not in done.stderr]) == (8, [])
    aten = done.summary["aten"]
    assert aten["aten::gelu_backward"]["judged"] == 2 * steps
    assert not {"aten::view", "aten::t", "aten::empty.memory_format", "aten::randn"} & set(aten)


@pytest.mark.full
def test_a_pretrained_model_is_judged_whole(opsieve):
    done = audit_training(opsieve, ROOT / "tests" / "e2e" / "pretrained.py")
    assert done.summary["calls"] > 20_000


def test_a_wrong_number_that_shrinks_to_a_near_miss_still_fails_on_value(scripts):
    scripts.plant(("cos", "drifts_with_size"))
    scripts.write("torch.rand(60_000).cos()\n")
    assert [f["kind"] for f in scripts.audit().findings] == ["precision"]
    assert scripts.audit("--fail-on", "value").status == 1


def test_a_wrong_backward_call_has_the_line_and_module_of_its_forward_call(scripts):
    scripts.plant(("silu_backward", "wrong_tail"), ("cos", "doubles_its_input"))
    scripts.write(MLP + "torch.rand(3).cos()\n")
    done = scripts.audit()
    first, second = done.findings
    assert (done.status, first["aten"], first["repeats"]) == (1, "aten::silu_backward", True)
    where = [first[key] for key in ("line", "module", "module_type", "phase", "step", "cases")]
    assert where == [scripts.line_of("loss = "), "1.0", "SiLU", "backward", 2, 2]
    assert input_elements(done.case(first)) == 2
    assert scripts.repro_fails(done, first)
    assert not scripts.repro_fails(done, first, on_the_device=False)
    assert f"train.py:{first['line']}: loss = model(" in done.stdout
    assert "aten::silu_backward (step 2, backward)" in done.stderr
    # It would come first if the worst did.
    assert (second["kind"], second["manner"]) == ("memory", "changed an input")


# The CPU has no kernel for rms_norm to replace.
OF_A_MODELS_SIZE = re.findall(r'^    "(\w+)": lambda', PLANTED_AT_SIZE.read_text(), re.MULTILINE)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(x, marks=[] if x == "mm_last_group" else pytest.mark.full)
        for x in OF_A_MODELS_SIZE
    ],
)
def test_a_planted_kernel_of_a_models_size_is_named_first(scripts, name):
    scripts.env["PYTHONPATH"] += f"{os.pathsep}{ROOT / 'bench'}"
    scripts.env["PLANTED"] = name
    scripts.plant(source="import planted_at_size")
    scripts.write(f"import runpy\nrunpy.run_path({str(PLANTED_AT_SIZE)!r}, run_name='__main__')")
    done = scripts.audit("--shrink-time", 10)
    assert done.summary["script_status"] == 0, done.stderr
    first = done.findings[0]
    print(name, first["op"], input_elements(done.case(first)), first.get("unshrunk", ""))
    assert first["op"].removeprefix("scaled_dot_product_") == re.match(OPERATOR, name)[0]
    assert scripts.repro_fails(done, first)


def test_a_long_attentions_gradients_are_sampled(scripts):
    scripts.write(
        """
        import planted
        def step():
            q, k, v = (torch.randn(1, n, 800, 16, requires_grad=True) for n in (4, 2, 2))
            y = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
            y.backward(torch.randn_like(y))
        step()
        def off(right, *args, **kwargs):
            dq, dk, dv = right(*args, **kwargs)
            return dq, dk * 1.01, dv
        planted.plant("_scaled_dot_product_flash_attention_for_cpu_backward", off)
        step()
        """
    )
    done = scripts.audit()
    counts = done.summary["aten"]["aten::_scaled_dot_product_flash_attention_for_cpu_backward"]
    assert [counts[key] for key in ("judged", "sampled", "failed", "vacuous")] == [2, 2, 1, 0]
    assert done.findings[0]["got"].startswith("grad_key")


def test_what_a_norm_saves_for_its_backward_pass_is_judged(scripts):
    scripts.plant(("native_layer_norm", "rstd_without_eps"))
    scripts.write("nn.LayerNorm(8)(torch.randn(4, 8) / 100).sum().backward()")
    done = scripts.audit()
    [finding] = done.findings
    assert (finding["aten"], finding["op"]) == ("aten::native_layer_norm", "layer_norm_statistics")
    assert finding["got"].startswith("rstd[0]")
    assert scripts.repro_fails(done, finding)


def test_a_failure_that_does_not_repeat_is_reported_without_the_data(scripts):
    scripts.write(
        """
        import planted
        planted.plant("tanh", planted.wrong_tail)
        x = torch.linspace(0.123, 0.789, 100_001)
        x.tanh()
        """
    )
    done = scripts.audit()
    [finding] = done.findings
    assert (done.status, finding["repeats"]) == (1, False)
    assert "it does not repeat" in done.stdout
    assert finding["got"].startswith("result[100000]")
    [x] = done.case(finding)["inputs"]
    assert (x["shape"], x["fill"], x["set"]) == ([100_001], 1, [[100_000, 0.789]])
    assert "0.123" not in "".join(x.read_text() for x in done.out.rglob("*") if x.is_file())

    kept = scripts.audit("--keep-calls")
    whole = json.loads((kept.out / kept.findings[0]["whole_call"]).read_text())
    assert whole["inputs"][0]["values"][0] == 0.123


def test_nan_and_infinity_are_traced_to_their_call_though_it_was_not_due(scripts):
    scripts.plant(("sqrt", "nan_past_100"))
    scripts.write(
        """
        x = torch.ones(50)
        for step in range(1400):
            x.exp(), x.sqrt(), x.clone().log_()
        x.masked_fill(x > 0, float("-inf")).softmax(0)
        (x * 89).exp().sum()
        (x * 101).sqrt().sum()
        torch.digamma(x * 0)
        x.neg().log_()
        """
    )
    done = scripts.audit()
    named = [(x["aten"], x["cause"], x["line"]) for x in done.summary["nonfinite"]]
    assert named == [
        ("aten::_softmax", "undefined", scripts.line_of("masked_fill")),
        ("aten::exp", "overflow", scripts.line_of("x * 89")),
        ("aten::sqrt", "device", scripts.line_of("x * 101")),
        ("aten::digamma", "unknown", scripts.line_of("digamma")),
        ("aten::log_", "unknown", scripts.line_of("neg()")),
    ]
    assert "run it again with --every-call --steps 0" in done.stdout
    assert "The true answer overflows" in done.stdout
    assert [x["aten"] for x in done.findings] == ["aten::sqrt"]
    assert done.summary["aten"]["aten::sqrt"]["skipped"] > 50


def test_it_judges_by_the_scripts_precision_switches(scripts):
    scripts.plant(("mm", "in_tf32"))
    scripts.write(
        """
        x = torch.randn(20, 20)
        torch.set_float32_matmul_precision("high")
        x @ x
        assert torch.get_float32_matmul_precision() == "high"
        torch.set_float32_matmul_precision("highest")
        x @ x.t()
        torch.set_flush_denormal(True)
        assert torch.full([9], 1e-30).mul(1e-10).sum() == 0
        """
    )
    done = scripts.audit()
    assert done.summary["script_status"] == 0
    assert [(x["line"], x["cases"]) for x in done.findings] == [(scripts.line_of("x.t()"), 1)]


def test_a_known_issue_does_not_fail_the_run(scripts):
    scripts.plant(("silu_backward", "wrong_tail"))
    scripts.write(MLP)
    found = scripts.audit()
    device = ("--device", "torch:cpu", "--python", sys.executable)
    scripts.opsieve("triage", found.out, *device, "--known", "k.toml", "--accept", env=scripts.env)
    again = scripts.audit("--known", "k.toml")
    assert (again.status, [x["known"] for x in again.findings]) == (0, [True])


BLOCK = """
import opsieve, planted, pytest, torch

def test_right():
    x = torch.ones(20)
    with opsieve.audit() as audited:
        x.sigmoid().sum()
    x.cos()
    assert audited.summary["aten"].keys() == {"aten::sigmoid", "aten::sum"}

def test_nothing_judged():
    x = torch.ones(2)
    with pytest.raises(opsieve.NotChecked, match="no oracle"), opsieve.audit():
        x.digamma()

def test_an_error_passes_through():
    with pytest.raises(RuntimeError, match="size"), opsieve.audit():
        torch.ones(2) + torch.ones(3)
    with pytest.raises(ValueError, match="did you mean 'tanh'"), opsieve.audit(ops="tanhh"):
        pass

def test_wrong():
    with opsieve.audit():
        torch.ones(20).tanh()
"""


def test_a_block_is_audited_under_pytest(scripts):
    scripts.plant(("tanh", "wrong_tail"))
    (scripts.folder / "test_block.py").write_text(BLOCK)
    paths = f"{PACKAGE['PYTHONPATH']}{os.pathsep}{scripts.env['PYTHONPATH']}"
    env = {**PACKAGE, "PYTHONPATH": paths}
    ran = run(sys.executable, "-m", "pytest", "test_block.py", cwd=scripts.folder, env=env)
    assert "1 failed, 3 passed" in ran.stdout, ran.stdout
    assert "aten::tanh is wrong" in ran.stdout
    assert "test_block.py:24: torch.ones(20).tanh()" in ran.stdout


@pytest.mark.full
def test_it_finds_a_defect_of_pytorch_1_13_1_in_an_ordinary_script(scripts):
    python = os.environ["TORCH_1_13_1"]
    scripts.write(
        """
        model = nn.Linear(8, 4)
        loss = model(torch.randn(16, 8)).half().abs().sum() / 1000
        scaled = loss * 65536
        scaled.backward()
        """
    )
    done = scripts.audit(launcher=[python])
    first = done.findings[0]
    assert (first["aten"], first["line"]) == ("aten::mul.Tensor", scripts.line_of("65536"))
    named = [(x["phase"], x["cause"], x["line"]) for x in done.summary["nonfinite"][:2]]
    assert named == [("forward", "device", first["line"]), ("backward", "overflow", first["line"])]
    assert not unconfirmed(done, python)[0]
