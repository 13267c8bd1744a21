#!/usr/bin/env python3
"""Times random settings of many ops and shapes, as data for `stoker train`.

The same command goes on where it stopped. Options that it does not know go to `stoker optimize`.
"""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from searching.runs import RESULT, ROOT, Subject, add_jobs_option, add_stoker_option, optimize, read_subjects


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path, help="gets a run for each op and shape")
    parser.add_argument("--list", type=Path, default=ROOT / "bench/training_set.txt")
    parser.add_argument("--candidates", type=int, default=400, help="for each run (400)")
    parser.add_argument("--each", type=int, default=15, help="the most seconds for a run, times --jobs (15)")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no run after this long")
    add_jobs_option(parser)
    add_stoker_option(parser)
    arguments, passed_on = parser.parse_known_args()

    begin = time.monotonic()
    limits = ["--candidates", str(arguments.candidates), "--time", str(arguments.each * arguments.jobs)]

    def gather(subject: Subject) -> bool:
        run = arguments.folder / subject.name
        if time.monotonic() - begin > arguments.seconds and not (run / RESULT).exists():
            print(f"{subject.name}: out of time; the same command goes on", flush=True)
            return True
        result = optimize(
            arguments.stoker, subject, run, ["--strategy", "random", "--no-weights", *limits, *passed_on]
        )
        if result is not None:
            print(f"{subject.name}: {result['candidates']} settings in {result['seconds']:.1f} s", flush=True)
        return result is not None

    with ThreadPoolExecutor(arguments.jobs) as pool:
        ended_well = list(pool.map(gather, read_subjects(arguments.list)))
    return 0 if all(ended_well) else 1


if __name__ == "__main__":
    sys.exit(main())
