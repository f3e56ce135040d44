"""What `opsieve audit` costs a training run, beside a mode that repeats each call in float64.

audit_cost.py [MODEL...]
"""

from __future__ import annotations

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
from common import OPSIEVE
from torch import Tensor, nn
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

STEPS = 50
Model = tuple[nn.Module, Callable[[], tuple[Tensor, Tensor]]]  # with a batch and its targets


def transformer() -> Model:
    def layer() -> nn.Module:
        return nn.TransformerEncoderLayer(384, 6, 1536, 0, "gelu", batch_first=True)

    layers = (layer() for _ in range(4))
    model = nn.Sequential(nn.Embedding(4000, 384), *layers, nn.Linear(384, 4000), nn.Flatten(0, 1))
    return model, lambda: (torch.randint(4000, (4, 128)), torch.randint(4000, (512,)))


def convnet() -> Model:
    widths = (3, 64, 128, 256, 512, 512, 512, 512, 256)
    layers: list[nn.Module] = []
    for i, (inputs, outputs) in enumerate(zip(widths, widths[1:])):
        convolution = nn.Conv2d(inputs, outputs, 3, 2 if 0 < i < 4 else 1, 1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(256, 10))
    return model, lambda: (torch.randn(16, 3, 32, 32), torch.randint(10, (16,)))


def mlp() -> Model:
    """Few and large calls, most of which the optimizer makes."""
    hidden = (part for _ in range(3) for part in (nn.Linear(1824, 1824), nn.GELU()))
    model = nn.Sequential(*hidden, nn.Linear(1824, 10))
    return model, lambda: (torch.randn(64, 1824), torch.randint(10, (64,)))


MODELS = {model.__name__: model for model in (transformer, convnet, mlp)}


class InFloat64(TorchDispatchMode):
    """Compares each call with the same in float64, as the tools of back ends do with a CPU."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def widened(x: Tensor) -> Tensor:
            return x.double() if x.is_floating_point() else x.clone()

        kwargs = kwargs or {}
        if func.is_view or torch.Tag.nondeterministic_seeded in func.tags:
            return func(*args, **kwargs)
        wide_args, wide_kwargs = tree_map_only(Tensor, widened, (args, kwargs))
        result = func(*args, **kwargs)
        for got, wanted in zip(tree_leaves(result), tree_leaves(func(*wide_args, **wide_kwargs))):
            if isinstance(got, Tensor) and got.numel() and got.is_floating_point():
                (got - wanted).abs_().max().item()
        return result


def train(name: str, mode: str) -> None:
    torch.manual_seed(1)
    model, batch = MODELS[name]()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
    with InFloat64() if mode == "float64" else contextlib.nullcontext():  # type: ignore[no-untyped-call]
        for _ in range(STEPS):
            inputs, targets = batch()
            functional.cross_entropy(model(inputs), targets).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()


def timed(*command: object) -> tuple[float, str]:
    """From the start of the process to its end."""
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True)
    return time.perf_counter() - start, done.stdout


def main(names: list[str]) -> None:
    print("| Model | Parameters | Plain | `audit` | Float64 mode | Calls | Judged |")
    print("|---" * 7 + "|")
    for name in names:
        script = (sys.executable, __file__, "--train", name)
        plain, _ = timed(*script, "plain")
        with tempfile.TemporaryDirectory() as out:
            options = ("--json", "--known", "torch-2.14.1", "--out", out)
            audit, printed = timed(OPSIEVE, "audit", *options, "--", *script, "plain")
        wide, _ = timed(*script, "float64")
        summary = json.loads(printed)
        parameters = sum(x.numel() for x in MODELS[name]()[0].parameters())
        print(
            f"| {name} | {parameters / 1e6:.1f} M | {plain:.1f} s | {audit / plain:.2f}x "
            f"| {wide / plain:.2f}x | {summary['calls']:,} "
            f"| {summary['cases'] / summary['calls']:.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--train"]:
        train(*sys.argv[2:])
    else:
        main(sys.argv[1:] or [*MODELS])
