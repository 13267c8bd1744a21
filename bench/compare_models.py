#!/usr/bin/env python3
"""Takes PyTorch models from spec to ModelNew on a GPU, and times each beside torch.compile."""

import argparse
import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from comparison.job import default_jobs, positive, run_logged
from comparison.results import Result, exit_status, format_table, write_json

BENCH = Path(__file__).resolve().parent


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    specs = sorted((BENCH / "models").glob("*.py"))
    parser.add_argument(
        "specs", nargs="*", type=Path, default=specs, help="in KernelBench's form (bench/models)"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="for the kernels and results.json"
    )
    parser.add_argument("--stoker", default=BENCH.parent / "build/stoker", help="the program (build/stoker)")
    parser.add_argument("--time", default="25s", help="of each search (25s)")
    parser.add_argument(
        "--searches", type=positive, default=1, help="at once; they take turns on the GPU (1)"
    )
    parser.add_argument("--no-compile", action="store_true", help="leave the torch.compile peers out")
    return parser.parse_args()


def failure_of(*command: object) -> str | None:
    """Each step is a process, so that a fault in one model costs no other's result."""
    with TemporaryDirectory() as folder:
        return run_logged(list(map(str, command)), Path(folder), timeout=None)


def search(spec: Path, arguments: argparse.Namespace) -> str | None:
    options = ["-o", arguments.out / f"{spec.stem}.cu", "--device", "cuda", "--time", arguments.time]
    return failure_of(arguments.stoker, "optimize", spec, *options, "--emit", "torch")


def measure(spec: Path, failure: str | None, arguments: argparse.Namespace) -> Result:
    tuned, found = (arguments.out / f"{spec.stem}{suffix}" for suffix in (".cu", ".json"))
    found.unlink(missing_ok=True)
    options = ["--no-compile"] * arguments.no_compile
    failure = failure or failure_of(sys.executable, "-m", "comparison.model", spec, tuned, found, *options)
    result = Result(**json.loads(found.read_text())) if found.exists() else Result(str(tuned), spec.stem, {})
    if failure:
        result.failures["the job"] = failure
    return result


def main() -> int:
    arguments = parse_arguments()
    program = shutil.which(arguments.stoker)
    if program is None:
        print(f"error: {arguments.stoker} is not there; build it, or name it with --stoker", file=sys.stderr)
        return 2
    arguments.stoker, arguments.out = Path(program).absolute(), arguments.out.absolute()
    arguments.out.mkdir(parents=True, exist_ok=True)
    os.environ["STOKER_PYTHON"] = sys.executable
    specs = [spec.absolute() for spec in arguments.specs]
    with ThreadPoolExecutor(arguments.searches) as pool:
        failures = list(pool.map(partial(search, arguments=arguments), specs))
    results = []
    with ThreadPoolExecutor(default_jobs()) as pool:
        for result in pool.map(partial(measure, arguments=arguments), specs, failures):
            results.append(result)
            print(f"{result.op}: {result.summary()}", file=sys.stderr)
            write_json(arguments.out / "results.json", results)
    print(format_table(results))
    return exit_status(results)


if __name__ == "__main__":
    sys.exit(main())
