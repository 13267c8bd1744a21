"""Short forms of the campaigns, and other trials that need their simulated compiler and workers."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from overnight import ceiling, kills, soak
from overnight.endpoint import Endpoint, serve
from overnight.rig import SPEC, Rig, wait_until

BUILD = Path(os.environ.get("STOKER_BUILD", Path(__file__).resolve().parents[2] / "build"))


@pytest.fixture
def rig(tmp_path):
    with Rig(BUILD, tmp_path) as made:
        yield made


def test_kills_lose_nothing(rig):
    figures = kills.run(rig, 1, 5, [signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGHUP])
    assert figures["replies"] > 0


def test_a_soak_meets_each_kind_of_fault(rig):
    figures = soak.run(rig, 1, 600)
    assert {"pass", "mismatch", "compile_error"} <= set(figures["verdicts"])


def test_many_workers_share_the_work(rig):
    assert ceiling.run(rig, 1, 16, 100)["files"] < 16 * 4 + 8 * os.cpu_count() + 30


def test_no_child_outlives_a_kill(rig):
    """Neither the spec nor the queued command reads its input, and the second ignores SIGTERM."""
    (rig.folder / "add.py").write_text('import time\nopen("tracing", "w")\ntime.sleep(3600)\n' + SPEC)
    stoker = rig.start("--worker", "trap '' TERM; touch queued; sleep 3600")
    wait_until(lambda: (rig.folder / "tracing").exists() and (rig.folder / "queued").exists(), "both")
    stoker.kill()
    wait_until(lambda: not rig.processes(), "its children to end")


def test_it_ends_near_the_floor_or_after_a_stall(rig):
    rig.simulate({})
    assert rig.finish(rig.start("--stop-stalled", "0.2s"))["ending"] == "stalled"
    assert rig.finish(rig.start("--stop-within", f"{10**12}%", "--time", "1h"))["ending"] == "floor"


def test_slurm_is_the_short_form_of_srun(rig):
    rig.simulate({})
    srun = rig.folder / "bin/srun"
    srun.write_text('#!/bin/sh\necho "$@" >> asked\nwhile [ "${1#--}" != "$1" ]; do shift; done\nexec "$@"\n')
    srun.chmod(0o755)
    rig.environment["PATH"] = f"{srun.parent}:{os.environ['PATH']}"
    assert rig.finish(rig.start("--slurm", "2", "--candidates", "30"))["verdicts"] == {"pass": 30}
    asked = (rig.folder / "asked").read_text().splitlines()
    assert len(asked) == 2
    assert asked[0].startswith("--unbuffered ") and asked[0].endswith(f" {rig.program} worker --device cpu")


def test_several_specs_share_one_allowance(rig):
    rig.simulate({})
    (rig.folder / "other.py").write_text(SPEC)
    with serve(Endpoint(1, {}, failing=0)) as endpoint:
        rig.options = ["other.py", "--device", "cpu", *endpoint.options(requests=1)]
        stoker = rig.start("--max-tokens", "66000", "--reply-tokens", "7000", "--candidates", "200")
        results = rig.finish(stoker)["results"]
    spent = [result["model"]["input_tokens"] + result["model"]["output_tokens"] for result in results]
    assert all(0 < tokens <= 33000 for tokens in spent), spent


FILL_THE_DISK = """
mount -t tmpfs -o size=16m disk disk || exit 77
"$@" --time 1h 2> first.log &
until [ -e disk/add.cu ]; do sleep 0.05; done
cat /dev/zero > disk/filler
wait $!
echo $? > first.code
cp disk/add.cu first.cu
"$@" 2> second.log
rm disk/filler
exec "$@" --stop-stalled 0.1s
"""


def test_it_goes_on_after_a_full_disk(rig):
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode != 0:
        pytest.skip("a small disk needs a mount namespace")
    rig.simulate({})
    (rig.folder / "disk").mkdir()
    stoker = [rig.program, "optimize", "add.py", "--device", "cpu", "--from", "start.cu", "--json"]
    stoker += ["--run", "disk/run", "-o", "disk/add.cu"]
    run = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", FILL_THE_DISK, "sh", *stoker],
        cwd=rig.folder,
        env=rig.environment,
        capture_output=True,
        timeout=600,
    )
    if run.returncode == 77:
        pytest.skip("a small disk cannot be mounted")
    assert (rig.folder / "first.code").read_text() == "3\n"
    assert "--run disk/run goes on from here" in (rig.folder / "first.log").read_text()
    assert "add_launch" in (rig.folder / "first.cu").read_text()
    assert "is full" in (rig.folder / "second.log").read_text()
    assert json.loads(run.stdout)["resumed"] > 0
