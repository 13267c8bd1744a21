"""A spec that cannot be traced, as its own reference."""

import json
import shutil
from pathlib import Path

import pytest

SAMPLES = Path(__file__).resolve().parents[1] / "data/untraced"


@pytest.fixture
def spectrum(stoker):
    for name in ("spectrum.py", "spectrum.cu"):
        shutil.copy(SAMPLES / name, stoker.folder / name)
    return stoker


def test_with_no_start_the_error_names_the_way_round(spectrum):
    for command in ("optimize", "show"):
        message = spectrum.refusal(command, "spectrum.py")
        assert "spectrum.py:9: cannot trace np.fft.rfft" in message
        assert "--llm or --from" in message


def test_a_start_is_tuned_and_every_result_says_what_the_reference_was(spectrum):
    run = spectrum("optimize", "spectrum.py", "--from", "spectrum.cu", "-o", "out/tuned.cu", "--json")
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout)["reference"] == "function"
    words = "the spec's own function, with a tolerance from runs in lower precision (spectrum.py:9: "
    assert words in run.stderr
    assert words in spectrum.read("out/tuned.cu")

    result = spectrum.check("out/tuned.cu", exit_code=0)
    assert result["reference"] == "function"
    assert words in result["detail"]
    spectrum.edit("spectrum.py", "** 2", "** 2 * 1.05")
    assert spectrum.check("out/tuned.cu", exit_code=1)["reason"] == "mismatch"


def test_a_model_writes_the_first_kernel(spectrum):
    command = (
        "optimize",
        "spectrum.py",
        "--batch",
        "batch",
        "--model",
        "any",
        "--requests",
        "1",
        "-o",
        "tuned.cu",
    )
    run = spectrum(*command)
    assert run.returncode == 3
    assert "1 requests wait" in run.stderr
    (request,) = (spectrum.folder / "batch/requests").glob("*.txt")
    assert "could not be traced" in request.read_text()
    spectrum.write(f"batch/replies/{request.name}", f"```cuda\n{spectrum.read('spectrum.cu')}```\n")
    run = spectrum(*command)
    assert run.returncode == 0, run.stderr
    assert "the spec's own function" in run.stdout


def test_large_dims_are_reduced_on_the_emulator(spectrum):
    spectrum.edit("spectrum.py", "3, 24", "1000000, 24")
    result = spectrum.check("spectrum.cu", "--spec", "spectrum.py", exit_code=0)
    assert (result["coverage"], result["reference"]) == ("reduced", "function")


def test_the_function_sees_no_key_and_may_print(spectrum):
    spectrum.edit(
        "spectrum.py",
        "    return",
        "    import os\n    print(x)\n    assert 'OPENAI_API_KEY' not in os.environ\n    return",
    )
    run = spectrum("check", "spectrum.cu", "--spec", "spectrum.py", OPENAI_API_KEY="sk-test")
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("while x.any(): pass", "spectrum.py:9: its runs have not ended after 1 s"),
        ("if np.abs(x).max() > 2: raise ValueError('too loud')", "spectrum.py:9: ValueError: too loud"),
        ("if np.abs(x).max() > 2: __import__('os')._exit(7)", "Python ended while it ran the spec"),
    ],
)
def test_a_function_with_no_result_on_standard_inputs_is_an_error(spectrum, statement, message):
    spectrum.edit("spectrum.py", "    return", f"    {statement}\n    return")
    arguments = ("check", "spectrum.cu", "--spec", "spectrum.py", "--set", "B=20")
    assert message in spectrum.refusal(*arguments, STOKER_REFERENCE_SECONDS="1")
