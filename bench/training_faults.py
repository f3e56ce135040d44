"""Held-out mistakes in PyTorch's own CPU backward and optimizer kernels.

`plant(names)` replaces kernels in this process. Each is wrong only with some argument, layout,
dtype or size. As a script, this checks that each fault changes its example. A model that had not
read opsieve's generators wrote these.
"""

from __future__ import annotations

import math
import sys
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

HALVES = (torch.float16, torch.bfloat16)


@dataclass(frozen=True)
class Call:
    """One call of a kernel. Its arguments are attributes, named as in the schema."""

    original: Callable[..., Any]
    arguments: dict[str, Any]

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("arguments", ()):
            raise AttributeError(name)
        return self.arguments[name]

    def run(self, /, **changes: Any) -> Any:
        """Runs PyTorch's kernel, with some arguments changed."""
        return self.original(**{**self.arguments, **changes})


Kernel = Callable[[Call], Any]


@dataclass(frozen=True)
class Fault:
    overload: str
    description: str
    example: Callable[[], Tensor]  # shows the mistake through the public API
    kernel: Kernel


FAULTS: dict[str, Fault] = {}
_planted: dict[str, torch.library.Library] = {}  # a kernel lasts as long as its library


def _fault(
    overload: str, description: str, example: Callable[[], Tensor]
) -> Callable[[Kernel], Kernel]:
    def record(kernel: Kernel) -> Kernel:
        FAULTS[kernel.__name__[1:]] = Fault(f"aten::{overload}", description, example, kernel)
        return kernel

    return record


def _randn(*shape: int, seed: int = 0) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def _grad(forward: Callable[[Tensor], Tensor], x: Tensor, incoming: Tensor | None = None) -> Tensor:
    y = forward(x.requires_grad_())
    if incoming is None:
        incoming = _randn(*y.shape, seed=1).to(y.dtype)
    return torch.autograd.grad(y, x, incoming)[0]


def _step(optimizer: Callable[..., Any], parameters: list[Tensor], **options: Any) -> Tensor:
    for seed, parameter in enumerate(parameters, 1):
        parameter.grad = torch.empty_like(parameter).copy_(_randn(*parameter.shape, seed=seed))
    optimizer(parameters, lr=0.1, **options).step()
    return torch.cat([parameter.flatten() for parameter in parameters])


def _is_channels_last(x: Tensor) -> bool:
    return x.is_contiguous(memory_format=torch.channels_last) and not x.is_contiguous()


def _is_permuted(x: Tensor) -> bool:
    """Whether `x` has no gaps or overlaps, and is not contiguous."""
    order = sorted(range(x.dim()), key=x.stride, reverse=True)
    return not x.is_contiguous() and x.permute(order).is_contiguous()


def _as_contiguous(x: Tensor) -> Tensor:
    """The memory of a permuted tensor, read without its strides."""
    return x.as_strided((x.numel(),), (1,)).view(x.shape)


# Mistakes that need an argument.


@_fault(
    "avg_pool2d_backward",
    "With ceil_mode and count_include_pad, an overhanging window divides by the kernel's area.",
    lambda: _grad(lambda x: functional.avg_pool2d(x, 3, 2, ceil_mode=True), _randn(1, 2, 6, 6)),
)
def _avg_pool_overhang(call: Call) -> Any:
    if call.ceil_mode and call.count_include_pad and call.divisor_override is None:
        return call.run(divisor_override=call.kernel_size[0] * call.kernel_size[-1])
    return call.run()


@_fault(
    "gelu_backward",
    "With approximate='tanh', the derivative is that of the exact form.",
    lambda: _grad(lambda x: functional.gelu(x, approximate="tanh"), _randn(32)),
)
def _gelu_exact_derivative(call: Call) -> Any:
    return call.run(approximate="none") if call.approximate == "tanh" else call.run()


@_fault(
    "embedding_dense_backward",
    "A padding_idx of 0 is taken for none, so that row gets a gradient.",
    lambda: _grad(lambda w: functional.embedding(torch.arange(3), w, padding_idx=0), _randn(4, 3)),
)
def _embedding_padding_zero(call: Call) -> Any:
    return call.run(padding_idx=call.padding_idx or -1)


@_fault(
    "_scaled_dot_product_flash_attention_for_cpu_backward",
    "With is_causal and a given scale, the key's gradient is multiplied by the default scale.",
    lambda: _grad(
        lambda x: functional.scaled_dot_product_attention(x, x, x, is_causal=True, scale=0.3),
        _randn(1, 2, 5, 8),
    ),
)
def _attention_key_scale(call: Call) -> Any:
    query, key, value = call.run()
    if call.is_causal and call.scale and key.numel():
        key.mul_(key.shape[-1] ** -0.5 / call.scale)
    return query, key, value


@_fault(
    "upsample_bilinear2d_backward",
    "Without align_corners, a scale_factor that gives a fractional size is recomputed from sizes.",
    lambda: _grad(
        lambda x: functional.interpolate(x, scale_factor=1.5, mode="bilinear"), _randn(1, 2, 5, 7)
    ),
)
def _bilinear_recomputed_scale(call: Call) -> Any:
    scales = zip((call.scales_h, call.scales_w), call.input_size[2:])
    if any(scale and scale * size % 1 for scale, size in scales):
        return call.run(scales_h=None, scales_w=None)
    return call.run()


@_fault(
    "nll_loss_backward",
    "With class weights and an ignored target, the mean also counts a weight of 1 for that target.",
    lambda: _grad(
        lambda x: functional.nll_loss(x, torch.tensor([0, 2, -100, 1]), _randn(3).exp()),
        _randn(4, 3),
    ),
)
def _nll_ignored_weight(call: Call) -> Any:
    if call.weight is None:
        return call.run()
    ignored = int((call.target == call.ignore_index).sum())
    return call.run(total_weight=call.total_weight + ignored)


@_fault(
    "_fused_sgd_",
    "With momentum and dampening, the first step is dampened like the later ones.",
    lambda: _step(torch.optim.SGD, [_randn(8)], momentum=0.9, dampening=0.1, fused=True),
)
def _sgd_first_dampening(call: Call) -> Any:
    skipped = call.found_inf is not None and bool(call.found_inf)
    if call.is_first_step and call.momentum and call.dampening and not skipped:
        for buffer in call.momentum_buffer_list:
            buffer.zero_()
        return call.run(is_first_step=False)
    return call.run()


# Mistakes that need a layout.


@_fault(
    "native_group_norm_backward",
    "With the input and incoming gradient channels-last, the bias's sum reads the latter as NCHW.",
    lambda: _grad(
        lambda b: functional.group_norm(
            _randn(2, 3, 3, 4).permute(0, 3, 1, 2), 2, torch.ones(4), b
        ),
        _randn(4),
        _randn(2, 3, 3, 4, seed=1).permute(0, 3, 1, 2),
    ),
)
def _group_norm_bias_order(call: Call) -> Any:
    input, weight, bias = call.run()
    if bias is not None and _is_channels_last(call.input) and _is_channels_last(call.grad_out):
        bias.copy_(_as_contiguous(call.grad_out).double().sum((0, 2, 3)))
    return input, weight, bias


@_fault(
    "max_pool2d_with_indices_backward",
    "With a channels-last input, windows that share a maximum overwrite each other's gradient.",
    lambda: _grad(lambda x: functional.max_pool2d(x, 3, 2), _randn(2, 7, 7, 3).permute(0, 3, 1, 2)),
)
def _max_pool_overwrite(call: Call) -> Any:
    result = call.run()
    if not _is_channels_last(call.self):
        return result
    places = call.indices.flatten(2)
    if not bool(((places >= 0) & (places < math.prod(result.shape[2:]))).all()):
        return result
    windows = torch.arange(places.shape[2]).expand_as(places)
    last = torch.zeros_like(result.flatten(2), dtype=torch.int64)
    last.scatter_reduce_(2, places, windows, "amax")
    lost = (last.gather(2, places) != windows).view(call.indices.shape)
    return call.run(grad_output=call.grad_output.masked_fill(lost, 0))


@_fault(
    "_softmax_backward_data",
    "An incoming gradient that is transposed and has no gaps is read as contiguous.",
    lambda: _grad(lambda x: x.softmax(-1), _randn(3, 5), _randn(5, 3, seed=1).T),
)
def _softmax_transposed_gradient(call: Call) -> Any:
    if _is_permuted(call.grad_output):
        return call.run(grad_output=_as_contiguous(call.grad_output))
    return call.run()


@_fault(
    "silu_backward",
    "In 16 bits, a contiguous saved input at an odd storage offset is read one element early.",
    lambda: _grad(functional.silu, _randn(17).bfloat16()[1:]),
)
def _silu_odd_offset(call: Call) -> Any:
    x = call.self
    if x.dtype in HALVES and x.is_contiguous() and x.storage_offset() % 2:
        return call.run(self=x.as_strided(x.shape, x.stride(), x.storage_offset() - 1))
    return call.run()


@_fault(
    "reflection_pad2d_backward",
    "An incoming gradient with gaps only between its samples is read as if it had none.",
    lambda: _grad(
        lambda x: functional.pad(x, (1, 1, 1, 1), "reflect"),
        _randn(2, 2, 3, 3),
        _randn(2, 3, 5, 5, seed=1)[:, :2],
    ),
)
def _reflection_batch_stride(call: Call) -> Any:
    grad = call.grad_output
    if grad.dim() == 4 and grad.numel():
        sample = grad[0]
        if sample.is_contiguous() and grad.stride(0) > sample.numel():
            packed = grad.as_strided(grad.shape, (sample.numel(), *sample.stride()))
            return call.run(grad_output=packed)
    return call.run()


@_fault(
    "threshold_backward",
    "An incoming gradient that is broadcast along its last dimension is taken for one scalar.",
    lambda: _grad(lambda x: x.relu().sum(-1), _randn(4, 6)),
)
def _threshold_broadcast_gradient(call: Call) -> Any:
    grad = call.grad_output
    if grad.dim() > 1 and grad.shape[-1] > 1 and grad.stride(-1) == 0:
        return call.run(grad_output=grad.as_strided(grad.shape, [0] * grad.dim()))
    return call.run()


@_fault(
    "_foreach_addcdiv_.ScalarList",
    "A tensor that is not contiguous is updated in a copy, which is never written back.",
    lambda: _step(torch.optim.Adam, [_randn(4), _randn(3, 5).T], foreach=True),
)
def _addcdiv_lost_copy(call: Call) -> Any:
    return call.run(self=[x.contiguous() for x in call.self])


# Mistakes that need a size.


@_fault(
    "convolution_backward",
    "Past 16 samples, the weight's gradient leaves out those after the last whole group of 8.",
    lambda: _grad(lambda w: functional.conv2d(_randn(17, 2, 5, 5), w), _randn(3, 2, 3, 3)),
)
def _convolution_batch_tail(call: Call) -> Any:
    input, weight, bias = call.run()
    samples = len(call.input)
    if call.output_mask[1] and samples > 16 and samples % 8:
        kept = samples - samples % 8
        weight.copy_(call.run(grad_output=call.grad_output[:kept], input=call.input[:kept])[1])
    return input, weight, bias


@_fault(
    "native_layer_norm_backward",
    "In 16 bits and past 512 rows, the weight's gradient leaves out the last row.",
    lambda: _grad(
        lambda w: functional.layer_norm(_randn(513, 8).half(), [8], w), torch.ones(8).half()
    ),
)
def _layer_norm_last_row(call: Call) -> Any:
    input, weight, bias = call.run()
    rows = call.mean.numel()
    if call.output_mask[1] and call.input.dtype in HALVES and rows > 512 and weight.numel():
        grad = call.grad_out.clone(memory_format=torch.contiguous_format)
        grad.view(rows, -1)[-1] = 0
        weight = call.run(grad_out=grad)[1]
    return input, weight, bias


@_fault(
    "_log_softmax_backward_data",
    "In a row longer than 2,048, the sum leaves out what follows the last whole block of 64.",
    lambda: _grad(lambda x: x.log_softmax(-1), _randn(2, 2100)),
)
def _log_softmax_sum_tail(call: Call) -> Any:
    result = call.run()
    width = result.shape[call.dim] if result.numel() > 1 else 0
    if width > 2048 and (left := width % 64):
        tail = call.grad_output.narrow(call.dim, width - left, left).double()
        result.add_(call.output.double().exp() * tail.sum(call.dim, keepdim=True))
    return result


@_fault(
    "mse_loss_backward",
    "In float16, the mean's count is held in float16, so from 65,520 elements the gradient is 0.",
    lambda: _grad(
        lambda x: functional.mse_loss(x, torch.zeros_like(x)),
        _randn(256, 256).half(),
        torch.tensor(1024.0).half(),
    ),
)
def _mse_count_overflow(call: Call) -> Any:
    result = call.run()
    is_mean = call.reduction == 1
    if is_mean and result.dtype == torch.float16 and result.numel() >= 65520:
        result.mul_(0)
    return result


@_fault(
    "_foreach_norm.Scalar",
    "Past 65,536 elements, a tensor's norm leaves out what follows the last whole chunk of 16,384.",
    lambda: torch.nn.utils.get_total_norm([_randn(5), _randn(70_000)], foreach=True),
)
def _norm_partial_chunk(call: Call) -> Any:
    def whole_chunks(x: Tensor) -> Tensor:
        left = x.numel() % 16384
        return x.flatten()[:-left] if x.numel() > 65536 and left else x

    return call.run(self=[whole_chunks(x) for x in call.self])


@_fault(
    "_fused_adamw_",
    "Past 36 tensors, the next launch starts one early, so the 36th tensor is updated twice.",
    lambda: _step(torch.optim.AdamW, [_randn(3) for _ in range(37)], fused=True),
)
def _adamw_launch_overlap(call: Call) -> Any:
    call.run()
    if len(call.self) > 36:
        call.run(**{name: x[35:36] for name, x in call.arguments.items() if isinstance(x, list)})


def _replacement(fault: Fault) -> Callable[..., Any]:
    original: Any = torch.library.get_kernel(fault.overload, "CPU")
    name, _, overload = fault.overload.partition(".")
    parameters = torch._C._get_schema(name, overload).arguments
    by_position = [p.name for p in parameters if not p.kwarg_only]
    # The dispatcher leaves out arguments that have their default values.
    defaults = {p.name: p.default_value for p in parameters if p.has_default_value()}

    def kernel(keys: torch.DispatchKeySet, /, *args: Any, **kwargs: Any) -> Any:
        arguments = {**defaults, **dict(zip(by_position, args)), **kwargs}

        def run(**values: Any) -> Any:
            return original.call_boxed(keys, *[values.pop(n) for n in by_position], **values)

        return fault.kernel(Call(run, arguments))

    return kernel


def plant(names: Iterable[str]) -> None:
    """Installs these faults for the rest of the process. It computes nothing, so a fork is safe."""
    names = list(names)
    if unknown := [name for name in names if name not in FAULTS]:
        raise ValueError(f"a fault is one of {', '.join(FAULTS)}, not {unknown[0]!r}")
    for name in names:
        if name in _planted:
            continue
        fault, library = FAULTS[name], torch.library.Library("aten", "IMPL")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            library.impl(fault.overload, _replacement(fault), "CPU", with_keyset=True)
        _planted[name] = library


def _main() -> int:
    torch.set_num_threads(1)
    failed = False
    for name, fault in FAULTS.items():
        before = fault.example()
        repeats = torch.equal(before, fault.example())
        plant([name])
        change = float((fault.example() - before).abs().max() / before.abs().max())
        verdict = f"changed by {change:.2%} of its largest value" if change else "UNCHANGED"
        print(f"{name}: {verdict if repeats else 'NOT REPEATABLE'}")
        failed |= not (repeats and change > 0)
    return int(failed)


if __name__ == "__main__":
    sys.exit(_main())
