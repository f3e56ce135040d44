"""Programs: on eager PyTorch, on a back end with planted mistakes, and on real compilers."""

import json
import sys
from pathlib import Path

import pytest
import torch
from tool import PACKAGE, REGRESSIONS, TORCH, run, tensor

import opsieve as api

PROGRAMS = ("--only", "programs")


def on(device):
    return "--device", device, "--python", sys.executable


def with_mistakes(names):
    return {"PYTHONPATH": Path(__file__).parent / "wrong_compiler", "MISTAKES": names}


def write_program(path, steps, inputs=None, **keys):
    """Each step is an operator, inputs, and perhaps arguments and a call. It returns the last."""
    steps = [dict(zip(("op", "inputs", "args", "call"), step)) for step in steps]
    inputs = inputs or [tensor("float32", [4, 5], random={"low": -2, "high": 2})]
    case = {"version": 4, "op": "program", "inputs": inputs, "steps": steps}
    path.write_text(json.dumps({**case, "returns": [f"t{len(steps) - 1}"], **keys}))
    return path


def steps_of(done, finding):
    return [step["op"] for step in done.case(finding)["steps"]]


def repro_error(done, finding, env=None):
    return run(sys.executable, done.out / finding["repro"], env=env).stderr


def test_eager_pytorch_has_no_finding_that_one_call_does_not_explain(opsieve):
    done = opsieve("check", *TORCH, *PROGRAMS, "--cases", 2000, "--shrink-time", 0.5)
    n = done.summary["operators"]["program"]
    assert not [x["text"] for x in done.findings if x["op"] == "program"]
    assert n["judged"] - n["vacuous"] > 1900 and n["gradients"] > 150


RIGHT_ON_EAGER = {
    "a count of unbounded values": (
        [("histc", ["a"]), ("histc", ["t0"], {"max": 1.0})],
        [tensor("float32", [1], fill=1)],
    ),
    "a selection that narrows in place": (
        [("clamp", ["a", "b", None], {}, "inplace"), ("to", ["t0"], {"dtype": "float16"})],
        [tensor("bfloat16", [1], fill=-2), tensor("float32", [1], fill=-0.070357636)],
    ),
    "a power of what rounds to 1": (
        [("add", ["a", {"scalar": 1}]), ("pow", ["t0", "b"])],
        [tensor("float32", [1], fill=1e-9), tensor("float32", [1], fill="nan")],
    ),
    "logits that may all overflow, as an integer is promoted": (
        [("mul", ["a", "b"]), ("softmax", ["t0"], {"dim": 0})],
        [tensor("float16", [2], values=[-0.5, -0.6]), tensor("int64", [2], fill=70000)],
    ),
    "logits that all overflow": (
        [("mul", ["a", "a"]), ("neg", ["t0"]), ("softmax", ["t1"], {"dim": 0})],
        [tensor("float16", [2], fill=1000)],
    ),
    "a gradient at a tie that rounding breaks": (
        [
            ("permute", ["a", None], {"dims": [1, 0]}),
            ("softmax", ["t0"], {"dim": -1}),
            ("amin", ["t1"], {"dim": [0]}),
        ],
        [
            tensor(
                "float32",
                [3, 3],
                random={"low": -3, "high": 3, "seed": 280212, "step": 1},
                requires_grad=True,
            )
        ],
    ),
}


@pytest.mark.parametrize("name", RIGHT_ON_EAGER)
def test_what_eager_pytorch_rightly_gives_is_accepted(opsieve, name):
    steps, inputs = RIGHT_ON_EAGER[name]
    backward = {"grad_outputs": [tensor("float32", [3], fill=1)]} if "gradient" in name else {}
    path = write_program(opsieve.folder / "program.json", steps, inputs, **backward)
    done = opsieve("replay", *TORCH, path)
    assert (done.findings, "1 case judged" in done.stdout) == ([], True)


@pytest.mark.parametrize(("factor", "judged"), [("inf", 0), (1e-4, 0), (0, 1), (3, 1)])
def test_the_gradient_of_a_product_is_judged_where_its_two_formulas_agree(opsieve, factor, judged):
    inputs = [tensor("float16", [2], fill=factor, requires_grad=True)]
    backward = {"grad_outputs": [tensor("float16", [], fill=1)]}
    steps = [("neg", ["a"]), ("prod", ["t0"])]
    done = opsieve(
        "replay", *TORCH, write_program(opsieve.folder / "p.json", steps, inputs, **backward)
    )
    assert (done.findings, done.summary["cases"]) == ([], judged)


def test_a_near_miss_is_grouped_with_a_call_that_shows_it_on_other_values(opsieve):
    inputs = [
        tensor("float16", [3], values=[-0.8506, 1.451, -0.1104], requires_grad=True),
        tensor("float16", [64, 3], random={"low": -4, "high": 4}),
    ]
    steps = [("layer_norm", ["b", None, "a"], {"normalized_shape": [3]}), ("neg", ["t0"])]
    backward = {"grad_outputs": [tensor("float16", [64, 3], random={"low": 1, "high": 2})]}
    path = write_program(opsieve.folder / "p.json", steps, inputs, **backward)
    assert [f["op"] for f in opsieve("triage", *TORCH, path).findings] == ["layer_norm"]


def test_a_wrong_rewrite_is_found_shrunk_and_can_be_accepted(opsieve):
    env = with_mistakes("relu")
    search = ("check", *on("compile:wrong"), *PROGRAMS, "--op", "relu", "--cases", 64)
    done = opsieve(*search, "--dtype", "float32", env=env)
    [finding] = done.findings
    assert steps_of(done, finding) == ["neg", "relu"]
    assert finding["trigger"] == "steps: neg, relu(neg)"
    assert "AssertionError: result0" in repro_error(done, finding, env)
    assert not repro_error(done, finding, with_mistakes(""))

    known = ("--known", "known.toml")
    assert (
        opsieve("triage", done.out, *on("compile:wrong"), *known, "--accept", env=env).status == 0
    )
    assert "version = 4" in (opsieve.folder / "known.toml").read_text()
    assert opsieve(*search, "--dtype", "float32", *known, env=env).status == 0


PERMUTE = ("permute", ["t0"], {"dims": [1, 0]})
LARGER = [tensor("float32", shape, random={"low": 1, "high": 2}) for shape in ([4, 5], [6, 7])]
BOTH_RETURNED = {"returns": ["t2", "t0"]}
TWO_CALLS = {"inputs": LARGER, "earlier_calls": 1}


@pytest.mark.parametrize(
    ("mistake", "middle", "keys", "kind", "minimal"),
    [
        ("clone", [PERMUTE, ("clone", ["t1"])], BOTH_RETURNED, "meta", "neg permute clone"),
        ("raises", [("neg", ["t0"]), ("exp", ["t1"])], {}, "compile", "neg exp"),
        ("sizes", [("mul", ["t0", 3]), ("add", ["t1", 2])], TWO_CALLS, "value", "mul add"),
    ],
)  # fmt: skip
def test_each_kind_of_failure_shrinks_and_has_a_repro(
    opsieve, mistake, middle, keys, kind, minimal
):
    steps = [("sin", ["a"]), *middle, ("tanh", ["t2"])]
    path = write_program(opsieve.folder / "program.json", steps, **keys)
    env = with_mistakes(mistake)
    done = opsieve("shrink", path, *on("compile:wrong"), env=env)
    [finding] = done.findings
    assert (finding["kind"], steps_of(done, finding)) == (kind, minimal.split())
    assert ("KeyError" if kind == "compile" else "AssertionError") in repro_error(
        done, finding, env
    )


def test_an_earlier_call_may_write_to_its_own_inputs(opsieve):
    path = write_program(opsieve.folder / "p.json", [("neg_", ["a"]), ("exp", ["a"])], **TWO_CALLS)
    assert opsieve("replay", path, *on("compile:aot_eager")).status == 0


def test_a_failure_that_one_call_explains_is_that_calls(opsieve):
    path = write_program(
        opsieve.folder / "p.json", [("exp", ["a"]), ("sum", ["t0"]), ("neg", ["t1"])]
    )
    done = opsieve(
        "shrink", path, *on("compile:wrong"), "--shrink-time", 1, env=with_mistakes("sum")
    )
    assert [(x["op"], x["kind"]) for x in done.findings] == [("sum", "value")]


@pytest.mark.parametrize(("mistake", "kind"), [("raises", "compile"), ("dies", "crash")])
def test_one_program_does_not_take_those_that_are_compiled_with_it(opsieve, mistake, kind):
    for op in ("abs", "cos", "neg", "sin"):
        write_program(opsieve.folder / f"{op}.json", [(op, ["a"]), ("exp", ["t0"])])
    files = sorted(opsieve.folder.glob("*.json"))
    done = opsieve("replay", *files, *on("compile:wrong"), env=with_mistakes(mistake))
    assert [(Path(x["source"]).stem, x["kind"]) for x in done.findings] == [("neg", kind)]
    assert done.summary["cases"] == 4


def test_two_reports_on_inductor_fail_there_with_the_right_value(opsieve, tmp_path):
    files = [
        REGRESSIONS / "inductor" / f"{x}.json" for x in ("shift-rows", "attention-softmax-dim")
    ]
    assert opsieve("replay", *files, *TORCH).status == 0
    env = {"TORCHINDUCTOR_CACHE_DIR": tmp_path / "users"}
    done = opsieve("replay", *files, *on("inductor:cpu"), env=env)
    found = {Path(x["source"]).stem: (x["got"], x["accepted"]) for x in done.findings}
    assert found["shift-rows"] == ("a[2, 0] = 1.0", "2.0")
    got, accepted = found["attention-softmax-dim"]
    assert got.endswith("= 1.0") and all(abs(float(x) - 1.5) < 1e-3 for x in accepted.split(" to "))
    assert not (tmp_path / "users").exists()


def test_gradients_in_16_bits_may_be_added_in_another_order(opsieve):
    """Compiled, 0.07684 + 0.5815 is rounded to 0.6582 before -0.7534 is added."""
    grads = [tensor("float16", [1, 1], fill=x) for x in (0.07684, 0.5815, -0.7534)]
    inputs = [tensor("float16", [1, 1], fill=1, requires_grad=True)]
    steps = [("permute", ["a", None], {"dims": [1, 0]}), ("neg", ["t0"]), ("neg", ["t1"])]
    keys = {"returns": ["a", "t2", "t0"], "grad_outputs": grads}
    path = write_program(opsieve.folder / "p.json", steps, inputs, **keys)
    done = opsieve("replay", path, *on("compile:aot_eager"))
    assert (done.status, done.summary["vacuous"]) == (0, 0)


def test_the_compilers_cache_is_gone_after_the_run(opsieve, tmp_path):
    path = write_program(tmp_path / "p.json", [("neg", ["a"]), ("exp", ["t0"])])
    done = opsieve("replay", path, *on("compile:wrong"), env=with_mistakes("tells"))
    cache = Path(done.stderr.split("cache: ")[-1].splitlines()[0])
    assert cache.name.startswith("opsieve-") and not cache.exists()


def test_fuzz_keeps_the_programs_with_which_inductor_did_something_new(opsieve):
    fuzz = ("fuzz", *on("inductor:cpu"), *PROGRAMS, "--cases", 24, "--dtype", "float32")
    done = opsieve(*fuzz, "--shrink-time", 1e-9, "--device-option", "freezing=true")
    kept = [json.loads(x.read_text()) for x in (opsieve.folder / "opsieve-corpus").glob("*.json")]
    assert 10 < len(kept) <= done.summary["cases"]
    assert all(x["options"] == {"freezing": True} for x in kept)


@pytest.mark.parametrize("framework", ["jax", "ort", "mlx"])
def test_other_frameworks_compile_programs(opsieve, framework):
    limits = (
        "--cases",
        8 if framework == "mlx" else 32,
        "--dtype",
        "float32",
        "--shrink-time",
        0.2,
    )
    done = opsieve("check", *on(f"{framework}:cpu"), *PROGRAMS, *limits)
    n = done.summary["operators"]["program"]
    assert n["judged"] > 4 * n["unsupported"] and "program" not in [x["op"] for x in done.findings]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (PROGRAMS, "--only programs: it needs a framework's device"),
        (("--op", "program"), "give --only programs"),
        (on("compile:nonesuch"), "no back end 'nonesuch'"),
    ],
)
def test_wrong_usage_is_refused(opsieve, words, cause):
    done = opsieve("check", *words)
    assert (done.status, cause in done.stderr) == (2, True), done.stderr


@pytest.mark.usefixtures("in_a_folder_with_the_program")
def test_a_users_function_is_compiled_and_its_reference_is_not(monkeypatch):
    def function(x):
        return torch.relu(torch.neg(x)) * 2

    declared = {"reference": function, "inputs": ["n"], "dtypes": "float32", "cases": 24}
    assert api.check(function, device="inductor:cpu", max_elements=9, **declared)["cases"] == 24
    for name, value in with_mistakes("relu").items():
        monkeypatch.setenv(name, str(value))
    with pytest.raises(api.Failed) as failed:
        api.check(function, device="compile:wrong", time=10, **declared)
    repro = str(failed.value).split("  repro     ")[1].splitlines()[0]
    path = f"{PACKAGE['PYTHONPATH']}:{with_mistakes('')['PYTHONPATH']}"
    assert "right is" in run(sys.executable, repro, env={"PYTHONPATH": path}).stderr


def test_audit_judges_a_compiled_region_and_shrinks_its_graph(scripts):
    scripts.env = with_mistakes("relu")
    scripts.write(
        """
        model = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.LayerNorm(16))
        right = torch.compile(model, backend="wrong")
        wrong = torch.compile(lambda x: torch.relu(torch.neg(model(x).t()))[1:], backend="wrong")
        right(torch.randn(3, 8)).sum().backward()
        wrong(torch.randn(3, 8))
        """
    )
    done = scripts.audit()
    [finding] = done.findings
    assert done.summary["aten"]["torch.compile"]["judged"] == 2
    assert steps_of(done, finding) == ["neg", "relu"]
    assert finding["line"] == scripts.line_of("wrong = torch")
    assert scripts.repro_fails(done, finding)
