"""The peers of bench/compare.py compute what the specs do. These run where PyTorch is installed."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from comparison import peers, tensors, tuned  # noqa: E402

ROOT = Path(__file__).parents[2]
SPECS = {
    **{spec.parent.name: spec for spec in sorted(ROOT.glob("kernels/*/spec.py"))},
    **{spec.stem: spec for spec in sorted(ROOT.glob("tests/data/suite/*.py"))},
}
DIMS = {
    "M": 5,
    "N": 12,
    "K": 16,
    "V": 11,
    "B": 2,
    "S": 7,
    "H": 4,
    "D": 8,
    "C": 6,
    "W": 3,
    "G": 2,
    "F": 5,
    "R": 2,
    "T": 3,
    "E": 20,
    "L": 5,
    "Q": 9,
    "P": 7,
}


@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
def test_formula_agrees_with_the_spec(spec):
    signature = tuned.read_signature(spec, "", DIMS)
    generator = torch.Generator().manual_seed(1)
    inputs = [tensors.draw(tensor, generator) for tensor in signature.inputs]
    function = runpy.run_path(str(spec))[signature.op]
    function.__globals__.update(DIMS)
    expected = function(*(tensor.numpy() for tensor in tensors.in_float64(inputs)))

    formula = peers.bind_dims(peers.PEERS[signature.op].formula, DIMS)
    references = formula(*tensors.in_float64(inputs))
    for got, want in zip(references, expected if isinstance(expected, tuple) else [expected], strict=True):
        np.testing.assert_allclose(got.numpy(), want, rtol=1e-9, atol=1e-12)
    outputs = formula(*inputs)
    assert [out.dtype for out in outputs] == [tensors.dtype_of(out) for out in signature.outputs]
    assert tensors.relative_error(outputs, references) < 4 * tensors.tolerance(signature.outputs)


@pytest.mark.parametrize("value", [math.nan, math.inf, 0])
def test_one_bad_element_among_many_is_seen(value):
    reference = torch.ones(1 << 20)
    result = reference.bfloat16()
    result[12345] = value
    assert tensors.relative_error([result], [reference]) > tensors.tolerance([tuned.TensorType("bf16", ())])
