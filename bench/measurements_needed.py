#!/usr/bin/env python3
"""Counts the measurements that a search needs to come within 2% of the best known time.

It compares blind chains, the cost model that learns within a run, and that model with trained weights.
The same command goes on where it stopped. Options that it does not know go to `stoker optimize`.
"""

import argparse
import json
import math
import statistics
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, product
from pathlib import Path
from typing import Any

from comparison.job import positive
from searching.runs import (
    ROOT,
    Measurement,
    Subject,
    add_jobs_option,
    add_stoker_option,
    measurements,
    optimize,
    read_subjects,
)

NEAR = 1.02
MARKS = (10, 30, 100, 300)

Runs = list[list[Measurement]]  # one for each seed
Curve = list[float]  # the best time so far over the best known, after each measurement


def curves_of(searches: dict[str, Runs], best_us: float) -> dict[str, list[Curve]]:
    """One lucky timing must not count as an arrival, so a setting's time is the median of all its timings."""
    timings = defaultdict(list)
    for runs in searches.values():
        for run in runs:
            for one in run:
                timings[one.design, one.knobs].append(one.time_us or math.inf)

    def curve(run: list[Measurement]) -> Curve:
        return list(accumulate((statistics.median(timings[o.design, o.knobs]) / best_us for o in run), min))

    return {name: [curve(run) for run in runs] for name, runs in searches.items()}


def arrival(curve: Curve) -> float:
    return next((count for count, ratio in enumerate(curve, 1) if ratio <= NEAR), math.inf)


def describe_arrivals(curves: list[Curve]) -> str:
    """The median over the seeds, which is "never" where half of them or more never came near; then each."""
    counts = sorted(map(arrival, curves))
    median, *each = ("never" if math.isinf(n) else f"{n:g}" for n in [statistics.median(counts), *counts])
    return f"{median} ({', '.join(each)})"


def typical_count(curves: list[Curve], candidates: int) -> float:
    """The median over the seeds, where a run that never came near counts as its candidates."""
    return statistics.median(min(arrival(curve), candidates) for curve in curves)


def ratio_after(curves: list[Curve], count: int) -> float:
    return statistics.geometric_mean(curve[:count][-1] for curve in curves)


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path, help="gets all the runs")
    parser.add_argument("--list", type=Path, default=ROOT / "bench/held_out_set.txt")
    parser.add_argument("--weights", type=Path, help="from `stoker train`")
    parser.add_argument("--candidates", type=positive, default=300, help="for each run (300)")
    parser.add_argument("--seeds", type=positive, default=3, help="runs of each kind on each op (3)")
    add_jobs_option(parser)
    add_stoker_option(parser)
    arguments, passed_on = parser.parse_known_args()
    if arguments.weights and not arguments.weights.is_file():
        parser.error(f"{arguments.weights}: no such file")
    return arguments, passed_on


def main() -> int:
    arguments, passed_on = parse_arguments()
    kinds = {"blind": ["--strategy", "metropolis", "--no-weights"], "guided": ["--no-weights"]}
    seen = []
    if arguments.weights:
        kinds["weights"] = ["--weights", str(arguments.weights)]
        seen = json.loads(arguments.weights.read_text())["op_names"]

    def search(seed: int, subject: Subject, kind: str) -> tuple[dict[str, Any], list[Measurement]] | None:
        run = arguments.folder / subject.name / f"{kind}-{seed}"
        limits = ["--candidates", str(arguments.candidates), "--seed", str(seed)]
        result = optimize(arguments.stoker, subject, run, [*kinds[kind], *limits, *passed_on])
        return None if result is None else (result, measurements(run))

    subjects = read_subjects(arguments.list)
    keys = list(product(range(arguments.seeds), subjects, kinds))
    with ThreadPoolExecutor(arguments.jobs) as pool:
        done = {
            key: ended
            for key, ended in zip(keys, pool.map(lambda key: search(*key), keys), strict=True)
            if ended
        }
    if len(done) < len(keys):
        return 1

    everything: dict[str, list[Curve]] = defaultdict(list)
    counts: dict[str, list[float]] = defaultdict(list)
    for subject in subjects:
        results = [result for key, (result, _) in done.items() if key[1] == subject]
        # Winners are timed afresh, so theirs are the times that owe least to luck.
        best_us = min(result["best_us"] for result in results)
        searches = {kind: [done[seed, subject, kind][1] for seed in range(arguments.seeds)] for kind in kinds}
        remarks = [] if results[0]["measured"] else ["estimates, not measurements"]
        remarks += ["the weights were trained on this op"] if results[0]["op"] in seen else []
        print("; ".join([f"{subject.name}: {best_us:.2f} us on {results[0]['device']}", *remarks]))
        for kind, curves in curves_of(searches, best_us).items():
            print(f"  {kind}: {describe_arrivals(curves)}")
            everything[kind] += curves
            counts[kind].append(typical_count(curves, arguments.candidates))

    print(f'The geometric mean of the medians, with "never" as {arguments.candidates}:')
    for kind, medians in counts.items():
        print(f"  {kind}: {statistics.geometric_mean(medians):.0f}")
    print(f"The best so far over the best known, after {', '.join(map(str, MARKS))} measurements:")
    for kind, curves in everything.items():
        print(f"  {kind}:", *(f"{ratio_after(curves, count):.3f}" for count in MARKS))
    return 0


if __name__ == "__main__":
    sys.exit(main())
