"""Each line of cases.txt is a model. Its trace must give what real PyTorch gives, at several dims."""

from pathlib import Path
from random import Random

import pytest
from models import model_text, traced_model
from stoker_trace.compare import first_difference, random_inputs
from stoker_trace.export import exported
from stoker_trace.graph import formula
from stoker_trace.graph.evaluate import Evaluator
from stoker_trace.plain import run_plain
from well_formed import check_graph


def cases():
    for number, line in enumerate((Path(__file__).parent / "cases.txt").read_text().splitlines(), 1):
        if line and not line.startswith("#"):
            yield pytest.param(line, id=f"cases.txt:{number}")


def smaller_dims(traced, random):
    dims = traced.free_dims()
    for name in dims:
        tried = (dims | {name: number} for number in random.sample(range(2, 13), 11))
        dims = next(filter(traced.trace.facts.hold_at, tried), dims)
    return dims


@pytest.mark.parametrize("line", cases())
def test_agrees_with_pytorch(line):
    layer, inputs, body, *fixed = line.split(" | ")
    spec, traced = traced_model(model_text(layer, inputs, body))
    graph, warnings = exported(traced)
    check_graph(graph)
    assert not warnings
    # Else a machine with no GPU could not check the kernel at smaller dims.
    assert list(traced.trace.facts.bindings) == fixed
    random = Random(0)
    for _ in range(2):
        dims = smaller_dims(traced, random)
        bound = {
            name: int(formula.value_at(size, dims)) for name, size in traced.trace.facts.bindings.items()
        }
        inputs, expected = run_plain(spec, dims | bound, lambda tensors: random_inputs(random, tensors))
        got = Evaluator(dims).run(traced.results, inputs)
        differences = [first_difference(*pair, 1e-6) for pair in zip(got, expected, strict=True)]
        assert not any(differences), (dims, list(enumerate(differences)))
