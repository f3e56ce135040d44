"""The end of a repro: the failing call, and the assertions that stand for the oracle."""

from __future__ import annotations

import functools
from collections.abc import Callable

from opsieve.adapters.finding import Failure, WrongElement
from opsieve.adapters.repro import CallWriter, count_of
from opsieve.adapters.source import comment, literal, message
from opsieve.worker import wire

HANG_SECONDS = 60
# For each float dtype, the integer dtype of its size and the bits of a signalling NaN.
SIGNALLING_NANS = {
    "float16": ("int16", 0x7D00),
    "bfloat16": ("int16", 0x7FA0),
    "float32": ("int32", 0x7FA0_0000),
    "float64": ("int64", 0x7FF4_0000_0000_0000),
}


def call_and_wait(writer: CallWriter) -> str:
    return "; ".join(filter(None, [writer.statement(), writer.wait()]))


def call_line(writer: CallWriter, failure: Failure) -> str:
    return f"{call_and_wait(writer)}  {comment('seen: ' + failure.observed)}"


def dense(writer: CallWriter, tensor: str) -> str:
    return f"{tensor}.to_dense()" if any(x.sparse for x in writer.tensors.values()) else tensor


def returns(writer: CallWriter, failure: Failure) -> list[str]:
    return [call_line(writer, failure)]


def survives(writer: CallWriter, failure: Failure) -> list[str]:
    return [
        *("try:", f"    {call_line(writer, failure)}"),
        *("except Exception as error:", "    print(error)  # an error is fine"),
    ]


def finishes(writer: CallWriter, failure: Failure) -> list[str]:
    watchdog = f"faulthandler.dump_traceback_later({HANG_SECONDS}, exit=True)"
    return ["import faulthandler", watchdog, *survives(writer, failure)]


def raises(writer: CallWriter, failure: Failure) -> list[str]:
    has_wording = f"assert {literal(failure.wording)} in str(error), error"
    return [
        *("try:", f"    {call_line(writer, failure)}"),
        *(
            "except Exception as error:",
            f"    {has_wording if failure.wording else 'print(error)'}",
        ),
        *("else:", f"    raise AssertionError({literal('expected ' + failure.expected)})"),
    ]


def signalling_gaps(writer: CallWriter) -> list[str]:
    """A stray update, such as `*= 1`, would leave a quiet NaN as it is."""
    lines = []
    for placed in (writer.tensors[name] for name in writer.written):
        if nan := SIGNALLING_NANS.get(wire.DTYPES[placed.dtype].name):
            x = writer.storages[placed.buffer]
            lines.append(f"{x}.view(torch.{nan[0]})[{x}.isnan()] = {nan[1]:#x}  # a signalling NaN")
    return lines


def memory(writer: CallWriter, failure: Failure) -> list[str]:
    """The call writes to its destinations alone."""
    storages = writer.storages.values()
    lines = signalling_gaps(writer)
    lines += [f"{storage}_before = {storage}.clone()" for storage in storages]
    lines += ["try:", f"    {writer.statement()}", "except RuntimeError:", "    pass"]
    for placed in (writer.tensors[name] for name in writer.written):
        storage = writer.storages[placed.buffer]
        guard = count_of(writer.invocation.buffers[placed.buffer].front)
        before, after = (writer.view(x, placed, guard) for x in (f"{storage}_before", storage))
        lines.append(f"{before}.copy_({after})")
    return lines + [
        f'assert torch.equal({x}.view(torch.uint8), {x}_before.view(torch.uint8)), "{x} changed"'
        for x in storages
    ]


def types(
    writer: CallWriter,
    failure: Failure,
    also: Callable[[CallWriter, int], list[str]] = lambda *_: [],
) -> list[str]:
    """Each result has its dtype and shape. `also` gives more assertions on a result."""
    lines = [call_line(writer, failure)]
    for i, (result, right) in enumerate(zip(writer.outputs, failure.types)):
        pair = f"({right.dtype!r}, {right.shape})"
        text = message(f"{result} is ", "got", f"; right is {pair}")
        lines.append(f"got = (str({result}.dtype).split('.')[-1], list({result}.shape))")
        lines += [f"assert got == {pair}, {text}", *(also(writer, i) if writer.IS_TORCH else [])]
    return lines


def is_readable_on_device(writer: CallWriter, index: int) -> list[str]:
    x = writer.outputs[index]
    on_device = (f"{name}.device" for name, placed in writer.tensors.items() if not placed.host)
    device = next(on_device, "torch.device('cpu')")
    return [
        f"assert {x}.device == {device}, {message(f'{x} is on ', f'{x}.device')}",
        f"torch.empty({x}.shape, dtype={x}.dtype).copy_({dense(writer, x)})",
    ]


def is_destination(writer: CallWriter, index: int) -> list[str]:
    result, destination = writer.results[index], writer.destinations[index]
    return [f'assert {result} is {destination}, "it returned another tensor"']


def aliases_no_input(writer: CallWriter, index: int) -> list[str]:
    start = f"{writer.results[index]}.storage().data_ptr()"
    return [
        f'assert {start} != {name}.storage().data_ptr(), "it aliases {name}"'
        for name in writer.inputs
        if name in writer.tensors
    ]


def aliases_first_input(writer: CallWriter, index: int) -> list[str]:
    start = f"{writer.results[index]}.storage().data_ptr()"
    return [f'assert {start} == a.storage().data_ptr(), "it is a copy, and no view of a"']


def sharing(writer: CallWriter, failure: Failure, comparison: str) -> list[str]:
    first, second = (f"{x}.untyped_storage().data_ptr()" for x in failure.aliased)
    text = literal(f"expected: {failure.expected}")
    return [call_line(writer, failure), f"assert {first} {comparison} {second}, {text}"]


def condition(wrong: WrongElement) -> str:
    """Holds for the values of `got` that the oracle accepts."""
    if wrong.accepted_alone:
        return f"got != {wrong.got}"
    parts = [f"got == {value}" for value in wrong.integers]
    for low, high in wrong.intervals:
        if low != high:
            both_zeros = (low, high) == ("-0.0", "0.0")
            parts.append("got == 0.0" if both_zeros else f"{low} <= got.real <= {high}")
        else:  # == cannot tell the sign of a zero
            is_zero = low in ("0.0", "-0.0")
            parts.append(f'repr(got.real) == "{low}"' if is_zero else f"got == {low}")
    parts += [f"abs(got - {centre}) <= {radius}" for centre, radius in wrong.complex_bounds]
    if wrong.nan:
        parts.append("got - got != 0" if wrong.complex_bounds else "got != got")
    return " or ".join(parts) or "False"


def element(writer: CallWriter, failure: Failure) -> list[str]:
    wrong = failure.element
    assert wrong is not None
    index = str(wrong.coordinates) if wrong.coordinates else ""
    rest = f"; right is {failure.expected} (seen: {wrong.got_text})"
    return [
        *(call_and_wait(writer).split("; ") if writer.leaves else [call_and_wait(writer)]),
        f"got = {dense(writer, wrong.tensor)}{index}.item()",
        f"assert {condition(wrong)}, {message(f'{wrong.tensor}{index} is ', 'got', rest)}",
    ]


def selection(writer: CallWriter, failure: Failure) -> list[str]:
    """Ties may be broken in any way, so this asserts on the whole answer."""
    if not writer.IS_TORCH or failure.selection is None:
        return element(writer, failure)
    dim, largest, is_sorted, takes_count = failure.selection
    values, indices = writer.results
    order = f".sort({dim}, descending={largest}).values"
    # The right values come from another kernel than the one that is checked.
    by_sort = f"a{order}.narrow({dim}, 0, {values}.size({dim}))"
    by_topk = f"a.topk(a.size({dim}), {dim}, {largest}).values"
    both, shown = f"{values}, {indices}", f"{indices} {{{indices}}}"
    return [
        "kept = a.clone()",
        call_line(writer, failure),
        "def same(x, y): return bool(((x == y) | (x.isnan() & y.isnan())).all())",
        f"a, {both} = (torch.atleast_1d(x.cpu()) for x in (kept, {both}))",
        f"right = {by_sort if takes_count else by_topk}",
        f"assert same({values}{'' if is_sorted else order}, right), "
        f'f"{values} are {{{values}}}, not {{right}}"',
        f'assert same(a.gather({dim}, {indices}), {values}), f"{shown} point elsewhere"',
        f'assert {indices}.sort({dim}).values.diff(dim={dim}).all(), f"{shown} repeat"',
    ]


CHECKS: dict[str, Callable[[CallWriter, Failure], list[str]]] = {
    "returns": returns,
    "survives": survives,
    "finishes": finishes,
    "raises": raises,
    "memory": memory,
    "types": types,
    "readable": functools.partial(types, also=is_readable_on_device),
    "destination": functools.partial(types, also=is_destination),
    "no_alias": functools.partial(types, also=aliases_no_input),
    "alias": functools.partial(types, also=aliases_first_input),
    "shared": functools.partial(sharing, comparison="=="),
    "apart": functools.partial(sharing, comparison="!="),
    "element": element,
    "selection": selection,
}
