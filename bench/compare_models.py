#!/usr/bin/env python3
"""Takes PyTorch models from spec to ModelNew on a GPU, and times each beside torch.compile."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from comparison.results import Result, exit_status, format_table, write_json

BENCH = Path(__file__).resolve().parent
LOG_TAIL = 1500  # characters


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
    parser.add_argument("--no-compile", action="store_true", help="leave the torch.compile peers out")
    return parser.parse_args()


def compare(spec: Path, arguments: argparse.Namespace) -> Result:
    """Each step is a process, so that a fault in one model costs no other's result."""
    tuned, found = (arguments.out / f"{spec.stem}{suffix}" for suffix in (".cu", ".json"))
    optimize = [arguments.stoker, "optimize", spec, "-o", tuned, "--device", "cuda", "--time", arguments.time]
    measure = [sys.executable, "-m", "comparison.model", spec, tuned, found]
    environment = os.environ | {"STOKER_PYTHON": sys.executable}
    found.unlink(missing_ok=True)
    for command in ([*optimize, "--emit", "torch"], [*measure, *["--no-compile"] * arguments.no_compile]):
        run = subprocess.run(
            list(map(str, command)), cwd=BENCH, env=environment, capture_output=True, text=True
        )
        if run.returncode:
            break
    result = Result(**json.loads(found.read_text())) if found.exists() else Result(str(tuned), spec.stem, {})
    if run.returncode:
        result.failures["the job"] = f"ended with status {run.returncode}:\n{run.stderr[-LOG_TAIL:].strip()}"
    return result


def main() -> int:
    arguments = parse_arguments()
    program = shutil.which(arguments.stoker)
    if program is None:
        print(f"error: {arguments.stoker} is not there; build it, or name it with --stoker", file=sys.stderr)
        return 2
    arguments.stoker, arguments.out = Path(program).absolute(), arguments.out.absolute()
    arguments.out.mkdir(parents=True, exist_ok=True)
    results = []
    for spec in arguments.specs:
        results.append(compare(spec.absolute(), arguments))
        print(f"{spec.stem}: {results[-1].summary()}", file=sys.stderr)
        write_json(arguments.out / "results.json", results)
    print(format_table(results))
    return exit_status(results)


if __name__ == "__main__":
    sys.exit(main())
