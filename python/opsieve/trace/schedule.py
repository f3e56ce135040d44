"""Which calls `audit` judges."""

from __future__ import annotations

import fnmatch
import functools
import re
import time

from .calls import Arguments
from .origins import Module, Origin

# The first calls of a process are all judged. Large ones are, until so many bytes have been.
FIRST_CALLS = 4000
FIRST_BYTES = 4 << 30
LARGE = 1 << 20  # bytes of inputs
LONGEST_GAP = 101  # a prime, so that the layers that share a signature take turns
MOST_SIGNATURES = 1 << 16
WRAPPERS = re.compile(r"^((module|_orig_mod)(\.|$))+")  # DistributedDataParallel, torch.compile

OTHER_OPERATOR = "outside --op"  # as the judge says it
PASSED_BEFORE = "the signature had passed"
OVER_BUDGET = "over the budget"


class Signature:
    """The calls of one overload with the same dtypes, shapes, strides and arguments."""

    def __init__(self) -> None:
        self.calls = 0
        self.due = 0  # the number of its next call to judge
        self.unanswered = 0
        self.size = 0  # of its inputs, in bytes
        self.is_readable = True
        self.refusal = ""  # why the judge takes none of them
        self.json = b"null"  # the last that was judged

    def on_reply(self, number: int, reply: str) -> None:
        self.unanswered -= 1
        self.due = number + min(number // 2 + 1, LONGEST_GAP) if reply == "passed" else 0
        if reply.startswith("never "):
            self.refusal = reply.removeprefix("never ")


class Schedule:
    def __init__(self, settings: Arguments) -> None:
        self.settings = settings
        self.signatures: dict[object, Signature] = {}
        self.judged = 0
        self.bytes_judged = 0
        self.start = time.monotonic()
        self.seconds_spent = 0.0  # by the script, on copies for the judge and waiting for it
        self.has_module = functools.lru_cache(maxsize=1 << 16)(self.matches_module)

    def matches_module(self, module: Module) -> bool:
        paths = (module.path, WRAPPERS.sub("", module.path))
        return any(
            wanted in module.classes
            or any(fnmatch.fnmatchcase(path + ".", wanted + ".*") for path in paths)
            for wanted in self.settings["modules"]
        )

    def why_outside(self, origin: Origin) -> str:
        first, last = self.settings["steps"]
        if not first <= origin.step <= last:
            return "outside --steps"
        if self.settings["modules"] and not self.has_module(origin.site.module):
            return "outside --module"
        if (budget := self.settings["budget"]) is None:
            return ""
        if self.settings["budget_is_share"]:
            budget *= time.monotonic() - self.start - self.seconds_spent
        return OVER_BUDGET if self.seconds_spent > budget else ""

    def signature(self, key: object) -> Signature:
        if len(self.signatures) > MOST_SIGNATURES:
            self.signatures.clear()
        signature = self.signatures.get(key) or self.signatures.setdefault(key, Signature())
        signature.calls += 1
        return signature

    def takes_every_call(self, signature: Signature) -> bool:
        is_affordable = signature.size < LARGE or self.bytes_judged < FIRST_BYTES
        return bool(self.settings["every_call"]) or (self.judged < FIRST_CALLS and is_affordable)
