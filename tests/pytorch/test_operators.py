"""Each line of cases.txt is a model. Its trace must give what real PyTorch gives.

Symbols make an export several times as slow, so the cases have them only with STOKER_TEST_ROUNDS above 1.
"""

import os
from functools import partial
from pathlib import Path
from random import Random

import pytest
from models import model_text
from stoker_trace.compare import first_difference, random_inputs
from stoker_trace.export import exported
from stoker_trace.graph import formula
from stoker_trace.graph.evaluate import Evaluator
from stoker_trace.plain import run_plain
from stoker_trace.pytorch.detect import find_spec
from stoker_trace.source import Source
from stoker_trace.tracing import trace_spec
from well_formed import check_graph

ROUNDS = int(os.environ.get("STOKER_TEST_ROUNDS", "1"))
SMALL_DIMS = {"B": 3, "C": 8, "O": 12, "D": 6, "H": 7, "W": 10, "G": 2}


def cases():
    for number, line in enumerate((Path(__file__).parent / "cases.txt").read_text().splitlines(), 1):
        if line and not line.startswith("#"):
            yield pytest.param(line.split(" | "), id=f"cases.txt:{number}")


def traced_case(parts, dims, symbolic):
    spec = find_spec(Source("spec.py", model_text(*parts[:3])), "", dims)
    traced = trace_spec(spec, symbolic)
    graph, warnings = exported(traced)
    check_graph(graph)
    assert not warnings
    return spec, traced


def assert_agrees(spec, traced, dims, random):
    bound = {name: int(formula.value_at(size, dims)) for name, size in traced.trace.facts.bindings.items()}
    inputs, expected = run_plain(spec, dims | bound, partial(random_inputs, random))
    for k, pair in enumerate(zip(Evaluator(dims).run(traced.results, inputs), expected, strict=True)):
        assert not first_difference(*pair, 1e-6), (k, dims)


@pytest.mark.parametrize("parts", list(cases()))
def test_agrees_with_pytorch(parts):
    assert_agrees(*traced_case(parts, SMALL_DIMS, symbolic=False), {}, Random(0))


@pytest.mark.skipif(ROUNDS == 1, reason="needs STOKER_TEST_ROUNDS above 1")
@pytest.mark.parametrize("parts", list(cases()))
def test_formulas_hold_at_other_dims(parts):
    spec, traced = traced_case(parts, {}, symbolic=True)
    facts, random = traced.trace.facts, Random(0)
    # A machine with no GPU could not check the kernel with those dims made smaller.
    assert list(facts.bindings) == parts[3:]
    for _ in range(ROUNDS):
        dims = traced.free_dims()
        for name in dims:
            tried = [dims | {name: number} for number in random.sample(range(2, 17), 15)]
            dims = next(filter(facts.hold_at, tried), dims)
        assert_agrees(spec, traced, dims, random)
