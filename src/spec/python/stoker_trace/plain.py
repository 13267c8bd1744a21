"""Runs a spec on real NumPy, or real PyTorch."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .graph.formula import values
from .graph.node import BOOL, REAL, Values
from .signature import Tensor
from .tracing import Spec, is_integer


def run_plain(
    spec: Spec, dims: Mapping[str, int], make_inputs: Callable[[list[Tensor]], list[Values]]
) -> tuple[list[Values], list[Values]]:
    """The inputs and the results, with every float in float64. `dims` replace the spec's."""

    def replace(name: str, item: Any) -> Any:
        return dims.get(name, item) if is_integer(item) else item

    with np.errstate(all="ignore"), spec.plain_op(replace) as signature:
        inputs = make_inputs(signature.inputs)
        results = signature.call([array.copy() for array in inputs])
        return inputs, [as_declared(*pair) for pair in zip(results, signature.outputs, strict=True)]


def answers(spec: Spec, given: list[list[float | str]]) -> list[list[float | str]]:
    """The results for these inputs. Both are flat, and write infinities and NaN as text."""

    def make_inputs(tensors: list[Tensor]) -> list[Values]:
        return [
            np.array(list(map(float, entries))).astype(tensor.type).reshape(values(tensor.shape))
            for tensor, entries in zip(tensors, given, strict=True)
        ]

    results = run_plain(spec, spec.settings, make_inputs)[1]
    return [
        [x if np.isfinite(x) else str(x) for x in result.astype(REAL).ravel().tolist()] for result in results
    ]


def as_declared(result: Any, tensor: Tensor) -> Values:
    array = np.asarray(result)
    if array.dtype.kind not in "biu" and tensor.type not in (REAL, BOOL):
        array = np.rint(array.astype(REAL))
    return array.astype(tensor.type)
