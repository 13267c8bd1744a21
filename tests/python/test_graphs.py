"""The form of traced graphs: what is shared, folded, kept lazy and kept symbolic."""

import pytest
from helpers import graph_of, ops_of, reply_to


def of_matrix(body, result="f32[M, N]", dims="M, N = 65536, 32768"):
    lines = "".join(f"    {line}\n" for line in body.split("\n"))
    return graph_of(f'{dims}\ndef op(x: "f32[M, N]") -> "{result}":\n{lines}')


@pytest.mark.parametrize(
    ("expression", "ops"),
    [
        ("x**2", ["mul"]),
        ("x**4", ["mul", "mul"]),
        ("x**-0.5", ["sqrt", "div"]),
        ("x.astype(np.float32) * 1 + 0", []),
        ("np.exp(x) + np.exp(x)", ["exp", "add"]),
        ("[np.exp(x), -x][1]", ["neg"]),
        ("x * (np.sqrt(2 / np.pi) + 1)", ["mul"]),
        ("x - x.mean(1)[:, None] + x.var(1, keepdims=True)", ["reduce", "sub", "mul", "reduce", "add"]),
        ("np.pad(x, ((0, 0), (1, 0)))[:, :-1]", ["concat"]),
        ("np.tril(x)", ["iota", "iota", "le", "where"]),
    ],
)
def test_simplest_form(expression, ops):
    assert ops_of(of_matrix(f"return {expression}")) == ops


def test_a_chain_of_views_is_one():
    graph = of_matrix("return x.T[::-1].T[:, ::2][None].reshape(M, -1)", "f32[M, N // 2]")
    assert [node["op"] for node in graph["nodes"]] == ["input", "view"]
    assert (graph["nodes"][1]["offset"], graph["nodes"][1]["strides"]) == ("N - 1", ["N", -2])


def test_masks_at_real_sizes_are_not_stored():
    graph = of_matrix("x[np.triu(np.ones((M, N), bool), 1) | (np.eye(M, N) > 0)] = 0\nreturn x")
    assert "table" not in ops_of(graph)
    assert graph["conditions"] == []


def test_einsum_never_makes_the_large_product():
    graph = of_matrix('return np.einsum("ij,kj,k->i", x, x, x[:, 0])', "f32[M]")
    assert [node["shape"] for node in graph["nodes"] if node["op"] == "contract"] == [["N"], ["M"]]


def test_a_loop_over_rows_becomes_one_operation():
    body = "out = np.zeros((M, N))\nfor m in range(M):\n    out[m] = x[m] / np.exp(x[m]).sum()\nreturn out"
    graph = of_matrix(body, dims="M, N = 1000, 512")
    assert ops_of(graph) == ["exp", "reduce", "div"]
    assert graph["conditions"] == ["M == 1000"]


def test_a_long_recurrence_needs_no_deep_stack():
    graph = of_matrix(
        "h = x[0]\nfor row in x[1:]:\n    h = np.tanh(h) + row\nreturn h", "f32[N]", "M, N = 3000, 8"
    )
    assert ops_of(graph).count("tanh") == 2999


def test_nodes_carry_their_variable_and_line():
    graph = of_matrix("top = x.max(1)\n\ngap = x - top[:, None]\nreturn gap")
    assert [(n["name"], n["line"]) for n in graph["nodes"] if "name" in n] == [
        ("x", 4),
        ("top", 5),
        ("gap", 7),
    ]


DIMS = """
    M = 8
    N: int = 1 << 5
    HALF, AXIS = N // 2, -1
    BITS = int(math.log2(M))
    SCALE, FAST = 0.5, True
    def op(x: "f32[M, N]") -> "f32[M]":
        return x[:, :HALF].sum(AXIS) * BITS * SCALE
"""


def test_dims_are_the_top_level_integers():
    graph = graph_of(DIMS)
    dims = [("M", 8, False), ("N", 32, False), ("HALF", 16, True), ("AXIS", -1, False), ("BITS", 3, True)]
    assert [(dim["name"], dim["value"], dim["derived"]) for dim in graph["dims"]] == dims
    assert graph["dims"][2]["formula"] == "N / 2"
    assert {"AXIS == -1", "M == 8", "N % 2 == 0"} <= set(graph["conditions"])


def test_derived_dims_follow_a_setting_and_can_be_set_themselves():
    assert [dim["value"] for dim in graph_of(DIMS, dims={"M": 4, "N": 6})["dims"]] == [4, 6, 3, -1, 2]
    assert graph_of(DIMS, dims={"HALF": 5})["dims"][2] == {"name": "HALF", "value": 5, "derived": False}


def test_dims_that_must_agree_are_tied():
    assert of_matrix("return x + x.T", dims="M, N = 64, 64")["conditions"] == ["M == N"]


@pytest.mark.parametrize("x", ["x", "x.astype(np.float16)"])
def test_a_spec_that_tells_a_dim_from_an_int_is_traced_with_plain_ints(x):
    graph = of_matrix(f"return {x} * (2 if type(N).__name__ == 'int' else 3)")
    assert [node["value"] for node in graph["nodes"] if node["op"] == "constant"] == [2]
    assert graph["conditions"] == ["M == 65536", "N == 32768"]


def test_the_op_is_the_last_annotated_function_or_the_named_one():
    text = """
        def first(x: "f32[3]") -> "f32[3]": return x
        def second(x: "float32[3]", *, by: "float" = 2) -> ("f32[3]",): return (helper(x) * by,)
        def helper(x: "np.ndarray", n: "int" = 1, flag: "bool" = True) -> np.ndarray: return x
    """
    graph = graph_of(text)
    assert (graph["name"], graph["outputs"][0]["name"], len(graph["inputs"])) == ("second", "out0", 1)
    assert graph_of(text, function="first")["outputs"][0]["name"] == "out"


@pytest.mark.parametrize(
    ("annotation", "expected"),
    [
        ("bfloat16[ N , 2*N ]", {"dtype": "bf16", "shape": ["N", "2 * N"]}),
        ("int64 in -N..N + 1", {"dtype": "i64", "shape": [], "domain": [-5, 6]}),
        ("u8[N] in -5..1000", {"dtype": "u8", "shape": ["N"], "domain": [0, 256]}),
        ("f32[] in 1e-3..2.5", {"dtype": "f32", "shape": [], "domain": [0.001, 2.5]}),
        ("f16[N] in -1..1 or -inf", {"dtype": "f16", "shape": ["N"], "domain": [-1, 1], "masked": True}),
        ("float8_e4m3fn[min(N, 2)] in 0..1 / N", {"dtype": "f8e4m3", "shape": [2], "domain": [0, 0.2]}),
    ],
)
def test_types(annotation, expected):
    graph = graph_of(f'N = 5\ndef op(x: "{annotation}") -> "f32": return x.sum()')
    assert graph["inputs"] == [{"name": "x", **expected}]


def test_a_real_result_is_rounded_to_an_integer_type():
    assert ops_of(of_matrix("return x", "i32[M, N]")) == ["rint", "cast"]


def test_names_become_fit_for_cuda():
    reply = reply_to("""
        K, größe = 3, 4
        def double(new: "f32[K]", K: "f32[K]", γ: "f32[größe]", out: "f32", new_: "f32") -> "f32":
            return (new + K + γ.sum() + out + new_).sum()
    """)  # noqa: RUF001
    graph = reply["graph"]
    assert [tensor["name"] for tensor in graph["inputs"]] == ["new_1", "K_", "gamma", "out_", "new_"]
    assert (graph["name"], graph["inputs"][2]["shape"]) == ("double_", ["grosse"])
    assert "spec.py:4: new is named new_1 in kernels" in reply["warnings"]


def test_no_dim_hides_a_function_of_plans():
    graph = graph_of('min = 3\ndef op(x: "f32[min]") -> "f32[min]":\n    return -x')
    assert graph["inputs"][0]["shape"] == ["min_"]


def test_local_modules_are_traced_too(tmp_path):
    (tmp_path / "sizes.py").write_text("N = 5\n")
    (tmp_path / "layers").mkdir()
    (tmp_path / "layers/__init__.py").write_text("from .pad import shifted\n")
    (tmp_path / "layers/pad.py").write_text(
        "from numpy import *\ndef shifted(x):\n    y = zeros(len(x))\n    y[1:] = exp(x[:-1])\n    return y\n"
    )
    text = """
        from dataclasses import dataclass
        import numpy.typing as npt
        from layers import shifted
        from sizes import N
        @dataclass
        class Settings:
            gain: float = 2.0
            table: npt.NDArray[np.float32] | None = None
        def op(x: "f32[N]") -> "f32[N]":
            return shifted(x) * Settings().gain
        if __name__ == "__main__":
            raise SystemExit(op(np.ones(N)))
    """
    graph = graph_of(text, path=tmp_path / "spec.py", dims={"N": 9})
    assert (ops_of(graph), graph["dims"][0]["value"]) == (["exp", "concat", "mul"], 9)
    assert not list(tmp_path.rglob("__pycache__"))


@pytest.mark.parametrize(
    ("domain", "index", "is_clamped", "is_warned"),
    [
        (" in -N..N", "i", False, False),
        ("", "i % N", False, False),
        ("", "np.clip(i, 0, N - 1)", False, False),
        ("", "np.where((i >= 0) & (i < N), i, 0)", False, False),
        (" in 0..N // 2", "2 * i + 1", False, False),
        ("", "np.argsort(i * 0.5)", False, False),
        ("", "np.clip(i * 0.5, 0, N - 1).astype(int)", True, False),
        (" in 0..N", "np.cumsum(i)", True, True),
    ],
)
def test_an_index_is_clamped_unless_it_is_known_to_fit(domain, index, is_clamped, is_warned):
    reply = reply_to(f'N = 8\ndef op(x: "f32[N]", i: "i32[N]{domain}") -> "f32[N]":\n    return x[{index}]')
    nodes = reply["graph"]["nodes"]
    assert (nodes[nodes[-1]["args"][1]]["op"] == "max") == is_clamped
    assert any("spec.py:5: cannot show" in warning for warning in reply["warnings"]) == is_warned
