"""What is installed from the build must work with no help from the checkout."""

import json
import shutil
import subprocess
import sys

import pytest
from conftest import BUILD, ROOT

CUDA = (BUILD / "stoker-runtime/cuda").resolve()


def call(*command, **options):
    run = subprocess.run(command, capture_output=True, text=True, **options)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def install(folder):
    call("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved elsewhere")


def unpack_tarball(folder):
    call("cpack", "-G", "TGZ", "-B", folder, cwd=BUILD)
    (archive,) = folder.glob("stoker-*.tar.gz")
    call("tar", "xf", archive, cwd=folder)
    return folder / archive.name.removesuffix(".tar.gz")


def unpack_deb(folder):
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("dpkg-dev is not installed")
    call("cpack", "-G", "DEB", "-B", folder, cwd=BUILD)
    (package,) = folder.glob("stoker_*.deb")
    depends = call("dpkg-deb", "--field", package, "Depends")
    assert "libllvm" in depends and "python3-venv" in depends
    call("dpkg-deb", "--extract", package, folder / "root")
    return folder / "root/usr"


def settle(stoker, prefix):
    """As a user with NumPy and CUDA does once, so that pip has nothing to fetch."""
    stoker.program = prefix / "bin/stoker"
    stoker.environment = {
        name: stoker.environment[name] for name in ("PATH", "STOKER_CACHE", "CUDA_VISIBLE_DEVICES")
    }
    stoker.environment |= {"HOME": str(stoker.folder / "home"), "STOKER_PYTHON": sys.executable}
    toolkit = stoker.folder / "toolkit"
    for name in ("include", "lib", "lib64"):
        toolkit.mkdir(exist_ok=True)
        (toolkit / name).symlink_to(CUDA / name)
    run = stoker("setup", CUDA_HOME=str(toolkit))
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("deliver", [install, unpack_tarball, unpack_deb])
def test_optimizes_outside_the_checkout(stoker, deliver):
    prefix = deliver(stoker.folder)
    settle(stoker, prefix)
    prompts = prefix / "share/stoker/prompts"
    run = stoker(
        "optimize",
        "add.py",
        "-o",
        "out.cu",
        "--candidates",
        "4",
        "--batch",
        "batch",
        "--prompts",
        prompts,
        "--weights",
        prefix / "share/stoker/weights/sm_90a.json",
        "--json",
    )
    assert run.returncode == 0, run.stderr
    assert "on the emulator" in json.loads(run.stdout)["checked"]
    assert any("def add(" in request.read_text() for request in stoker.folder.glob("batch/requests/*"))
    assert stoker("report", "batch").returncode == 0
    assert stoker("--version").stdout.startswith("stoker 0.")


def test_uses_the_cuda_that_setup_chose(stoker):
    prefix = install(stoker.folder)
    assert f"{ROOT}/.venv".encode() not in (prefix / "bin/stoker").read_bytes()
    settle(stoker, prefix)
    # A library that cannot be loaded shows which one was tried.
    for name in ("lib", "lib64"):
        (stoker.folder / "toolkit" / name).unlink()
    stoker.write("toolkit/lib/libnvrtc.so.13", "")
    assert (
        "toolkit/lib/libnvrtc.so.13"
        in json.loads(stoker("doctor", "--json").stdout)["parts"]["nvrtc"]["detail"]
    )


def test_the_cmake_package_adds_checks_to_ctest(stoker, tuned):
    prefix = install(stoker.folder)
    settle(stoker, prefix)
    stoker.write(
        "CMakeLists.txt",
        """cmake_minimum_required(VERSION 3.16)
        project(user NONE)
        find_package(stoker 0.1 REQUIRED)
        enable_testing()
        stoker_add_check(right KERNELS kernels)
        stoker_add_check(wrong KERNELS add.cu wrong.cu SPEC add.py OPTIONS --set N=64)
        """,
    )
    call("cmake", "-S", ".", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=stoker.folder)
    stoker.program = "ctest"
    run = stoker("--test-dir", "build", "--output-on-failure")
    assert "1 tests failed out of 2" in run.stdout and "2 - wrong (Failed)" in run.stdout
    assert "1 passed, 1 failed" in run.stdout
