"""Does independent jobs on several cores."""

from __future__ import annotations

import os
import pickle
import signal
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import BinaryIO, TypeVar

Result = TypeVar("Result")


def side_by_side(jobs: Sequence[Callable[[], Result]], width: int) -> Iterator[Callable[[], Result]]:
    """For each job, a function that gives its result. `width` of them run at once, in copies of this process.

    A job that fails in its copy is done again by that function, so its exception is raised here, as it was.
    """
    if width < 2:
        yield from jobs
        return
    running: list[tuple[int, BinaryIO]] = []
    try:
        for start in range(0, len(jobs), width):
            batch = jobs[start : start + width]
            running.extend(map(_start, batch))
            for job in batch:
                data = running[0][1].read()
                yield partial(pickle.loads, data) if _wait(*running.pop(0)) else job
    finally:
        for child, pipe in running:
            os.kill(child, signal.SIGKILL)
            _wait(child, pipe)


def _start(job: Callable[[], object]) -> tuple[int, BinaryIO]:
    seconds_left = signal.getitimer(signal.ITIMER_PROF)[0]
    read_end, write_end = os.pipe()
    if child := os.fork():
        os.close(write_end)
        return child, os.fdopen(read_end, "rb")
    try:
        os.close(read_end)
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_PROF, seconds_left)
        with os.fdopen(write_end, "wb") as pipe:
            pickle.dump(job(), pipe, protocol=5)
        os._exit(0)
    finally:
        os._exit(1)


def _wait(child: int, pipe: BinaryIO) -> bool:
    pipe.close()
    return os.waitpid(child, 0)[1] == 0
