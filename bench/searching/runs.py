"""Runs of `stoker optimize`, and what their journals hold."""

import argparse
import json
import os
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from comparison.job import positive

ROOT = Path(__file__).resolve().parents[2]
RESULT = "result.json"  # in a run's folder, once it has ended well


@dataclass(frozen=True)
class Subject:
    spec: Path
    dims: tuple[str, ...] = ()  # as --set takes them

    @property
    def name(self) -> str:
        return "-".join([self.spec.stem, *(dim.replace("=", "") for dim in self.dims)])


@dataclass(frozen=True)
class Measurement:
    """A candidate that the device ran."""

    design: str  # its text
    knobs: str  # JSON
    time_us: float | None  # None if it failed there


def read_subjects(path: Path) -> list[Subject]:
    """Each line has a spec, from the repository's root, and then its dims."""
    try:
        lines = [shlex.split(line, comments=True) for line in path.read_text("utf-8-sig").splitlines()]
    except (OSError, ValueError) as error:
        sys.exit(f"error: {path}: {error}")
    return [Subject(ROOT / words[0], tuple(words[1:])) for words in lines if words]


def add_stoker_option(parser: argparse.ArgumentParser) -> None:
    build = Path(os.environ.get("STOKER_BUILD", ROOT / "build"))
    parser.add_argument("--stoker", type=Path, default=build / "stoker", help="the program (build/stoker)")


def add_jobs_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--jobs", type=positive, default=1, help="runs at once; they take turns on the GPU (1)"
    )


def optimize(stoker: Path, subject: Subject, run: Path, options: list[str]) -> dict[str, Any] | None:
    """The run's JSON; it is not repeated if it has ended before. None, after a message, if it fails."""
    if not (run / RESULT).exists():
        dims = [word for dim in subject.dims for word in ("--set", dim)]
        files = ["--run", str(run), "-o", str(run / "tuned.cu")]
        command = [
            str(stoker),
            "optimize",
            str(subject.spec),
            *dims,
            *files,
            "--json",
            "--no-config",
            *options,
        ]
        try:
            finished = subprocess.run(command, capture_output=True, text=True, check=False)
        except OSError as error:
            sys.exit(f"error: {error}; build stoker, or name it with --stoker")
        if finished.returncode != 0:
            print(f"{subject.name}: {finished.stderr[-1000:].strip()}", file=sys.stderr, flush=True)
            return None
        (run / RESULT).write_text(finished.stdout)
    result: dict[str, Any] = json.loads((run / RESULT).read_text())
    return result


def measurements(run: Path) -> list[Measurement]:
    """In order. Candidates that did not compile, and twins, cost the device nothing."""
    with closing(sqlite3.connect(run / "journal.sqlite")) as journal:
        rows = journal.execute(
            "SELECT text, knobs, iif(failure = '', time_us, NULL) FROM candidates"
            " JOIN designs ON designs.id = design"
            " WHERE fingerprint != '' AND twin IS NULL ORDER BY candidates.id"
        )
        return [Measurement(*row) for row in rows]
