#!/usr/bin/env python3
"""Runs clang-tidy on a finished build's sources, except those that have passed before just as they are."""

import argparse
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# Most of clang-tidy's time goes into parsing these, so they are precompiled where enough sources share that.
COMMON_HEADERS = """algorithm array chrono cmath filesystem functional map memory optional set span string
variant vector fmt/format.h"""
FEWEST_TO_SHARE_HEADERS = 4


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@cache
def read_dependencies(build: Path) -> dict[Path, list[Path]]:
    """Every file that the compiler read for each source, the source included."""
    dependencies: dict[Path, list[Path]] = {}
    for record in output_of("ninja", "-C", build, "-t", "deps").split("\n\n"):
        files = [build / line.strip() for line in record.splitlines() if line.startswith(" ")]
        if files and record.partition("\n")[0].endswith("(VALID)"):
            dependencies.setdefault(files[0].resolve(), []).extend(files)
    return dependencies


@cache
def read_commands(build: Path) -> dict[Path, str]:
    """How each source is compiled. Those that the build generates are left out."""
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in entries}
    return {source: command for source, command in commands.items() if not source.is_relative_to(build)}


def find_unchecked(program: str, build: Path, sources: list[Path]) -> dict[Path, Path]:
    """The sources with no mark of a pass, each with the file that will be its mark."""
    marks = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stoker-tidy"
    marks.mkdir(parents=True, exist_ok=True)
    settings = [output_of(program, "--version"), digest(ROOT / ".clang-tidy")]
    commands, dependencies = read_commands(build), read_dependencies(build)
    unchecked = {}
    for source in sources or commands:
        if source not in commands or source not in dependencies:
            sys.exit(f"{source} has not been built in {build}")
        command = commands[source].replace(str(build), "").replace(str(ROOT), "")
        key = "\n".join([*settings, command, *map(digest, dependencies[source])])
        mark = marks / hashlib.sha256(key.encode()).hexdigest()
        if not mark.exists():
            unchecked[source] = mark
    return unchecked


def precompile_headers(program: str, build: Path, sources: list[Path], folder: Path) -> dict[Path, Path]:
    """The precompiled header of each source that gets one. None does without Clang of the same version."""
    compiler = shutil.which(program.replace("clang-tidy", "clang++"))
    groups = defaultdict(list)
    for source in sources:
        words = shlex.split(read_commands(build)[source])
        options = tuple(word for word in words if word.startswith(("-std", "-O", "-f", "-DFMT", "-DGTEST")))
        names = {path.name for path in read_dependencies(build)[source]}
        test_header = next((f"{name}/{name}.h" for name in ("gmock", "gtest") if f"{name}.h" in names), "")
        groups[options, test_header].append(source)

    headers: dict[Path, Path] = {}
    for number, ((options, test_header), group) in enumerate(groups.items()):
        if compiler is None or len(group) < FEWEST_TO_SHARE_HEADERS:
            continue
        header, compiled = folder / f"{number}.h", folder / f"{number}.pch"
        names_to_include = f"{COMMON_HEADERS} {test_header}".split()
        header.write_text("".join(f"#include <{name}>\n" for name in names_to_include))
        output_of(compiler, *options, "-fpch-instantiate-templates", "-xc++-header", header, "-o", compiled)
        headers |= dict.fromkeys(group, compiled)
    return headers


def check(program: str, build: Path, source: Path, mark: Path, header: Path | None) -> str:
    """The findings, which are empty for a pass."""
    options = ["--extra-arg=-include-pch", f"--extra-arg={header}"] if header else []
    run = subprocess.run([program, "--quiet", "-p", build, *options, source], capture_output=True, text=True)
    if run.returncode != 0:
        return run.stdout or f"{source}: {program} ended with status {run.returncode}\n{run.stderr}"
    mark.touch()
    return ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("sources", type=Path, nargs="*", help="only these")
    parser.add_argument("--program", default="clang-tidy-22")
    arguments = parser.parse_args()
    program, build = arguments.program, arguments.build.resolve()

    unchecked = find_unchecked(program, build, [source.resolve() for source in arguments.sources])
    failed = 0
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        headers = precompile_headers(program, build, list(unchecked), Path(folder))
        runs = [
            pool.submit(check, program, build, source, mark, headers.get(source))
            for source, mark in unchecked.items()
        ]
        try:
            for run in as_completed(runs):
                print(run.result(), end="", flush=True)
                failed += bool(run.result())
        finally:
            pool.shutdown(cancel_futures=True)
    print(f"{program} read {len(unchecked)} changed files, and found faults in {failed}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
