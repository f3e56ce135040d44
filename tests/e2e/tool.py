"""Runs the built command as a user would."""

import json
import math
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("OPSIEVE_BUILD", ROOT / "build"))
REGRESSIONS = ROOT / "corpus" / "regressions"
REPORTED = sorted(REGRESSIONS.glob("*.json"))  # without the folders of what the hunts found
TORCH = ("--device", "torch:cpu", "--python", sys.executable)
# Dtypes of which every operator takes at least one.
ONE_FOR_EACH = "float32,int8,float8_e4m3fn"
# The environment of one who has the Python package.
PACKAGE = {"PYTHONPATH": ROOT / "python", "PATH": f"{BUILD}{os.pathsep}{os.environ['PATH']}"}


@dataclass
class Done:
    status: int
    stdout: str
    stderr: str
    out: Path

    @property
    def summary(self):
        return json.loads((self.out / "summary.json").read_text())

    @property
    def findings(self):
        return self.summary["findings"]

    def case(self, finding):
        return json.loads((self.out / finding["case"]).read_text())


class Tool:
    """Each run gets a results folder of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.runs = 0

    def command(self, name, *args):
        self.runs += 1
        out = self.folder / f"out{self.runs}"
        saves = name not in ("show", "ops", "devices", "corpus", "record") and "--out" not in args
        return [BUILD / "opsieve", name, *map(str, args), *(("--out", out) if saves else ())], out

    def __call__(self, *args, env=None):
        command, out = self.command(*args)
        done = run(*command, cwd=self.folder, env=env)
        return Done(done.returncode, done.stdout, done.stderr, out)


def run(*command, env=None, **options):
    environment = {**os.environ, **{key: str(value) for key, value in (env or {}).items()}}
    return subprocess.run(
        list(map(str, command)), capture_output=True, errors="replace", env=environment, **options
    )


def succeed(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def tensor(dtype, shape, **keys):
    return {"dtype": dtype, "shape": shape, **(keys or {"fill": 1})}


def write_case(path, op, *inputs, **keys):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"version": 1, "op": op, "inputs": inputs, **keys}))
    return path


def input_elements(case):
    return sum(math.prod(x["shape"]) for x in case["inputs"] if x and "shape" in x)


def process_tree(pid):
    """The /proc folders of a process and its descendants."""
    folder = Path(f"/proc/{pid}")
    try:
        children = [x for file in folder.glob("task/*/children") for x in file.read_text().split()]
    except OSError:
        return []
    return [folder, *(found for child in children for found in process_tree(child))]
