"""`stoker check` on what `stoker optimize` wrote, as a project's CI runs it."""

import shutil
from pathlib import Path

import pytest


def test_it_finds_its_spec_and_dims_also_through_a_link(stoker, tuned):
    (stoker.folder / "link.cu").symlink_to(tuned)
    results = stoker.results("check", "kernels", "link.cu", exit_code=0)
    assert [result["dims"] for result in results] == [{"N": 1031}] * 2


def test_it_can_be_checked_at_other_dims(stoker, tuned):
    assert stoker.check(tuned, "--set", "N=5", exit_code=0)["dims"] == {"N": 5}
    assert "--set cannot change its dims" in stoker.refusal("check", tuned, "--set", "N=5", "--nvcc")


def test_it_is_held_to_the_spec_as_it_is_now(stoker, tuned):
    stoker.edit("add.py", "a + b", "a + 2 * b")
    assert stoker.check(tuned, exit_code=1)["reason"] == "mismatch"


def test_changed_dims_fail_it(stoker, tuned):
    stoker.edit(tuned, '"set": {"N": 1031},', "")
    assert "it was tuned for N = 1031, not 1027" in stoker.check(tuned, exit_code=1)["detail"]


def test_edited_host_code_fails_it(stoker, tuned):
    stoker.edit(tuned, "stream, a, b, out)", "stream, a, a, out)")
    assert "no longer matches the plan" in stoker.check(tuned, exit_code=1)["detail"]


def test_a_spec_that_has_moved_is_named(stoker, tuned):
    (stoker.folder / "add.py").rename(stoker.folder / "moved.py")
    assert "kernels/add.cu: its spec, add.py, is not there; name it with --spec" in stoker.refusal(
        "check", tuned
    )


def test_an_estimate_is_never_compared_with_a_measured_time(stoker, tuned):
    assert "time_us" not in stoker.read(tuned)
    stoker.edit(tuned, '"sm_count"', '"time_us": 0.01, "sm_count"')
    result = stoker.check(tuned, "--max-slowdown", "5%", exit_code=0)
    assert "its speed was not compared: that needs a GPU" in result["detail"]
    assert stoker.check(tuned, "--max-slowdown", "5%", "--strict", exit_code=3)["verdict"] == "unknown"


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_nvcc_builds_it_but_only_a_gpu_can_pass_that(stoker, tuned):
    assert "nvcc builds it" in stoker.check(tuned, "--nvcc", exit_code=3)["detail"]


@pytest.mark.parametrize("stored", sorted((Path(__file__).parents[1] / "data/tuned").glob("*/add.cu")))
def test_a_stored_file_of_each_version_passes(stoker, stored):
    assert stoker.check(stored, exit_code=0)["dims"] == {"N": 1027}


def test_tf32_is_recorded_and_every_check_says_so(stoker):
    stoker.write(
        "mm.py",
        'M, N, K = 5, 7, 64\n\n\ndef mm(a: "f32[M, K]", b: "f32[K, N]") -> "f32[M, N]":\n    return a @ b\n',
    )
    rounding = Path(__file__).parents[1] / "data/cases/wrong/matmul_f32_tf32_operands.cu"
    run = stoker(
        "optimize", "mm.py", "--from", rounding, "--allow", "tf32", "--candidates", "1", "-o", "mm.cu"
    )
    assert run.returncode == 0, run.stderr
    assert "cvt.rna.tf32" in stoker.read("mm.cu")
    assert "allows tf32" in stoker.check("mm.cu", exit_code=0)["detail"]
    assert stoker.check(rounding, "--spec", "mm.py", exit_code=1)["reason"] == "mismatch"
    stoker.edit("mm.cu", '"allow": ["tf32"],', "")
    assert stoker.check("mm.cu", exit_code=1)["reason"] == "mismatch"
    assert "expected tf32, not 'fp8'" in stoker.refusal("check", "mm.cu", "--allow", "fp8")
