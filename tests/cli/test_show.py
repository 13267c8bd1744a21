import json

import pytest

MATMUL = """M, N, K = 4096, 4096, 4096

def mm(a: "bf16[M, K]", b: "bf16[K, N]") -> "bf16[M, N]":
    return a @ b
"""


def test_lists_the_graph_and_its_work(stoker):
    stoker.write("mm.py", MATMUL)
    run = stoker("show", "mm.py", "--device", "cpu")
    assert (run.returncode, run.stderr) == (0, "")
    for part in (
        "contract(a, b, ac,cb->ab)",
        "[4096, 4096], 33.6 MB",
        "137 G in bf16",
        "bound by arithmetic",
    ):
        assert part in run.stdout


def test_json_follows_the_dims_and_the_architecture(stoker):
    stoker.write("mm.py", MATMUL)
    shown = json.loads(stoker("show", "mm.py:mm", "--set", "M=1", "--arch", "sm_80", "--json").stdout)
    assert shown["inputs"][0] == {"name": "a", "dtype": "bf16", "shape": [1, 4096], "bytes": 8192}
    assert (shown["operations"], shown["bytes"]) == (2 * 4096**2, 2 * 4096**2 + 2 * 8192)
    assert (shown["arch"], shown["bound_by"]) == ("sm_80", "memory")
    assert shown["floor_us"] == pytest.approx(17, rel=0.3)


def test_warns_on_standard_error_and_refuses_a_bad_spec(stoker):
    stoker.edit("add.py", "a + b", "a")
    assert stoker("show", "add.py").stderr == "warning: add.py:4: the result does not depend on the input b\n"
    assert "add.py:4: --set M: no such dim" in stoker.refusal("show", "add.py", "--set", "M=3")
