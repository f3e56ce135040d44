"""Checks a tensor kernel against an oracle, and shrinks what fails. docs/kernels.md is the manual.

The program carries a copy of this package for its workers, so nothing here may import PyTorch or
cloudpickle until it is called.
"""

from opsieve.assertion import assert_correct
from opsieve.auditing import audit
from opsieve.checking import check
from opsieve.declaration import Kernel, kernel
from opsieve.inputs import Between, Input, OneOf
from opsieve.program import Failed, NotChecked

__all__ = [
    "Between",
    "Failed",
    "Input",
    "Kernel",
    "NotChecked",
    "OneOf",
    "assert_correct",
    "audit",
    "check",
    "kernel",
]
