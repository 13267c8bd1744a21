"""Runs the built `stoker`, from $STOKER_BUILD or build/, as a user would."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "tests/data/cases"
BUILD = Path(os.environ.get("STOKER_BUILD", ROOT / "build")).resolve()


class Stoker:
    def __init__(self, folder, cache):
        self.folder = folder
        self.program = BUILD / "stoker"
        # With no GPU in sight, every machine gives the same results.
        self.environment = os.environ | {"STOKER_CACHE": str(cache), "CUDA_VISIBLE_DEVICES": ""}

    def __call__(self, *arguments, **environment):
        return subprocess.run(
            [self.program, *arguments],
            cwd=self.folder,
            env=self.environment | environment,
            capture_output=True,
            encoding="utf-8",
            timeout=600,
        )

    def results(self, *arguments, exit_code):
        run = self(*arguments, "--json")
        assert run.returncode == exit_code, run.stdout + run.stderr
        return json.loads(run.stdout)["results"]

    def check(self, *arguments, exit_code):
        (result,) = self.results("check", *arguments, exit_code=exit_code)
        return result

    def refusal(self, *arguments, **environment):
        run = self(*arguments, **environment)
        assert (run.returncode, run.stdout) == (2, ""), run.stderr
        return run.stderr

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())

    def read(self, name):
        return (self.folder / name).read_text(encoding="utf-8")

    def edit(self, name, old, new):
        assert old in self.read(name)
        self.write(name, self.read(name).replace(old, new))


def with_samples(folder, cache):
    """A folder that holds add.py, and add.cu and wrong.cu for it."""
    stoker = Stoker(folder, cache)
    stoker.write("add.py", 'N = 1027\n\n\ndef add(a: "f32[N]", b: "f32[N]") -> "f32[N]":\n    return a + b\n')
    shutil.copy(CASES / "right/add_vector_loads_scalar_tail.cu", folder / "add.cu")
    stoker.write("wrong.cu", stoker.read("add.cu").replace("p.y + q.y", "p.y - q.y"))
    return stoker


@pytest.fixture(scope="session")
def compile_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def stoker(tmp_path, compile_cache):
    return with_samples(tmp_path, compile_cache)


@pytest.fixture(scope="session")
def tuned_text(tmp_path_factory, compile_cache):
    stoker = with_samples(tmp_path_factory.mktemp("tuned"), compile_cache)
    run = stoker(
        "optimize",
        "add.py",
        "--set",
        "N=1031",
        "--from",
        "add.cu",
        "--candidates",
        "1",
        "-o",
        "kernels/add.cu",
    )
    assert run.returncode == 0, run.stderr
    return stoker.read("kernels/add.cu")


@pytest.fixture
def tuned(stoker, tuned_text):
    """The path of a tuned file that was made from add.cu, with --set N=1031."""
    stoker.write("kernels/add.cu", tuned_text)
    return "kernels/add.cu"
