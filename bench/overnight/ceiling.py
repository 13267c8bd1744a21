"""How many candidates a second `stoker optimize` could hand out, if nothing else held it up."""

import signal
import time
from typing import Any

from overnight.rig import Rig, wait_until
from overnight.usage import Usage, usage_of

WORK_MS = 17  # what an H100 takes for a memory-bound candidate
WARM_UP_CANDIDATES = 200


def run(rig: Rig, seed: int, workers: int, candidates: int) -> dict[str, Any]:
    # With no relay between, whose work would be another machine's.
    rig.simulate({"WORK_MS": WORK_MS}).options += ["--worker", "exec bin/stoker-emulator"] * workers
    stoker = rig.start("--time", "1h", "--seed", str(seed))

    def sample() -> tuple[float, int, Usage]:
        while not (usage := usage_of(stoker.pid)):
            rig.await_candidates(stoker, 1)
        return time.monotonic(), rig.candidates(), usage

    wait_until(lambda: rig.progress().count("has joined") == workers, "the workers to join")
    rig.await_candidates(stoker, WARM_UP_CANDIDATES)
    begin, first, before = sample()
    rig.await_candidates(stoker, candidates)
    end, last, after = sample()
    stoker.send_signal(signal.SIGINT)
    rig.finish(stoker)

    done = last - first
    busiest = max(
        seconds - before.thread_seconds.get(name, 0) for name, seconds in after.thread_seconds.items()
    )
    return {
        "workers": workers,
        "candidates_per_second": done / (end - begin),
        "cpu_ms_for_each": 1000 * (after.cpu_seconds - before.cpu_seconds) / done,
        "busiest_thread_ms_for_each": 1000 * busiest / done,
        "resident_mb": after.resident_mb,
        "files": after.files,
    }
