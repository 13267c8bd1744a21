"""The benchmarks of the search, as far as they go with no GPU."""

import os
import subprocess
import sys

import pytest
import rate_beside_kernel_tuner as rate
from measurements_needed import curves_of, describe_arrivals, ratio_after, typical_count
from searching.runs import ROOT, Measurement, read_subjects


def bench(script, *arguments, tmp_path):
    (tmp_path / "list").write_text("# a comment\n\ntests/data/suite/cumsum.py M=8 N=512\n")
    options = [tmp_path / "runs", "--list", tmp_path / "list", "--device", "cpu", *arguments]
    environment = os.environ | {"STOKER_CACHE": str(tmp_path / "cache")}
    done = subprocess.run(
        [sys.executable, ROOT / "bench" / script, *options], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", ["training_set.txt", "held_out_set.txt"])
def test_the_lists_name_specs_that_exist_and_no_run_twice(name):
    subjects = read_subjects(ROOT / "bench" / name)
    assert all(subject.spec.is_file() for subject in subjects)
    assert len({subject.name for subject in subjects}) == len(subjects)


def test_one_lucky_timing_is_no_arrival():
    def run(*timings):
        return [Measurement("design", knobs, time_us) for knobs, time_us in timings]

    searches = {
        "lucky": [run(("a", 100), ("b", None), ("c", 101))],
        "slow": [run(("a", 110)), run(("a", 111)), run(("c", 102))],
    }
    curves = curves_of(searches, best_us=100)
    assert describe_arrivals(curves["lucky"]) == "3 (3)"
    assert describe_arrivals(curves["slow"]) == "never (1, never, never)"
    assert [typical_count(curves[name], candidates=50) for name in searches] == [3, 50]
    assert [ratio_after(curves["lucky"], count) for count in (2, 9)] == pytest.approx([1.1, 1.015])


def test_counts_on_the_emulator_are_marked(tmp_path):
    output = bench(
        "measurements_needed.py", "--candidates", "3", "--seeds", "1", "--jobs", "2", tmp_path=tmp_path
    )
    assert output.startswith("cumsum-M8-N512: ")
    assert output.splitlines()[0].endswith("; estimates, not measurements")


def test_gathered_settings_become_kernel_tuners_space(tmp_path):
    first = bench("gather.py", "--candidates", "5", "--each", "600", tmp_path=tmp_path)
    assert first.startswith("cumsum-M8-N512: 5 settings in")
    assert bench("gather.py", "--seconds", "0", tmp_path=tmp_path) == first

    design, settings = rate.tried_most(tmp_path / "runs/cumsum-M8-N512")
    tuning = rate.tuning_arguments(design, settings)
    tuned = {f"tuned_{name}": value for name, value in settings[0].items()}
    threads = settings[0]["THREADS"] * settings[0]["ROWS"]
    assert tuning["restrictions"]({"block_size_x": threads, **tuned})
    assert not tuning["restrictions"]({"block_size_x": threads + 32, **tuned})
    assert "constexpr int THREADS = tuned_THREADS;" in tuning["kernel_source"]
