"""`stoker optimize --weights`, and what `stoker train` refuses. tests/pytorch trains."""

import json
import math
import sqlite3
import statistics
import subprocess
import sys

import pytest
from conftest import BUILD, ROOT


def weights(methods=("one fused pass", "no vectors", "double precision"), **changes):
    """One unit wide: the predicted time grows with the threads of a block, which are the first feature."""
    member = {
        "opcodes": [],
        "words": [[0]] * len(methods),
        "op_input": [[0]] * 17,
        "op_layers": [],
        "launch_input": [[1]] + [[0]] * 70,
        "launch_layers": [{"mix": [[0]] * 4, "back": [[0]] * 2}],
        "score": [[math.log(2)], [0]],
    }
    fields = {
        "stoker_weights": 1,
        "device": "Toy",
        "arch": "sm_90a",
        "beats_estimate": [],
        "floors_us": [0.1, 1],
    }
    words = [f"method: {method}" for method in methods]
    ensemble = {"reach": 3, "padding": -1, "opcodes": [], "words": words, "members": [member]}
    for part in (fields, ensemble, member):
        part.update({name: value for name, value in changes.items() if name in part})
    return json.dumps({**fields, "ensemble": ensemble})


def optimize(stoker, *options):
    usual = "optimize add.py --set N=65536 -o tuned.cu --seed 1 --run run --json"
    run = stoker(*usual.split(), *options)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout), run.stderr


def test_the_first_guesses_follow_the_weights_and_times_stay_the_emulators(stoker):
    stoker.write("w.json", "\ufeff" + weights() + "\r\n")
    result, progress = optimize(stoker, "--weights", "w.json", "--candidates", "10")
    journal = sqlite3.connect(stoker.folder / "run/journal.sqlite")
    guessed = [
        json.loads(k)["BLOCK"]
        for (k,) in journal.execute("SELECT knobs FROM candidates WHERE move = 'guess'")
    ]
    assert guessed.count(64) >= len(guessed) / 2 > 3
    assert result["best_us"] < 10
    assert "learned model" not in progress


def test_with_no_gpu_they_rank_the_families_on_which_they_beat_the_estimate(stoker):
    stoker.write("w.json", weights(beats_estimate=["streams"]))
    result, progress = optimize(stoker, "--weights", "w.json", "--candidates", "6")
    assert "the estimates are the learned model's" in progress
    assert (result["measured"], result["knobs"]["BLOCK"]) == (False, 64)
    assert result["best_us"] / result["start_us"] == pytest.approx((1 + 64) / (1 + 256), rel=0.01)
    assert '"time_us"' not in stoker.read("tuned.cu")

    # Predictions do not compare with the emulator's estimates, so the run begins its timings again.
    plain, _ = optimize(stoker, "--candidates", "2", "--no-weights")
    assert (plain["resumed"], plain["start_us"]) == (0, result["start_us"])
    assert plain["best_us"] < 10


@pytest.mark.parametrize(
    ("options", "is_ranked"),
    [([], True), (["--no-weights"], False), (["--arch", "sm_80"], False)],
)
def test_the_built_in_weights_rank_an_op_of_a_usual_size_on_hopper(stoker, options, is_ranked):
    stoker.edit("add.py", "1027", "262144")
    run = stoker("optimize", "add.py", "-o", "tuned.cu", "--candidates", "1", *options)
    assert run.returncode == 0, run.stderr
    assert ("the estimates are the learned model's" in run.stderr) == is_ranked


def test_where_they_do_not_rank_the_built_in_weights_guide_only_on_request(stoker):
    def settings_tried(folder, *options):
        run = stoker(*f"optimize add.py -o tuned.cu --seed 1 --candidates 8 --run {folder}".split(), *options)
        assert run.returncode == 0, run.stderr
        journal = sqlite3.connect(stoker.folder / folder / "journal.sqlite")
        return journal.execute("SELECT design, knobs FROM candidates ORDER BY id").fetchall()

    usual = settings_tried("usual")
    assert usual == settings_tried("none", "--no-weights")
    assert usual != settings_tried("asked", "--weights", ROOT / "weights/sm_90a.json")


def test_the_built_in_weights_fit_a_run_that_they_were_trained_on(tmp_path):
    """A change of the features that is not followed by a new training shows here."""
    folder = ROOT / "weights"
    subprocess.run(["tar", "-xf", folder / "h200-runs.tar.xz", "h200/gemv_int4"], cwd=tmp_path, check=True)

    def ask(*arguments):
        return json.loads(subprocess.check_output([BUILD / "toy-runs", *arguments], cwd=tmp_path))

    designs = [design for workload in ask("features", "h200")["workloads"] for design in workload["designs"]]
    targets = [target for design in designs for target in design["targets"]]
    assert statistics.correlation(ask("predict", "h200", folder / "sm_90a.json"), targets) > 0.9


def test_no_weights_overrides_a_file(stoker):
    _, progress = optimize(stoker, "--weights", "missing.json", "--no-weights", "--candidates", "1")
    assert "learned model" not in progress


@pytest.mark.parametrize(
    ("changes", "options", "warning"),
    [
        ({"beats_estimate": ["products"]}, [], ""),
        ({"beats_estimate": ["streams"], "methods": ["one fused pass"]}, [], ""),
        ({"beats_estimate": ["streams"], "floors_us": [5, 500]}, [], ""),
        ({"beats_estimate": ["streams"]}, ["--from", "add.cu"], ""),
        (
            {"beats_estimate": ["streams"], "arch": "sm_80"},
            [],
            "were trained on Toy, and may guide poorly on sm_90a",
        ),
    ],
)
def test_elsewhere_the_estimate_ranks(stoker, changes, options, warning):
    stoker.write("w.json", weights(**changes))
    result, progress = optimize(stoker, "--weights", "w.json", "--candidates", "2", *options)
    assert result["best_us"] < 10
    assert "learned model" not in progress
    assert warning in progress


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (weights()[:100], "w.json:1: the weights are not JSON"),
        ("[]", "it is not a file that `stoker train` wrote"),
        (weights(stoker_weights=2), "it has format 2, and this stoker reads format 1"),
        (weights(members=[]), '"members" must be a list of 1 to 64'),
        (weights(launch_input=[[1]] * 70), '"launch_input" must be 71 rows of 1 numbers'),
        (weights(score=[[1e30], [0]]), "none beyond"),
        (weights(arch=90), "type must be string"),
    ],
    ids=range(7),
)
def test_unsound_weights_are_refused(stoker, text, message):
    stoker.write("w.json", text)
    assert message in stoker.refusal("optimize", "add.py", "--weights", "w.json")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing", "missing: cannot look for earlier runs here"),
        (".", "there is no run in ."),
        (". -o add.py", "add.py: cannot write the weights here: it exists, and does not hold weights"),
        (". -o add.py/w.json", "add.py is not a folder"),
        (". --folds 1", "--folds: expected 0, or from 2 to 1000"),
        (". --without layers", "--without: expected pruning, padding or attention"),
    ],
)
def test_training_names_what_is_wrong(stoker, arguments, message):
    assert message in stoker.refusal("train", *arguments.split())


def test_training_without_pytorch_names_the_cure_and_keeps_earlier_weights(stoker):
    stoker.write("weights.json", weights())
    stoker.edit("add.py", "1027", "65536")
    subprocess.run([BUILD / "toy-runs", "write", "run", "add.py", "20"], cwd=stoker.folder, check=True)
    stoker.write("bare", f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    (stoker.folder / "bare").chmod(0o755)
    run = stoker("train", "run", STOKER_PYTHON=str(stoker.folder / "bare"))
    assert run.returncode == 3
    assert "it has no PyTorch. Set STOKER_PYTHON" in run.stderr
    assert stoker.read("weights.json") == weights()
