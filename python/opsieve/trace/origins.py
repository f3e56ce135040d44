"""Where a call comes from: its line and module, its pass, and its step."""

from __future__ import annotations

import enum
import functools
import json
import linecache
import os
import sys
import threading
import types
import weakref
from typing import Any, NamedTuple

import torch

TORCH = os.path.dirname(torch.__file__) + os.sep
OWN = os.path.dirname(__file__) + os.sep
# Before PyTorch 2.1 the hook cannot ask autograd which node is running.
NUMBERS_NODES = hasattr(torch.autograd, "_get_sequence_nr")
MOST_NODES = 1 << 17  # of one backward pass; the calls of older ones lose their forward line


class Frame(enum.Enum):
    USER = enum.auto()
    MODULE = enum.auto()  # it calls a module's forward
    OPTIMIZER = enum.auto()
    AUTOGRAD = enum.auto()  # it starts a backward pass
    OTHER = enum.auto()


TORCH_FRAMES = {
    ("module.py", "_call_impl"): Frame.MODULE,
    ("optimizer.py", "wrapper"): Frame.OPTIMIZER,
    ("grad_scaler.py", "step"): Frame.OPTIMIZER,
    ("grad_scaler.py", "update"): Frame.OPTIMIZER,
    ("graph.py", "_engine_run_backward"): Frame.AUTOGRAD,
    ("__init__.py", "backward"): Frame.AUTOGRAD,
    ("__init__.py", "grad"): Frame.AUTOGRAD,
}


@functools.cache
def kind_of_frame(file: str, function: str) -> Frame:
    if file.startswith(TORCH):
        return TORCH_FRAMES.get((os.path.basename(file), function), Frame.OTHER)
    return Frame.OTHER if file.startswith(OWN) else Frame.USER


class Module(NamedTuple):
    path: str = ""  # as named_modules() of the outermost one gives it
    classes: tuple[str, ...] = ()  # its own last, after those of the modules that hold it


class Site(NamedTuple):
    module: Module
    json: bytes


@functools.lru_cache(maxsize=1 << 16)
def site_at(file: str, line: int, module: Module) -> Site:
    fields = {"file": file, "line": line, "code": linecache.getline(file, line).strip()}
    fields |= {"module": module.path, "module_type": "".join(module.classes[-1:])}
    # A file's name need not be valid Unicode.
    return Site(module, json.dumps(fields, ensure_ascii=False).encode(errors="replace"))


class Origin(NamedTuple):
    site: Site
    phase: bytes
    step: int
    is_compiled: bool = False


class Stack(NamedTuple):
    """What the Python frames say, up to the one that started a backward pass."""

    site: Site
    has_own_line: bool
    in_optimizer: bool
    in_backward: bool


def has_optimizer(base: Any = torch.optim.Optimizer) -> bool:
    """An optimizer marks its class's step method when it is made."""
    return hasattr(base.step, "hooked") or any(map(has_optimizer, base.__subclasses__()))


class ThreadState(threading.local):
    def __init__(self) -> None:
        self.in_optimizer = False
        self.next_node = 0
        # By number modulo MOST_NODES: the number, the backward pass that made it if any, its site.
        self.nodes: dict[int, tuple[int, int, Site]] = {}
        self.running: Site | None = None


class Origins:
    def __init__(self) -> None:
        self.modules: weakref.WeakKeyDictionary[object, Module] = weakref.WeakKeyDictionary()
        self.thread = ThreadState()
        self.forward_nodes = self.thread.nodes  # for autograd's own threads
        self.step = 0
        self.backward_step: int | None = None  # the last that had a backward pass

    def of_this_call(self) -> Origin:
        stack = self.read_stack()
        forward, is_compiled = self.running_node()
        if NUMBERS_NODES:
            self.note_new_nodes(stack.site)
        if forward is None and not stack.in_backward:
            self.count_steps(stack)
            return Origin(stack.site, b"optimizer" if stack.in_optimizer else b"forward", self.step)
        self.backward_step = self.step
        if stack.has_own_line and torch.is_grad_enabled():  # a checkpoint
            return Origin(stack.site, b"recomputation", self.step, is_compiled)
        return Origin(forward or stack.site, b"backward", self.step, is_compiled)

    def read_stack(self) -> Stack:
        line: types.FrameType | None = None
        module = Module()
        has_own_line = in_optimizer = in_backward = False
        frame: types.FrameType | None = sys._getframe()
        while frame is not None and not (line and (module.classes or in_backward)):
            kind = kind_of_frame(frame.f_code.co_filename, frame.f_code.co_name)
            if kind is Frame.USER and line is None:
                line, has_own_line = frame, not in_backward
            elif kind is Frame.MODULE and not module.classes:
                module = self.modules.get(frame.f_locals["self"]) or self.name_modules(frame)
            in_optimizer |= kind is Frame.OPTIMIZER
            in_backward |= kind is Frame.AUTOGRAD
            frame = frame.f_back
        file, number = (line.f_code.co_filename, line.f_lineno or 0) if line else ("", 0)
        return Stack(site_at(file, number, module), has_own_line, in_optimizer, in_backward)

    def name_modules(self, frame: types.FrameType) -> Module:
        innermost = root = frame.f_locals["self"]
        outer: types.FrameType | None = frame
        while outer := outer and outer.f_back:
            if kind_of_frame(outer.f_code.co_filename, outer.f_code.co_name) is Frame.MODULE:
                root = outer.f_locals["self"]
        classes: dict[str, tuple[str, ...]] = {}
        for path, module in root.named_modules():
            classes[path] = (*classes.get(path.rpartition(".")[0], ()), type(module).__name__)
            self.modules.setdefault(module, Module(path, classes[path]))
        return self.modules.setdefault(innermost, Module("", (type(innermost).__name__,)))

    def count_steps(self, stack: Stack) -> None:
        """A step ends with its optimizer, or in a script that has none, with its backward pass."""
        has_gradients = self.backward_step == self.step
        if self.thread.in_optimizer and not stack.in_optimizer:
            self.step += has_gradients or self.backward_step is None
        elif has_gradients and stack.site.module.classes and not has_optimizer():
            self.step += 1
        self.thread.in_optimizer = stack.in_optimizer

    def running_node(self) -> tuple[Site | None, bool]:
        """The site of the forward call that autograd is undoing, and whether that was compiled."""
        if not NUMBERS_NODES:
            return self.thread.running, False
        node = torch._C._current_autograd_node()
        if node is None:
            return None, False
        number, task = node._sequence_nr(), torch._C._current_graph_task_id()
        is_compiled = node.name() == "CompiledFunctionBackward"
        # Each thread numbers its own nodes, and no backward pass runs those that it has made.
        for nodes in (self.thread.nodes, self.forward_nodes):
            made = nodes.get(number % MOST_NODES)
            if made is not None and made[0] == number and made[1] != task:
                return made[2], is_compiled
        return None, is_compiled

    def note_new_nodes(self, site: Site) -> None:
        """Autograd makes a call's node before the call comes to the hook."""
        thread, end = self.thread, torch._C._autograd._get_sequence_nr()
        if end == thread.next_node:
            return
        task = torch._C._current_graph_task_id()
        for number in range(max(thread.next_node, end - MOST_NODES), end):
            thread.nodes[number % MOST_NODES] = (number, task, site)
        thread.next_node = end
        if task < 0:
            self.forward_nodes = thread.nodes

    def mark_node(self, node: Any, site: Site) -> None:
        """Has it tell the hook when it runs, where the hook cannot ask."""
        thread = self.thread
        node.register_prehook(lambda _: setattr(thread, "running", site))
        node.register_hook(lambda *_: setattr(thread, "running", None))
