"""Runs under scripts/local-cluster: real Slurm, sshd, NVRTC and emulator."""

import json
import os
import shlex
import signal
import subprocess
from pathlib import Path
from typing import Any

from overnight.rig import Rig, require, wait_until

SBATCH_EXAMPLE = Path(__file__).resolve().parents[2] / "docs/examples/overnight.sbatch"
NODE_CORES = 2  # as scripts/local-cluster has it; each node also has one make-believe GPU

# With more settings than the lowerings of so small an op have.
KERNEL = """/* stoker
{"format": 1,
 "knobs": {"BLOCK": {"value": 32, "choices": [32, 64, 96, 128, 160, 192, 224, 256]},
           "ITEMS": {"value": 1, "choices": [1, 2, 3, 4, 5, 6, 7, 8]}},
 "launches": [{"kernel": "add", "grid": ["cdiv(N, BLOCK * ITEMS)"], "block": ["BLOCK"],
               "args": ["a", "b", "out"]}]}
*/
__global__ void add(const float* a, const float* b, float* out) {
  for (int item = 0; item < ITEMS; ++item) {
    const int i = (blockIdx.x * ITEMS + item) * BLOCK + threadIdx.x;
    if (i < N) out[i] = a[i] + b[i];
  }
}
"""


def slurm(*arguments: str) -> str:
    return subprocess.run(arguments, check=True, capture_output=True, text=True).stdout.strip()


def jobs(states: str = "PENDING,RUNNING") -> list[str]:
    return slurm("squeue", "--noheader", "--format=%i", f"--states={states}").split()


def cancel_in_mid_run(rig: Rig) -> dict[str, Any]:
    """Two workers by --slurm and one by ssh, whose login prints a banner."""
    login = f"echo Welcome; exec {shlex.quote(str(rig.program))} worker"
    ssh = f"ssh -F {shlex.quote(os.environ['CLUSTER_SSH_CONFIG'])} gpubox {shlex.quote(login)}"
    stoker = rig.start("--slurm", "2", "--worker", ssh, "--candidates", "30")
    wait_until(lambda: rig.progress().count("has joined") >= 3, "three workers")
    rig.await_candidates(stoker, 3)
    slurm("scancel", jobs("RUNNING")[0])
    cancelled_at = rig.candidates()
    summary = rig.finish(stoker)
    require("will be started again" in rig.progress(), "the cancelled worker was not missed")
    require(summary["verdicts"] == {"pass": 30}, f"a candidate was blamed: {summary['verdicts']}")
    wait_until(lambda: not jobs(), "its jobs to end")
    check = subprocess.run([rig.program, "check", rig.output, "--device", "cpu"], capture_output=True)
    require(check.returncode == 0, "the output does not pass the check")
    return {"cancelled_at": cancelled_at, "joins": rig.progress().count("has joined"), **summary["verdicts"]}


def kill_while_queued(rig: Rig) -> dict[str, Any]:
    """Three workers want the two GPUs, and then the command is killed."""
    srun = f"srun --unbuffered --gpus=1 {shlex.quote(str(rig.program))} worker"
    stoker = rig.start("--time", "1h", *["--worker", srun] * 3)
    wait_until(lambda: len(jobs("RUNNING")) == 2 and jobs("PENDING"), "a worker to queue")
    rig.await_candidates(stoker, 1)
    stoker.send_signal(signal.SIGKILL)
    stoker.communicate()
    return {"seconds_to_an_empty_queue": wait_until(lambda: not jobs(), "its jobs to end")}


def requeue(rig: Rig) -> dict[str, Any]:
    """The sbatch example, with what this cluster has."""
    environment = rig.environment | {"STOKER": str(rig.program), "STOKER_DEVICE": "cpu"}
    options = [
        "--parsable",
        "--gpus=1",
        f"--cpus-per-gpu={NODE_CORES}",
        "--output=batch.out",
        "--error=batch.log",
    ]
    job = subprocess.run(
        ["sbatch", *options, SBATCH_EXAMPLE, "add.py", "--from", "start.cu", "--candidates", "16", "--json"],
        cwd=rig.folder,
        env=environment,
        check=True,
        capture_output=True,
        text=True,
    ).stdout.strip()
    run = f"runs/{job}"
    wait_until(lambda: rig.query("SELECT id FROM champions", run), "the job's first kernel")
    slurm("scontrol", "requeue", job)
    wait_until(lambda: jobs("PENDING"), "the job to be queued again")
    slurm("scontrol", "update", f"jobid={job}", "StartTime=now")
    wait_until(lambda: not jobs("PENDING,RUNNING,COMPLETING"), "the job to end")
    printed = (rig.folder / "batch.out").read_text()
    summary = json.loads(printed[printed.rindex('{\n  "output"') :])
    require(summary["resumed"] > 0 and summary["verdicts"] == {"pass": 16}, f"it did not go on: {summary}")
    return {"resumed": summary["resumed"], "candidates": summary["candidates"]}


def run(rig: Rig) -> dict[str, Any]:
    require("CLUSTER_SSH_CONFIG" in os.environ, "run this under scripts/local-cluster")
    (rig.folder / "start.cu").write_text(KERNEL)
    rig.options += ["--from", "start.cu"]
    return {step.__name__: step(rig) for step in (cancel_in_mid_run, kill_while_queued, requeue)}
