"""One long run among bad candidates and a failing endpoint, then a resume and a report."""

import resource
import signal
import subprocess
import time
from collections.abc import Callable
from typing import Any

from overnight.endpoint import Endpoint, serve
from overnight.rig import USUAL_FAULTS, Rig, require
from overnight.usage import usage_of

WORKERS = 8
SAMPLES = 4
SAMPLE_SECONDS = 1
FAILING_SHARE = 0.15
THINKING_SECONDS_FOR_EACH = 0.0004  # of the candidates, so that a soak of any length has enough replies

# A frozen worker is only noticed after a minute of silence, so a short soak has none.
FREEZES_ONE_IN = 5000


def timed(work: Callable[[], object]) -> dict[str, float]:
    def children_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    begin, cpu_before = time.monotonic(), children_seconds()
    work()
    return {"seconds": time.monotonic() - begin, "cpu_seconds": children_seconds() - cpu_before}


def run(rig: Rig, seed: int, candidates: int) -> dict[str, Any]:
    script = USUAL_FAULTS | {"FREEZES": FREEZES_ONE_IN if candidates >= FREEZES_ONE_IN else 0}
    rig.simulate(script).options += ["--seed", str(seed)]
    workers = ["--worker", "bin/stoker worker"] * WORKERS
    samples = {}  # the last in each part of the run
    with serve(Endpoint(seed, script, FAILING_SHARE, THINKING_SECONDS_FOR_EACH * candidates)) as endpoint:
        stoker = rig.start("--time", "24h", *workers, *endpoint.options(requests=4))
        while (done := rig.candidates()) < candidates:
            require(stoker.poll() is None, f"it ended early:\n{rig.progress()[-2000:]}")
            if usage := usage_of(stoker.pid):
                samples[done * SAMPLES // candidates] = {
                    "candidates": done,
                    "resident_mb": usage.resident_mb,
                    "files": usage.files,
                    "processes": len(rig.processes()),
                }
            time.sleep(SAMPLE_SECONDS)
        stoker.send_signal(signal.SIGINT)
        summary = rig.finish(stoker)
    # The whole of a command that takes up the journal, checks the champion again and tries one more.
    resume = timed(lambda: rig.finish(rig.start("--candidates", str(summary["candidates"] + 1))))
    report = timed(
        lambda: subprocess.run(
            [rig.program, "report", "run"], cwd=rig.folder, check=True, capture_output=True
        )
    )
    return {
        "candidates": summary["candidates"],
        "samples": list(samples.values()),
        "verdicts": summary["verdicts"],
        "requests": endpoint.requests,
        "failed_requests": endpoint.failures,
        "fates": summary["model"]["fates"],
        "journal_mb": (rig.folder / "run/journal.sqlite").stat().st_size / 1e6,
        "resume": resume,
        "report": report,
    }
