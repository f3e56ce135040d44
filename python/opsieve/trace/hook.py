"""The dispatch mode through which `record` and `audit` see each call, in every thread."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _pop_mode, _push_mode

from .calls import Arguments, Overload, is_strided, overload_of, tensors_in

DISPATCH_KEYS = {key.lower(): key for key in torch._C.DispatchKey.__members__}


def runs_composite(overload: Overload, tensors: list[torch.Tensor]) -> bool:
    """Whether the dispatcher would take the call apart, and not use a kernel of the device's."""
    keys = {DISPATCH_KEYS.get(x.device.type, "PrivateUse1") for x in tensors}
    keys.add("CompositeExplicitAutograd")
    return all(map(is_strided, tensors)) and not any(map(overload.has_kernel, keys))


class Hook(TorchDispatchMode):
    # With these, torch.compile and its operators work as they do without the mode.
    supports_higher_order_operators = True

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def run(self, overload: Overload, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        """Makes the call, and returns its result."""
        raise NotImplementedError

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Arguments | None = None
    ) -> Any:
        kwargs = kwargs or {}
        # A subclass such as DTensor makes calls on plain tensors, which then come here.
        if any(hasattr(kind, "__tensor_flatten__") for kind in types):
            return NotImplemented
        overload = overload_of(func)
        # Under inference_mode, calls such as linear arrive before they are taken apart.
        if overload.is_composite and not types and runs_composite(overload, tensors_in(args)):
            with self.in_this_thread():
                return func._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        return self.run(overload, args, kwargs)

    @contextlib.contextmanager
    def in_this_thread(self) -> Iterator[None]:
        """`with self` also sets flags for the whole process, which turn off older compilers."""
        _push_mode(self)
        try:
            yield
        finally:
            _pop_mode()

    @contextlib.contextmanager
    def in_new_threads(self) -> Iterator[None]:
        """Those of Python. Autograd's own take the mode from the thread that calls backward."""
        thread: Any = threading.Thread
        bootstrap = thread._bootstrap_inner

        def with_mode(started: threading.Thread) -> None:
            with self.in_this_thread():
                bootstrap(started)

        thread._bootstrap_inner = with_mode
        try:
            yield
        finally:
            thread._bootstrap_inner = bootstrap

    def watch(self) -> contextlib.ExitStack:
        """Turns the hook on, until the stack is closed."""
        self.watching = contextlib.ExitStack()
        self.watching.enter_context(self.in_this_thread())
        self.watching.enter_context(self.in_new_threads())
        return self.watching
