"""The findings of opsieve. Each runs in its own process, since some kill it."""

import subprocess
import sys

import pytest


def run(source):
    done = subprocess.run([sys.executable, "-"], input=source, capture_output=True, text=True)
    assert done.returncode == 0, f"exit status {done.returncode}\n{done.stderr}"


def test_div_value_1b6b():
    run(
        "import torch\n"
        "\n"
        "device = \"cpu\"  # PyTorch 2.14.1, Python 3.13.16, x86_64 AVX512\n"
        "a = torch.tensor([560.0, 560.0], dtype=torch.bfloat16, device=device)\n"
        "b = torch.tensor([3.0, 3.0], dtype=torch.bfloat16, device=device)\n"
        "result = torch.div(a, b, rounding_mode=\"floor\")\n"
        "got = result[0].item()\n"
        "assert got == 186.0, f\"result[0] is {got}; right is 186.0 (seen: 187.0)\"\n"
    )
