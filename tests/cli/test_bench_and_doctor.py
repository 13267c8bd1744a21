import json
import shutil


def test_bench_times_only_what_passes_and_labels_estimates(stoker):
    first, wrong, again = stoker.results(
        "bench", "add.cu", "wrong.cu", "add.cu", "--spec", "add.py", exit_code=1
    )
    assert first["measured"] is False and first["time_us"] >= first["floor_us"]
    assert wrong["verdict"] == "fail" and "time_us" not in wrong
    assert (again["speedup"], again["improvement"]) == (1, False)

    run = stoker("bench", "add.cu", "--spec", "add.py")
    assert run.returncode == 0
    assert run.stdout.splitlines()[1].split()[:4] == ["add.cu", f"{first['time_us']:.2f}", "us", "(estimate)"]


def test_bench_compares_a_tuned_file_with_a_plain_one(stoker, tuned):
    results = stoker.results("bench", "add.cu", tuned, "--spec", "add.py", "--set", "N=1031", exit_code=0)
    assert results[1]["speedup"] == 1


def test_doctor_tries_a_kernel(stoker):
    run = stoker("doctor", "--json")
    report = json.loads(run.stdout)
    assert (run.returncode, report["ready"]) == (0, True)
    assert report["parts"]["emulator"]["detail"].endswith("a small kernel passes")
    assert not report["parts"]["gpu"]["ok"]


def test_doctor_names_each_cure(stoker):
    stoker.program = shutil.copy(stoker.program, stoker.folder)
    nowhere = str(stoker.folder / "add.py" / "nowhere")
    run = stoker("doctor", STOKER_PYTHON=nowhere, STOKER_CUDA_ROOT=nowhere, STOKER_CACHE=nowhere)
    assert run.returncode == 3
    lines = {line.split()[0]: line for line in run.stdout.splitlines()}
    cures = {
        "python": "STOKER_PYTHON",
        "nvrtc": "STOKER_CUDA_ROOT",
        "emulator": "scripts/setup",
        "cache": "STOKER_CACHE",
    }
    for part, cure in cures.items():
        assert lines[part].split()[1] == "missing" and cure in lines[part]
