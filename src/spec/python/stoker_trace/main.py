"""The child process: a request as JSON on standard input, and a reply as JSON on standard output.

The one argument is the spec's path. The request holds "source", "function", "dims" and "seconds". The reply
holds "graph" and "warnings", or "error" and "fault": "spec", "environment" or "tracer". A request with
"inputs" asks for real NumPy's "outputs" instead of the graph.
"""

from __future__ import annotations

import json
import os
import resource
import signal
import sys
import traceback
import warnings
from collections.abc import Iterable
from types import FrameType
from typing import Any, NoReturn

from .compare import checked_trace
from .errors import MismatchError, SpecError
from .export import exported
from .plain import answers
from .signature import find_op, is_dtype
from .source import Source
from .tracing import Spec

Reply = dict[str, Any]
_LONGEST_QUOTED_LINE = 200
_LONGEST_CAUSE = 1000
# A trace holds no tensors, so only a runaway spec comes near this.
_MOST_BYTES = 6 << 30


def answer(path: str, request: dict[str, Any]) -> Reply:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            source = Source(path, request["source"])
            spec = Spec(source, find_op(source, request.get("function", "")), request.get("dims", {}))
            if "inputs" in request:
                return {"outputs": answers(spec, request["inputs"])}
            graph, notes = exported(checked_trace(spec))
        return {"graph": graph, "warnings": [f"{path}:{line}: {note}" for line, note in notes]}
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        return _failure(error, path, request["source"])


def _failure(error: BaseException, path: str, text: str) -> Reply:
    frames = list(traceback.walk_tb(error.__traceback__))
    places = _places(frames, path)
    cause = str(error) if isinstance(error, SpecError | MismatchError) else f"{type(error).__name__}: {error}"
    if isinstance(error, NameError) and is_dtype(error.name or ""):
        cause += '; a type goes in quotes, as in "f32[M, N]"'
    elif isinstance(error, SyntaxError):
        cause = f"syntax error: {error.msg}"
        places.append((error.filename or path, error.lineno or 1))
    elif isinstance(error, SpecError) and error.line:
        places = [(path, error.line)]
    elif isinstance(error, SystemExit):
        cause = "the spec exits; put its script part under if __name__ == '__main__'"
    elif isinstance(error, RecursionError | MemoryError) and not places:
        cause, places = "the spec is too large or nested too deeply", [(path, 1)]
    if isinstance(error, MismatchError):
        return {"fault": "tracer", "error": f"{path}: {cause}"}
    is_ours = frames[-1][0].f_code.co_filename.startswith(os.path.dirname(__file__))
    if not places or (is_ours and isinstance(error, AssertionError | NameError)):
        return {"fault": "tracer", "error": f"{path}: " + "".join(traceback.format_exception(error))}
    return {"fault": "spec", "error": _located(cause.removesuffix(": "), places, path, text)}


def _places(frames: Iterable[tuple[FrameType, int]], path: str) -> list[tuple[str, int]]:
    """The files and lines of the frames that run the user's code, outermost first."""
    return [
        (frame.f_code.co_filename, line)
        for frame, line in frames
        if frame.f_code.co_filename == path
        or ("__stoker_named__" in frame.f_builtins and frame.f_code.co_filename != "<string>")
    ]


def _located(cause: str, places: list[tuple[str, int]], path: str, text: str) -> str:
    file, line = places[-1] if places else (path, 1)
    lines = text.split("\n")
    message = f"{file}:{line}: {cause[:_LONGEST_CAUSE]}"
    if file == path and line <= len(lines) and lines[line - 1].strip():
        message += f"\n    {lines[line - 1].strip()[:_LONGEST_QUOTED_LINE]}"
    callers = [place for place in dict.fromkeys(places[-2::-1]) if place != (file, line)]
    return message + "".join(f"\n  called from {name}:{number}" for name, number in callers[:3])


def main() -> NoReturn:
    path, request = sys.argv.pop(), json.loads(sys.stdin.buffer.read())
    # Whatever the spec prints must not mix with the reply.
    channel = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)

    def finish(reply: Reply) -> NoReturn:
        signal.setitimer(signal.ITIMER_REAL, 0)
        channel.write(json.dumps(reply, ensure_ascii=False, separators=(",", ":")))
        channel.flush()
        os._exit(0)  # waits for no thread that the spec started

    def at_deadline(_: int, frame: FrameType | None) -> NoReturn:
        cause = (
            f"the spec has not ended after {request['seconds']:g} s; each step of a Python loop is "
            "traced, so write long loops as operations on whole arrays, or raise STOKER_TRACE_SECONDS"
        )
        places = _places(traceback.walk_stack(frame), path)[::-1]
        finish({"fault": "spec", "error": _located(cause, places, path, request["source"])})

    allowed, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
    if not 0 <= allowed <= _MOST_BYTES:
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, ceiling))
    signal.signal(signal.SIGALRM, at_deadline)
    signal.setitimer(signal.ITIMER_REAL, request["seconds"])
    finish(answer(path, request))
