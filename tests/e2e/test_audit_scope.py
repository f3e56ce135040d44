"""Which calls `opsieve audit` judges, and how it counts the rest."""

import os
import sys

import pytest
from tool import run

LAYERS = """
model = nn.Sequential(nn.Linear(8, 8), nn.Sequential(nn.Tanh(), nn.Linear(8, 3)))
optimizer = torch.optim.SGD(model.parameters(), 0.1)
for step in range(5):
    for _ in range(2):
        model(torch.randn(4, 8)).sum().backward()
    optimizer.step()
"""


def judged(done):
    return {name: n["judged"] for name, n in done.summary["aten"].items() if n["judged"]}


def test_steps_and_modules_are_chosen(scripts):
    scripts.write(LAYERS)
    done = scripts.audit("--steps", "1-2", "--module", "1", "--op", "addmm,aten::tanh_backward")
    assert (done.status, judged(done)) == (0, {"aten::addmm": 4, "aten::tanh_backward": 4})
    addmm = done.summary["aten"]["aten::addmm"]
    assert (addmm["calls"], addmm["skipped"]) == (20, 16)
    assert list(done.summary["not_judged"]) == [f"outside --{x}" for x in ("module", "op", "steps")]

    none = scripts.audit("--module", "Conv2d")
    assert (none.status, "no call was checked: outside --module" in none.stderr) == (3, True)


def test_a_signature_that_has_passed_is_judged_less_often(scripts):
    scripts.write(
        """
        x = torch.ones(3)
        for _ in range(6000):
            x.neg()
        x.abs(), torch.ones(1000, 1000).exp()
        """
    )
    usual = scripts.audit()
    assert 4000 <= judged(usual)["aten::neg"] < 4030
    assert (usual.summary["aten"]["aten::neg"]["calls"], judged(usual)["aten::abs"]) == (6000, 1)
    assert usual.summary["aten"]["aten::exp"]["sampled"] == 1

    every = scripts.audit("--every-call", "--sample", "1e6")
    assert (judged(every)["aten::neg"], every.summary["aten"]["aten::exp"]["sampled"]) == (6000, 0)


def test_a_budget_and_a_memory_limit_are_kept(scripts):
    scripts.write("x = torch.ones(3)\nx.neg(), x.abs()")
    spent = scripts.audit("--budget", "1e-9")
    assert (judged(spent), spent.summary["not_judged"]) == (
        {"aten::ones": 1},
        {"over the budget": 2},
    )
    scripts.write("torch.ones(3).neg(), torch.ones(300).abs()")
    assert scripts.audit("--memory-limit", "1K").summary["not_judged"] == {"over --memory-limit": 2}


def test_a_compiled_region_is_judged_whole_and_a_custom_operator_is_only_counted(scripts):
    scripts.write(
        """
        @torch.library.custom_op("mine::twice", mutates_args=())
        def twice(x: torch.Tensor) -> torch.Tensor:
            return x + x

        def backend(graph, _):
            print("compiled")
            return graph.forward

        x = torch.ones(3)
        compiled = torch.compile(lambda x: x.sin().cos(), backend=backend, fullgraph=True)
        compiled(x), compiled(x), twice(x), x.to_sparse().neg()
        """
    )
    done = scripts.audit()
    assert (done.status, done.stdout.count("compiled\n")) == (0, 1)
    assert judged(done) == {"aten::ones": 1, "torch.compile": 2}
    calls = {name: n["calls"] for name, n in done.summary["aten"].items()}
    assert {"aten::sin": 2, "torch.compile": 2, "mine::twice": 1}.items() < calls.items()
    assert done.summary["not_judged"]["in a compiled region"] == 4


def test_threads_workers_and_checkpoints_are_followed(scripts):
    scripts.plant(*((name, "wrong_tail") for name in ("sin", "cos", "tanh_backward")))
    scripts.write(
        """
        import threading
        from torch.utils.checkpoint import checkpoint

        class Data(torch.utils.data.Dataset):
            def __len__(self): return 4
            def __getitem__(self, i): return torch.full([3], i + 1.0).sin()

        def block(x):
            return x.tanh().exp()

        if __name__ == "__main__":
            torch.multiprocessing.set_start_method("fork")
            loader = torch.utils.data.DataLoader(Data(), 2, num_workers=1)
            x = torch.cat(list(loader)).requires_grad_()
            thread = threading.Thread(target=lambda: torch.ones(2).cos())
            thread.start(), thread.join()
            for reentrant in (False, True):
                checkpoint(block, x, use_reentrant=reentrant).sum().backward()
            with torch.inference_mode():
                nn.Linear(3, 2)(x)
        """
    )
    done = scripts.audit()
    found = [(x["op"], x["line"], x.get("worker"), x["cases"]) for x in done.findings]
    assert found == [
        ("sin", scripts.line_of("__getitem__"), 0, 4),
        ("cos", scripts.line_of("Thread("), None, 1),
        ("tanh_backward", scripts.line_of("x.tanh()"), None, 2),
    ]
    assert (judged(done)["aten::exp"], judged(done)["aten::addmm"]) == (4, 1)


def test_a_gradient_keeps_the_formula_that_it_has_unwatched(scripts):
    scripts.write(
        """
        x = torch.randn(40, 9, requires_grad=True)
        (x.tanh().prod(1).sum() + x.cumprod(1).sum()).backward()
        print(x.grad.tolist())
        """
    )
    done = scripts.audit()
    assert done.stdout.startswith(scripts.plain().stdout + "torch:cpu")
    assert done.summary["aten"]["aten::cumprod (backward)"]["skipped"] == 1
    assert judged(done)["aten::tanh_backward"] == 1


UNUSUAL = """
model = nn.Sequential(nn.Linear(4, 4), nn.Tanh())
x = torch.randn(3, 4, requires_grad=True)
[slope] = torch.autograd.grad((model(x).abs() * x).sum(), x, create_graph=True)
slope.square().sum().backward()
torch.ones(5, device="meta").exp()
with torch.inference_mode():
    print(model(x).tolist(), x.grad.tolist(), x[:1, :1].item())
"""


@pytest.mark.parametrize(
    "version", ["", *(pytest.param(x, marks=pytest.mark.full) for x in ("1_13_1", "2_5_1"))]
)
def test_double_backward_meta_tensors_and_inference_mode(scripts, version):
    python = os.environ[f"TORCH_{version}"] if version else sys.executable
    scripts.write(UNUSUAL)
    done = scripts.audit(launcher=[python])
    assert (done.status, done.summary["not_judged"]) == (0, {}), done.stdout + done.stderr
    assert done.stdout.startswith(run(python, "train.py", cwd=scripts.folder).stdout + "torch:cpu")
    assert (judged(done)["aten::addmm"], "aten::exp" in done.summary["aten"]) == (2, False)


def test_ranks_give_one_report(scripts):
    scripts.plant(("tanh", "wrong_tail"))
    scripts.write(
        """
        torch.distributed.init_process_group("gloo")
        model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(4, 4), nn.Tanh()))
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for step in range(3):
            rows = 5 if step == 2 and torch.distributed.get_rank() == 1 else 4
            model(torch.randn(rows, 4)).sum().backward()
            optimizer.step()
        torch.distributed.destroy_process_group()
        """
    )
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
    ]
    done = scripts.audit(launcher=[*torchrun, "--nproc-per-node=2"])
    assert done.summary["script_status"] == 0, done.stderr
    [finding] = done.findings
    assert (finding["rank"], finding["step"], finding["module"]) == (1, 2, "module.1")
    assert judged(done)["aten::tanh"] == 6


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--steps", "9-3", "--", "true"], "--steps: expected a step or a range"),
        (["--budget", "a lot", "--", "true"], "--budget: expected seconds"),
        (["--op", "gelou", "--", "true"], "did you mean 'gelu'"),
        (["--known", "absent.toml", "--", "true"], "absent.toml"),
        (["--", "no-such-python"], "cannot run no-such-python"),
        ([], "audit needs a command"),
    ],
)
def test_a_mistake_is_refused_before_the_script_starts(opsieve, words, message):
    done = opsieve("audit", "--out", "out", *words)
    assert (done.status, message in done.stderr) == (2, True), done.stderr
