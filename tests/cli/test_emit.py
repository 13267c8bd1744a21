"""--emit. The module's operator and ModelNew need PyTorch, and are tested in tests/pytorch."""

import ctypes
import shutil
import subprocess
import sys
from unittest.mock import MagicMock

import pytest
from conftest import BUILD, ROOT, Stoker
from emitted import FakeDriver

BYTES = 4 * 64 * 2
STREAM = 0x7F00DEADBEE0


@pytest.fixture(scope="module")
def emitted(tmp_path_factory, compile_cache):
    stoker = Stoker(tmp_path_factory.mktemp("emit"), compile_cache)
    shutil.copytree(ROOT / "tests/data/emit", stoker.folder, dirs_exist_ok=True)
    start = ("copy.py", "--from", "every_step.cu", "--candidates", "1", "-o", "1-copy.cu")
    run = stoker("optimize", *start, "--emit", "torch", "--emit", "header")
    assert run.returncode == 0, run.stderr
    assert "wrote _1_copy_torch.py\nwrote 1-copy.h\n" in run.stderr
    return stoker.folder


@pytest.fixture
def load(emitted, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", MagicMock())
    return lambda driver: driver.load(emitted / "_1_copy_torch.py")


def number(digits):
    return int.from_bytes(bytes.fromhex(digits), "little", signed=True)


def test_the_module_runs_every_step_of_the_plan(load):
    driver = FakeDriver(BUILD)
    module = load(driver)
    assert module._CUBIN.startswith(b"\x7fELF")
    assert module._PLAN["workspace"] == BYTES
    memory = {name: (ctypes.c_longdouble * (BYTES // 16))() for name in ("x", "out", "workspace")}
    ctypes.memmove(memory["x"], bytes(range(256)) * 2, BYTES)
    addresses = {name: ctypes.addressof(array) for name, array in memory.items()}

    module._Launcher(module._PLAN, module._CUBIN, 0).run(addresses, STREAM)

    assert bytes(memory["out"]) == bytes(range(256)) * 2
    state = driver.state()
    assert state["timeline"] == "memset copy mapped idle copy"
    assert (state["pushed_contexts"], state["misuses"]) == (0, 0)
    first, mapped, idle, last = state["kernels"]
    assert {kernel["stream"] for kernel in state["kernels"]} == {STREAM}
    # Only a kernel can let its successor start early.
    assert (first["shared"], first["overlap"], last["shared"]) == (100000, 0, 64)
    assert (mapped["grid"], mapped["block"], mapped["cluster"]) == ([16, 2, 1], [32, 2, 1], [8, 2, 1])
    assert (mapped["overlap"], mapped["cooperative"], idle["cooperative"]) == (1, 0, 1)
    assert number(mapped["parameters"][1]) == -5000000000
    assert number(mapped["parameters"][0][:16]) == addresses["x"] + 128
    layout = {"address": addresses["x"] + 128, "dims": [64, 3], "strides": [128], "box": [32, 2]}
    assert state["tensor_maps"] == [layout | {"is_bf16": 1, "swizzles_64": 1, "promotes_256": 1}]


def test_the_module_refuses_a_gpu_that_the_kernel_is_not_for(load):
    module = load(FakeDriver(BUILD, capability=89))
    with pytest.raises(RuntimeError, match="copy is built for sm_90a, and GPU 0 is sm_89"):
        module._Launcher(module._PLAN, module._CUBIN, 0)

    module = load(FakeDriver(BUILD))
    waiting = {"steps": [module._PLAN["steps"][1] | {"grid": [288, 1, 1]}], "blocks_may_wait": True}
    module._Launcher(module._PLAN | waiting, module._CUBIN, 0)
    with pytest.raises(RuntimeError, match="copy needs 144 SMs, and this GPU has 132"):
        module._Launcher(module._PLAN | waiting | {"sm_count": 144}, module._CUBIN, 0)


def test_a_driver_error_is_raised_and_leaves_no_context_behind(load):
    driver = FakeDriver(BUILD)
    module = load(driver)
    plan = module._PLAN | {"steps": [module._PLAN["steps"][3] | {"grid": [0, 1, 1]}]}
    with pytest.raises(RuntimeError, match="copy: cuLaunchKernelEx failed with CUDA_ERROR"):
        module._Launcher(plan, module._CUBIN, 0).run({}, 0)
    assert driver.state()["pushed_contexts"] == 0


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_the_header_serves_c_and_agrees_with_the_tuned_file(emitted):
    (emitted / "both.cu").write_text('#include "1-copy.h"\n#include "1-copy.cu"\n')
    (emitted / "main.c").write_text(
        '#include "1-copy.h"\n'
        "int main(void) {\n"
        "  const int refuses_null = copy_launch(0, 0, 0, 0) == cudaErrorInvalidValue;\n"
        "  return !(refuses_null && copy_workspace_bytes() == 2 * copy_DIM_ROWS * copy_DIM_N);\n"
        "}\n"
    )
    build = ["nvcc", "-gencode", "arch=compute_90a,code=sm_90a", "main.c", "both.cu", "-o", "main"]
    subprocess.run(build, cwd=emitted, check=True)
    subprocess.run([emitted / "main"], check=True)


def test_check_emits_only_for_a_tuned_file_that_passes(stoker, tuned):
    stoker.write("kernels/wrong.cu", stoker.read(tuned).replace("p.y + q.y", "p.y - q.y"))
    assert stoker("check", "kernels", "--emit", "header").returncode == 1
    assert [path.name for path in (stoker.folder / "kernels").glob("*.h")] == ["add.h"]
    assert "#define add_DIM_N 1031\n" in stoker.read("kernels/add.h")

    run = stoker("check", "add.cu", "--spec", "add.py", "--emit", "header")
    assert run.returncode == 2
    assert "add.cu is not a tuned file" in run.stderr


def test_a_file_that_cannot_be_emitted_does_not_cost_the_others_theirs(stoker, tuned):
    stoker.write("other.cu", stoker.read("add.cu"))
    run = stoker("check", "add.cu", "other.cu", tuned, "--spec", "add.py", "--emit", "header")
    assert run.returncode == 2
    assert "add.cu is not a tuned file" in run.stderr
    assert "other.cu is not a tuned file" in run.stderr
    assert "#define add_DIM_N 1031\n" in stoker.read("kernels/add.h")


def test_nor_does_one_whose_module_cannot_be_written(stoker, tuned):
    longest = f"kernels/{'a' * 252}.cu"
    stoker.write(longest, stoker.read(tuned))
    run = stoker("check", longest, tuned, "--emit", "torch")
    assert run.returncode == 3
    assert "_torch.py: cannot write it" in run.stderr
    assert (stoker.folder / "kernels/add_torch.py").is_file()


def test_a_file_of_the_users_is_never_replaced(stoker, tuned):
    stoker.write("kernels/add.h", "// mine\n")
    assert "kernels/add.h is there" in stoker.refusal("check", tuned, "--emit", "header")
    assert "kernels/add.h is there" in stoker.refusal("optimize", "add.py", "-o", tuned, "--emit", "header")
    assert stoker.read("kernels/add.h") == "// mine\n"
    assert "expected torch or header, not 'jax'" in stoker.refusal("check", tuned, "--emit", "jax")
