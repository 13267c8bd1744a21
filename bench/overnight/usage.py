"""What a running process uses, from /proc."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Usage:
    resident_mb: float
    files: int
    cpu_seconds: float  # without its children
    thread_seconds: dict[str, float]


def cpu_seconds(task: Path) -> float:
    fields = (task / "stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def usage_of(process: int) -> Usage | None:
    """None if it, or one of its threads, has just ended."""
    folder = Path(f"/proc/{process}")
    try:
        pages = int((folder / "statm").read_text().split()[1])
        usage = Usage(
            resident_mb=pages * os.sysconf("SC_PAGE_SIZE") / 1e6,
            files=len(os.listdir(folder / "fd")),
            cpu_seconds=cpu_seconds(folder),
            thread_seconds={task.name: cpu_seconds(task) for task in (folder / "task").iterdir()},
        )
    except OSError:
        return None
    return usage if pages else None
