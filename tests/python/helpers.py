"""What the tracer's tests share."""

import textwrap
from functools import partial
from random import Random

import numpy as np
from stoker_trace.compare import first_difference, random_inputs
from stoker_trace.export import exported
from stoker_trace.graph import formula
from stoker_trace.graph.evaluate import Evaluator
from stoker_trace.main import answer
from stoker_trace.plain import run_plain
from stoker_trace.signature import find_op
from stoker_trace.source import Source
from stoker_trace.tracing import Spec, trace_spec
from well_formed import check_graph

PREAMBLE = "import math\nimport numpy as np\n"


def reply_to(text, path="spec.py", **request):
    """The text follows two lines of imports, so its first line is line 3."""
    return answer(str(path), {"source": PREAMBLE + textwrap.dedent(text).lstrip("\n"), **request})


def graph_of(text, **request):
    reply = reply_to(text, **request)
    assert "error" not in reply, reply["error"]
    check_graph(reply["graph"])
    return reply["graph"]


def ops_of(graph):
    return [node["op"] for node in graph["nodes"] if node["op"] not in ("input", "constant", "view")]


def other_dims(traced, random, count):
    """Some dims besides the traced ones at which the graph claims to hold."""
    free = traced.free_dims()
    tried = ({name: random.randint(1, 12) for name in free} for _ in range(60))
    return [dims for dims in tried if traced.trace.facts.hold_at(dims)][:count]


def assert_agrees_with_numpy(text, tolerance=1e-9, variations=3):
    """At the spec's own dims, and at others that meet the graph's conditions."""
    source = Source("spec.py", text)
    spec = Spec(source, find_op(source, ""), {})
    traced = trace_spec(spec)
    assert traced.is_symbolic
    check_graph(exported(traced)[0])
    random = Random(1)
    for free in (traced.free_dims(), *other_dims(traced, random, variations)):
        bound = {
            name: int(formula.value_at(size, free)) for name, size in traced.trace.facts.bindings.items()
        }
        inputs, expected = run_plain(spec, free | bound, partial(random_inputs, random))
        with np.errstate(all="ignore"):
            for got, wanted in zip(Evaluator(free).run(traced.results, inputs), expected, strict=True):
                assert not first_difference(got, wanted, tolerance), free
    return traced
