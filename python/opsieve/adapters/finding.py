"""What the program says of a finding, for its repro. reports/python_repro.cpp is the other side."""

from __future__ import annotations

from typing import Any, NamedTuple

from opsieve.worker import wire

# Neighbouring elements that are equal: their value as a Python literal, and how many there are.
Runs = list[tuple[str, int]]


class Contents(NamedTuple):
    """The elements of a buffer, and the poison in the guards on either side of it."""

    front: Runs
    elements: Runs
    back: Runs


class Invocation(NamedTuple):
    call: wire.Call  # as the adapter received it
    buffers: list[Contents]
    results: list[str]  # their names
    updated: list[int]  # the inputs that it changes beside its results
    scratch: list[int]  # the buffers that it may leave anything in
    is_own: bool  # an operator of the user's own
    returns_list: bool  # even of one result
    may_run_in_parallel: bool  # so the number of threads can change its results
    may_multiply_matrices: bool


class ResultType(NamedTuple):
    dtype: str
    shape: list[int]


class WrongElement(NamedTuple):
    """Its numbers are Python literals, since JSON has no NaN and no complex numbers."""

    tensor: str  # a result, or an input that the call updates
    coordinates: list[int]
    got: str
    got_text: str  # for people
    accepted_alone: bool  # it is wrong only beside the others, as a repeated index is
    # It is right if it is among any of these.
    integers: list[int]
    intervals: list[tuple[str, str]]
    complex_bounds: list[tuple[str, str]]  # centre and radius
    nan: bool


class Selection(NamedTuple):
    """A call that returns sorted or extreme values of its input, and their indices."""

    dim: int
    largest: bool
    sorted: bool
    takes_count: bool  # it is told how many to return


class Failure(NamedTuple):
    check: str  # what the repro must assert: a key of repro_checks.CHECKS
    observed: str
    expected: str
    wording: str  # that the error must contain
    aliased: list[str]  # two tensors of a program that share memory wrongly, or fail to
    flaky: bool
    guarded: bool  # the operands need the poison that lay around them
    types: list[ResultType]
    element: WrongElement | None
    selection: Selection | None


class Finding(NamedTuple):
    framework: str
    hardware: str
    backend: str  # of torch.compile, or ""
    description: str  # of the device
    impl: str  # the absolute path of the user's file of kernels, or ""
    preamble: str  # as the adapter gave it in its manifest
    calls: list[Invocation]  # the last one fails
    failure: Failure


def read_invocation(call: list[int], buffers: list[Any], **rest: Any) -> Invocation:
    return Invocation(wire.read_call(call), [Contents(**x) for x in buffers], **rest)


def read_failure(
    types: list[Any], element: Any = None, selection: Any = None, **rest: Any
) -> Failure:
    return Failure(
        types=[ResultType(**x) for x in types],
        element=element and WrongElement(**element),
        selection=selection and Selection(**selection),
        **rest,
    )


def read_finding(calls: list[Any], failure: Any, **rest: Any) -> Finding:
    return Finding(
        calls=[read_invocation(**x) for x in calls], failure=read_failure(**failure), **rest
    )
