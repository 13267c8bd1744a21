# The spec that `stoker doctor` tries each device with. Its annotations are not Python types.
# mypy: ignore-errors
# ruff: noqa: F821
N = 100


def square(x: "f32[N]") -> "f32[N]":
    return x * x
