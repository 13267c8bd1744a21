"""Each line of the files in cases/ is a spec's body. Its trace must give what real NumPy gives."""

import math
import warnings
from pathlib import Path

import numpy as np
import pytest
import scipy
from helpers import PREAMBLE, assert_agrees_with_numpy
from stoker_trace import tracing
from stoker_trace.arrays.convert import asarray

DIMS = {"M": 4, "N": 6, "K": 5}
INPUTS = {
    "x": "f64[M, N]",
    "y": "f64[M, N]",
    "w": "f64[N, K]",
    "t": "f64[K, M, N]",
    "v": "f64[N]",
    "p": "f64[M, N] in 0.1..0.9",
    "s": "f64",
    "i": "i32[M, N] in -9..10",
    "u": "u8[M, N]",
    "b": "bool[M, N]",
    "row": "i32[K] in -M..M",
    "col": "i64[M] in 0..N",
    "k": "i32 in 0..N",
}
SHORT_NAMES = {"float64": "f64", "float32": "f64", "bool": "bool"}


def cases():
    for path in sorted((Path(__file__).parent / "cases").glob("*.txt")):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if line and not line.startswith("#"):
                yield pytest.param(line, id=f"{path.name}:{number}")


def body_of(line):
    """A line is statements joined by ` ;; `, then the results."""
    *statements, results = line.split(" ;; ")
    return "".join(f"    {statement}\n" for statement in statements) + f"    return {results}\n"


def result_types(body):
    """Found by running the body. The shapes are left open, so that they can follow the dims."""
    names = {"np": np, "math": math, "scipy": scipy, **DIMS}
    exec(f"def op({', '.join(INPUTS)}):\n{body}", names)
    dtypes = {"f64": "f8", "i32": "i4", "i64": "i8", "u8": "u1", "bool": "?"}
    inputs = []
    for annotation in INPUTS.values():
        dtype, _, rest = annotation.partition(" in ")[0].partition("[")
        inputs.append(np.ones(eval(f"[{rest or ']'}", dict(DIMS)), dtypes[dtype]))
    results = names["op"](*inputs)
    arrays = [np.asarray(result) for result in (results if isinstance(results, tuple) else [results])]
    return [SHORT_NAMES.get(array.dtype.name, array.dtype.name) for array in arrays]


@pytest.fixture(autouse=True)
def shapes_follow_the_results(monkeypatch):
    """Declares each result with the shape that it has, and requires the type that real NumPy gave it."""
    as_declared = tracing._as_declared

    def declare(item, tensor):
        array = asarray(item)
        assert array.type == tensor.type
        tensor.shape = array.extents
        return as_declared(item, tensor)

    monkeypatch.setattr(tracing, "_as_declared", declare)


@pytest.mark.parametrize("line", list(cases()))
def test_agrees_with_numpy(line):
    body = body_of(line)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        parameters = ", ".join(f'{name}: "{annotation}"' for name, annotation in INPUTS.items())
        text = (
            f"{PREAMBLE}import scipy\n{', '.join(DIMS)} = {tuple(DIMS.values())}\n"
            f"def op({parameters}) -> {tuple(result_types(body))}:\n{body}"
        )
        assert_agrees_with_numpy(text, tolerance=1e-4 if "float32" in line else 1e-9)
