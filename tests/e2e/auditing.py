"""What the tests of `opsieve audit` share."""

import os
import sys
import textwrap
from pathlib import Path

from tool import run

HERE = Path(__file__).parent
START = "import torch\nfrom torch import nn\ntorch.manual_seed(1)\n"


class Scripts:
    """Writes a script, and the device that it runs on."""

    def __init__(self, opsieve):
        self.opsieve, self.folder = opsieve, opsieve.folder
        self.env = {"PYTHONPATH": f"{self.folder / 'device'}{os.pathsep}{HERE}"}

    def plant(self, *kernels, source=""):
        """Each kernel is an overload, and a function of planted.py."""
        lines = [f"planted.plant({overload!r}, planted.{name})" for overload, name in kernels]
        (self.folder / "device").mkdir()
        (self.folder / "device" / "sitecustomize.py").write_text(
            "\n".join(["import planted", textwrap.dedent(source), *lines])
        )

    def write(self, source):
        self.source = START + textwrap.dedent(source)
        (self.folder / "train.py").write_text(self.source)

    def line_of(self, text):
        [number] = [n for n, line in enumerate(self.source.splitlines(), 1) if text in line]
        return number

    def command(self, *options, launcher=(sys.executable,)):
        out = self.folder / f"audit{self.opsieve.runs}"
        quick = () if "--shrink-time" in options else ("--shrink-time", 3)
        return ["audit", "--out", out, *quick, *options, "--", *launcher, "train.py"], out

    def audit(self, *options, **how):
        words, out = self.command(*options, **how)
        done = self.opsieve(*words, env=self.env)
        done.out = out
        return done

    def plain(self):
        return run(sys.executable, "train.py", cwd=self.folder, env=self.env)

    def repro_fails(self, done, finding, on_the_device=True):
        ran = run(
            sys.executable, done.out / finding["repro"], env=self.env if on_the_device else {}
        )
        assert "AssertionError" in ran.stderr or ran.returncode <= 0, ran.stderr
        return ran.returncode != 0
