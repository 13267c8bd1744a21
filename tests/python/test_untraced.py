"""The tolerance of a spec that cannot be traced, held against honest and faulty float32 code."""

import os
import textwrap

import numpy as np
import pytest
from helpers import PREAMBLE, reply_to
from stoker_trace.signature import find_op
from stoker_trace.source import Source
from stoker_trace.tracing import Spec
from stoker_trace.untraced.forks import side_by_side
from stoker_trace.untraced.function import Function

F = np.float32


def function_of(body, shape, result, top=""):
    text = f'{PREAMBLE}{top}\ndef f(x: "f32{list(shape)}") -> "{result}":\n'
    source = Source("spec.py", text + textwrap.indent(textwrap.dedent(body).strip(), "    "))
    return Function(Spec(source, find_op(source, ""), {}))


def cells_of(body, x, result, seed=0, top=""):
    return function_of(body, x.shape, result, top).cells([x.astype(np.float64)], seed)[0]


def is_accepted(got, cells):
    """The rule of docs/checking.md for an f32 output."""
    value, variance = cells[np.isfinite(cells[:, 1])].T
    got = np.ravel(got)[np.isfinite(cells[:, 1])]
    z = np.abs(got - value) / np.sqrt(variance + np.spacing(F(value)).astype(np.float64) ** 2 / 12 + 1e-99)
    return z.size == 0 or (z.max() <= 8 and np.sqrt(np.mean(z * z)) <= 2 + 6 / z.size)


def one_by_one(x):
    return np.cumsum(x, axis=-1, dtype=F)[..., -1]


def direct_transform(x):
    n = np.arange(x.shape[-1])
    return one_by_one(x[:, None, :] * F(np.cos(2 * np.pi * np.outer(n, n) / n.size)))


def recurrence(x):
    out = x.copy()
    for t in range(1, x.shape[1]):
        out[:, t] += F(0.9) * out[:, t - 1]
    return out


# A spec's body, its input's shape, and a kernel that takes another way to the same result.
HONEST = {
    "long sum": ("return x.sum(1)", (8, 8192), one_by_one),
    "reassociated": ("return x[0] - x[1] + x[2] - x[3]", (4, 10000), lambda x: (x[0] + x[2]) - (x[1] + x[3])),
    "jump": (
        "return np.floor(x * 1000 / 3) + x",
        (70000,),
        lambda x: np.floor(x * F(1000 / 3)) + x,
    ),
    "product": ("return x @ x.T", (24, 500), lambda x: one_by_one(x[:, None] * x[None])),
    "transform": ("return np.fft.fft(x).real", (6, 128), direct_transform),
    "variance": (
        "return np.var(x, axis=1)",
        (500, 64),
        lambda x: one_by_one((x - (one_by_one(x) / F(64))[:, None]) ** 2) / F(64),
    ),
    "in place": (
        "for t in range(1, 30):\n    x[:, t] += 0.9 * x[:, t - 1]\nreturn x",
        (300, 30),
        recurrence,
    ),
    "out": ("y = np.empty_like(x)\nnp.multiply(x, x, out=y)\ny -= 1\nreturn y", (9000,), lambda x: x * x - 1),
    "python numbers": (
        "return np.array([math.sqrt(v * v + 1) - 1 for v in x.tolist()])",
        (300,),
        lambda x: np.sqrt(x * x + 1) - 1,
    ),
    "vectorize": ("return np.vectorize(lambda v: v * v - 1)(x)", (500,), lambda x: x * x - 1),
    "masked array": (
        "return np.ma.masked_less(x * 0.3, 0).sum(1).filled(0)",
        (50, 9),
        lambda x: one_by_one(np.maximum(x, 0)) * F(0.3),
    ),
    "sizes from floats": (
        "return x[: int(np.sqrt(100) * 0.7)] * 2 ** int(math.log2(8)) * (0.1 * 30)",
        (100,),
        lambda x: x[:7] * F(24),
    ),
}


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_kernel_is_accepted_and_one_that_is_half_a_percent_off_is_not(name):
    body, shape, kernel = HONEST[name]
    for seed, (scale, offset) in enumerate([(1, 0), (4, 0), (1 / 1024, 0), (1, 8), (4, -200)]):
        x = F(np.random.default_rng(seed).normal(offset, scale, shape))
        got = kernel(x)
        cells = cells_of(body, x, f"f32{list(got.shape)}", seed)
        assert is_accepted(got, cells), (scale, offset)
        if seed == 0:
            assert not is_accepted(got * F(1.005), cells)
            assert np.isfinite(cells[:, 1]).mean() > 0.99


def test_every_comparison_that_rounding_decides_is_unsure_and_no_other():
    near = F(np.sqrt(2)) + np.arange(-2, 3, dtype=F) * np.spacing(F(1.5))
    x = np.concatenate([np.tile(near, 40), F([1.414, 1.415, -3, 0])])
    for body in ("return x * x < 2", "return np.array([True if v * v < 2 else False for v in x])"):
        cells = cells_of(body, x, f"bool[{x.size}]")
        assert np.isinf(cells[:-4, 1]).all()
        assert cells[-4:, 1].tolist() == [0] * 4
        assert cells.view(np.int64)[-4:, 0].tolist() == [1, 0, 0, 1]


def test_a_constant_is_known_only_to_single_precision():
    cells = cells_of("return x > 0.1", F([0.1, 0.1001, 0.0999]), "bool[3]")
    assert cells[:, 1].tolist() == [np.inf, 0, 0]


def test_ties_of_inputs_and_whole_numbers_stay_exact():
    x = F([1, 2, 2, -1, 0, 0.3, 0.3])
    assert not cells_of("return np.argsort(x, kind='stable')", x, "i32[7]")[:, 1].any()
    assert not cells_of("return np.floor((x[:5] * 3 + x[:5].sum()) / 2)", x, "i32[5]")[:, 1].any()


def test_what_overflows_single_precision_is_open():
    cells = cells_of("return np.exp(x) / (1 + np.exp(x))", F([1, 200]), "f32[2]")
    assert np.isfinite(cells[:, 1]).tolist() == [True, False]


def test_terms_that_cancel_leave_a_bounded_error():
    cells = cells_of("return x * 3.3 - x * 1.1 * 3", F([1.7, -2.9]), "f32[2]")
    assert (cells[:, 1] < 1e-8).all()


def test_a_singular_system_is_open_even_where_it_has_solutions():
    x = F([[[0.3, 0.7], [0.3, 0.7000001]], [[0.3, 0.7], [0.9, 0.1]]])
    cells = cells_of("return np.linalg.solve(x, np.zeros((2, 2, 1)))", x, "f32[2, 2, 1]")
    assert np.isinf(cells[:, 1]).tolist() == [True, True, False, False]


def test_a_view_of_bits_writes_through():
    cells = cells_of("bits = x.view(np.uint32)\nbits &= 0xFFFF0000\nreturn x", F([1.2345, -3]), "f32[2]")
    assert cells.tolist() == [[1.234375, 0], [-3, 0]]


@pytest.mark.parametrize("loop", ["while np.abs(y * y - x).max() > 1e-13:", "while True:"])
def test_a_loop_that_needs_double_precision_to_converge_ends(loop):
    body = f"""
        y = x.copy()
        {loop}
            y = (y + x / y) / 2
            if np.abs(y * y - x).max() < 1e-13:
                break
        return y
        """
    x = F(np.linspace(0.5, 9, 50))
    cells = cells_of(body, x, "f32[50]")
    assert is_accepted(np.sqrt(x), cells)
    assert not is_accepted(np.sqrt(x) * F(1.0001), cells)


def test_a_call_leaves_nothing_for_the_next():
    cells = cells_of("SEEN.append(1)\nreturn x[: len(SEEN)]", F([5, 6]), "f32[1]", top="SEEN = []")
    assert cells.tolist() == [[5, 0]]


def test_jobs_run_in_other_processes_and_fail_in_this_one():
    first, failing, last = side_by_side([os.getpid, lambda: 1 // 0, lambda: np.arange(99999)], width=2)
    assert first() != os.getpid()
    assert last().sum() == 99998 * 99999 // 2
    with pytest.raises(ZeroDivisionError):
        failing()


BRANCHING = """
    N = 8
    def f(x: "f32[N]") -> "f32[N // 2]":
        if x[0] > 0:
            x = -x
        return RESULT
    """


def test_the_graph_has_the_types_and_the_cause():
    graph = reply_to(BRANCHING.replace("RESULT", "x[::2]"), allow_untraced=True, dims={"N": 10})["graph"]
    assert graph["nodes"] == []
    assert graph["dims"][0]["value"] == 10
    assert "N" in graph["outputs"][0]["shape"][0]
    assert graph["untraced"]["cause"].startswith("spec.py:5: cannot trace")


def test_an_option_that_the_tracer_lacks_is_a_cause_too_but_a_bug_is_not():
    text = 'def f(x: "f32[4]") -> "f32[6]": return np.pad(x, 1, "reflect", reflect_type="odd")'
    assert "untraced" in reply_to(text, allow_untraced=True)["graph"]
    assert "TypeError" in reply_to(text.replace("reflect_type", "kind"), allow_untraced=True)["error"]


def test_the_error_names_the_way_round():
    error = reply_to(BRANCHING.replace("RESULT", "x[::2]"))["error"]
    assert error.startswith("spec.py:5: cannot trace")
    assert "--llm or --from" in error


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("x", "but the result has shape [8]"),
        ("x[::2] * 1j", "out is complex"),
        ("x[::2] + np.random.rand()", "changes from run to run"),
        ("x[99]", "spec.py:7: IndexError"),
    ],
)
def test_a_function_that_is_no_reference_is_refused_at_once(result, message):
    reply = reply_to(BRANCHING.replace("RESULT", result), allow_untraced=True)
    assert reply["fault"] == "spec"
    assert message in reply["error"]


def test_a_changed_helper_changes_the_graph(tmp_path):
    text = BRANCHING.replace("RESULT", "helper.half(x)").replace("N = 8", "import helper; N = 8")
    graphs = []
    for start in (0, 1):
        (tmp_path / "helper.py").write_text(f"def half(x): return x[{start}::2] * 0.3\n")
        graphs.append(reply_to(text, tmp_path / "spec.py", allow_untraced=True)["graph"])
    assert graphs[0] != graphs[1]
