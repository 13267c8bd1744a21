"""Times `stoker report` on a made-up journal of a long night, beside reading all of that journal's rows.

Usage: python3 bench/report_speed.py build/stoker [--candidates 20000] [--keep DIR]
"""

import argparse
import json
import random
import re
import resource
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from time import perf_counter

SPEC = 'N = 1024\n\n\ndef add(a: "f32[N]", b: "f32[N]") -> "f32[N]":\n    return a + b\n'
READ_ALL = "import sqlite3, sys; sum(map(len, sqlite3.connect(sys.argv[1]).iterdump()))"
NIGHT = timedelta(hours=8)
CANDIDATES_PER_REPLY = 20
KERNEL_LINES = 400
KNOBS = [f"KNOB_{number}" for number in range(6)]
REASONS = ["compile_error", "mismatch", "launch_error", "timeout", "out_of_bounds"]


class Night:
    """Fills a journal with a model's edits of the champion, and the tuning of each."""

    def __init__(self, journal: sqlite3.Connection, opening: str) -> None:
        self.journal = journal
        self.opening = opening
        self.random = random.Random(1)
        self.clock = datetime(2030, 1, 1)
        self.champion: int | None = None
        self.best_us = 400.0
        self.best_lines = [self.line() for _ in range(KERNEL_LINES)]

    def line(self) -> str:
        return f"  sums[{self.random.randrange(64)}] += tile[row][{self.random.randrange(4096)}] * scale;\n"

    def add(self, table: str, **values: object) -> int | None:
        values["created"] = self.clock.isoformat(timespec="milliseconds") + "Z"
        for _, name, kind, required, default, _ in self.journal.execute(f"PRAGMA table_info({table})"):
            if required and default is None:
                values.setdefault(name, "" if kind == "TEXT" else 0)
        query = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
        return self.journal.execute(query, list(values.values())).lastrowid

    def fill(self, candidates: int) -> None:
        for table in ("commands", "designs", "candidates", "checks", "champions"):
            self.journal.execute(f"DELETE FROM {table}")
        self.add("commands", device="made-up device", floor_us=88.0, output="add.cu")
        for number in range(candidates // CANDIDATES_PER_REPLY):
            lines = [self.line() if self.random.random() < 0.1 else line for line in self.best_lines]
            design = self.add_reply(number, self.opening + "".join(lines))
            design_us = 88 + (self.best_us - 88) * self.random.lognormvariate(0.5, 0.3)
            for turn in range(CANDIDATES_PER_REPLY):
                self.clock += NIGHT / candidates
                if self.add_candidate(design, "knob" if turn else "edit", design_us):
                    self.best_lines = lines

    def add_reply(self, number: int, text: str) -> int | None:
        idea = "A made-up idea of about the usual length, which says what sets this kernel apart."
        design = self.add(
            "designs", origin=f"reply-{number}", move="edit", parent=self.champion, idea=idea, text=text
        )
        request = self.add("requests", model="made-up model", move="edit", kernel=text, prompt=text)
        tokens = {"input_tokens": 20000, "output_tokens": 9000, "counted": 1, "cost": 0.2}
        self.add("replies", request=request, text=text, design=design, fate="passed", **tokens)
        return design

    def add_candidate(self, design: int | None, move: str, design_us: float) -> bool:
        """Says whether it is the new champion."""
        knobs = json.dumps({name: self.random.choice([1, 2, 4]) for name in KNOBS})
        common = {"design": design, "knobs": knobs, "move": move, "device": "made-up device"}
        if self.random.random() < 0.15:
            self.add("candidates", failure=self.random.choice(REASONS), detail=self.line() * 40, **common)
            return False
        time_us = design_us * (1 + self.random.expovariate(5))
        candidate = self.add("candidates", time_us=time_us, **common)
        if self.champion is not None and time_us > 0.99 * self.best_us:
            return False
        self.add("checks", candidate=candidate, judge="device", outcome="pass", detail="every input family")
        self.add("champions", candidate=candidate, time_us=time_us)
        self.champion, self.best_us = candidate, time_us
        return True


def make_run(stoker: Path, folder: Path, candidates: int) -> Path:
    """A real run of one candidate gives the journal its format, and a plan."""
    (folder / "add.py").write_text(SPEC)
    command = [str(stoker), "optimize", "add.py", "--device", "cpu", "--candidates", "1", "--run", "run"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    with closing(sqlite3.connect(folder / "run/journal.sqlite")) as journal, journal:
        (text,) = journal.execute("SELECT text FROM designs").fetchone()
        Night(journal, re.sub(r"(?s)\*/.*", "*/\n", text)).fill(candidates)
    return folder / "run"


def measure(name: str, command: Sequence[str | Path], rounds: int = 3) -> None:
    def once() -> tuple[float, float]:
        before, begin = resource.getrusage(resource.RUSAGE_CHILDREN), perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return perf_counter() - begin, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    seconds, processor_seconds = min(once() for _ in range(rounds))
    print(f"{name:<24}{seconds:6.2f} s, {processor_seconds:.2f} s of processor time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("stoker", type=Path)
    parser.add_argument("--candidates", type=int, default=20000)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder to leave the run in")
    arguments = parser.parse_args()
    stoker = arguments.stoker.resolve()
    with tempfile.TemporaryDirectory() as temporary:
        if arguments.keep:
            arguments.keep.mkdir(parents=True)
        run = make_run(stoker, arguments.keep or Path(temporary), arguments.candidates)
        measure("stoker report", [stoker, "report", run])
        measure("Python's dump of it", [sys.executable, "-c", READ_ALL, run / "journal.sqlite"])
        for name in ("journal.sqlite", "report.html"):
            print(f"{name:<24}{(run / name).stat().st_size / 1e6:6.2f} MB")


if __name__ == "__main__":
    main()
