"""A case for each narrow planted fault, so that a search that misses one has missed something."""

import pytest
from tool import tensor, write_case


def data(dtype, shape, low=1, **keys):
    return tensor(dtype, shape, random={"low": low, "high": 100, "seed": low + 100}, **keys)


def vector(*values):
    return tensor("float32", [len(values)], values=values)


NARROW = {
    "mul-nz-int8": ("mul", data("int8", [3, 20], format=29), 2, {"call": "inplace"}),
    "mul-expanded-resize": (
        "mul",
        tensor("int64", [2], strides=[0], fill=3),
        data("int64", [2]),
        {"call": "out", "out": [tensor("int64", [0])]},
    ),
    "div-host-fractal": (
        "div",
        tensor("int32", [1], format=4, fill=-7),
        tensor("int32", [], host=True, fill=2),
        {"args": {"rounding_mode": "trunc"}},
    ),
    "std-named-blocked": ("std_mean", data("complex128", [2], format=3, names=["N"]), {}),
    "topk-fractal-out": (
        "topk",
        data("uint8", [9], format=4),
        {
            "args": {"k": 2},
            "call": "out",
            "out": [tensor("uint8", [2]), tensor("int64", [2], strides=[2])],
        },
    ),
    "mul-size": ("mul", data("float32", [5000]), data("float32", [5000]), {}),
    "div-size": ("div", data("float32", [1531]), data("float32", [1531]), {}),
    "std-size": ("std_mean", data("float64", [768]), {}),
    "topk-size": ("topk", data("float32", [1001]), {"args": {"k": 1000}}),
    "div-newton": (
        "div",
        tensor("float32", [100_000], random={"low": 1.618, "high": 1.62}),
        vector(0.81),
        {},
    ),
    "std-shifted": ("std_mean", vector(4.77e9, *[1] * 8), {}),
    "std-chopped": ("std_mean", vector(1, *[0.99 * 2**-23] * 15), {}),
}


@pytest.mark.parametrize("fault", NARROW)
def test_a_narrow_fault_is_real(opsieve, tmp_path, fault):
    *call, keys = NARROW[fault]
    case = write_case(tmp_path / "case.json", *call, **keys)
    assert opsieve("replay", case).status == 0
    assert opsieve("replay", case, "--device", f"sim:{fault}").status == 1
