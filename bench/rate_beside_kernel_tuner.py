#!/usr/bin/env python3
"""Candidates a second: stoker's search, and Kernel Tuner on the same kernel and the same settings.

The kernel is the lowering of a cumulative sum. Both start with empty caches, and both check each candidate's
result. It needs a GPU, CuPy and `pip install kernel_tuner`.
Options that it does not know go to `stoker optimize`.
"""

import argparse
import json
import os
import re
import sys
import time
import warnings
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from comparison.job import positive
from searching.runs import ROOT, Subject, add_stoker_option, measurements, optimize

ROWS, COLUMNS = 1024, 4096
SUBJECT = Subject(ROOT / "tests/data/suite/cumsum.py", (f"M={ROWS}", f"N={COLUMNS}"))

# The plan's launch, which Kernel Tuner must be told in its own terms.
LAUNCH = {"grid": ["cdiv(M, ROWS)"], "block": ["THREADS * ROWS"], "args": ["x", "out"]}

Knobs = dict[str, int]


def tried_most(run: Path) -> tuple[str, list[Knobs]]:
    """The design that got the most measurements, and its settings."""
    tried = measurements(run)
    design, _ = Counter(one.design for one in tried).most_common(1)[0]
    return design, [json.loads(one.knobs) for one in tried if one.design == design]


def tuning_arguments(design: str, settings: list[Knobs]) -> dict[str, Any]:
    """For kernel_tuner.tune_kernel. Its macros become the constants that stoker's code expects."""
    found = re.search(r"/\* stoker\n(.*?)\*/", design, re.DOTALL)
    launches = json.loads(found[1])["launches"] if found else []
    if len(launches) != 1 or launches[0] != {"kernel": launches[0]["kernel"], **LAUNCH}:
        sys.exit(f"error: the lowering's launch is no longer {LAUNCH}, but {launches}")

    constants = {"M": ROWS, "N": COLUMNS, **{name: f"tuned_{name}" for name in settings[0]}}
    source = "\n".join(
        [
            "#include <cuda_bf16.h>\n#include <cuda_fp16.h>",
            "using f16 = __half;\nusing bf16 = __nv_bfloat16;",
            (ROOT / "src/compile/prelude.cuh").read_text(),
            *(f"constexpr int {name} = {value};" for name, value in constants.items()),
            design,
        ]
    )
    rows = [
        {"block_size_x": knobs["THREADS"] * knobs["ROWS"], **{f"tuned_{n}": v for n, v in knobs.items()}}
        for knobs in settings
    ]
    listed = {tuple(row.values()) for row in rows}

    def is_listed(parameters: Knobs) -> bool:
        return tuple(parameters[name] for name in rows[0]) in listed

    x = np.random.default_rng(0).standard_normal((ROWS, COLUMNS), np.float32)
    return {
        "kernel_name": launches[0]["kernel"],
        "kernel_source": source,
        "problem_size": ROWS,
        "arguments": [x, np.zeros_like(x)],
        "tune_params": {name: sorted({row[name] for row in rows}) for name in rows[0]},
        "restrictions": is_listed,
        "grid_div_x": ["tuned_ROWS"],
        "answer": [None, np.cumsum(x, axis=1, dtype=np.float64).astype(np.float32)],
        "atol": 0.01,
        "lang": "cupy",
        "compiler_options": ["--std=c++17"],
        "quiet": True,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--candidates", type=positive, default=400, help="of stoker's search (400)")
    parser.add_argument("--one-in", type=positive, default=1, help="of its settings go to Kernel Tuner (1)")
    add_stoker_option(parser)
    arguments, passed_on = parser.parse_known_args()
    with TemporaryDirectory() as folder:
        os.environ.update(
            STOKER_CACHE=f"{folder}/stoker", CUPY_CACHE_DIR=f"{folder}/cupy", CUDA_CACHE_DISABLE="1"
        )
        import kernel_tuner

        run = Path(folder) / "run"
        options = ["--device", "cuda", "--candidates", str(arguments.candidates), *passed_on]
        result = optimize(arguments.stoker, SUBJECT, run, options)
        if result is None:
            sys.exit(1)
        design, settings = tried_most(run)
        searching = result["candidates"] / result["candidates_per_second"]
        print(f"{result['device']}, {os.cpu_count()} cores; {len(settings)} distinct binaries")
        print(f"stoker: {len(settings) / searching:.1f} a second while it searches", end="; ")
        print(f"{len(settings) / result['seconds']:.1f} over the whole command", flush=True)

        warnings.simplefilter("ignore")  # of argument types that it cannot read from the source
        tuning = tuning_arguments(design, settings[:: arguments.one_in])
        begin = time.monotonic()
        tuned, _ = kernel_tuner.tune_kernel(**tuning)
        print(
            f"Kernel Tuner: {len(tuned) / (time.monotonic() - begin):.1f} a second, on {len(tuned)} of them"
        )


if __name__ == "__main__":
    try:
        main()
    except ModuleNotFoundError as missing:
        sys.exit(f"error: {missing}; run: pip install kernel_tuner")
