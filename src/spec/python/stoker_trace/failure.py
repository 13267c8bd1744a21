"""Words an exception for the user, with the place in the spec."""

from __future__ import annotations

import os
import traceback
from collections.abc import Iterable
from types import FrameType
from typing import Any

from .errors import MismatchError, MissingLibraryError, SpecError
from .signature import short_dtype_name

Reply = dict[str, Any]
_LONGEST_QUOTED_LINE = 200
_LONGEST_CAUSE = 1000
# The builtins of a module that is the user's hold one of these.
_HOOKS = ("__stoker_named__", "__stoker_hooks__")


def failure(error: BaseException, path: str, text: str) -> Reply:
    if isinstance(error, MissingLibraryError):
        return {"fault": "library", "error": f"{path}: {error}"}
    frames = list(traceback.walk_tb(error.__traceback__))
    places = places_of(frames, path)
    cause = str(error) if isinstance(error, SpecError | MismatchError) else f"{type(error).__name__}: {error}"
    if isinstance(error, NameError) and short_dtype_name(error.name or ""):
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
    return {"fault": "spec", "error": located(cause.removesuffix(": "), places, path, text)}


def places_of(frames: Iterable[tuple[FrameType, int]], path: str) -> list[tuple[str, int]]:
    """The files and lines of the frames that run the user's code, outermost first."""
    return [
        (frame.f_code.co_filename, line)
        for frame, line in frames
        if frame.f_code.co_filename == path
        or (any(hook in frame.f_builtins for hook in _HOOKS) and frame.f_code.co_filename != "<string>")
    ]


def located(cause: str, places: list[tuple[str, int]], path: str, text: str) -> str:
    file, line = places[-1] if places else (path, 1)
    lines = text.split("\n")
    message = f"{file}:{line}: {cause[:_LONGEST_CAUSE]}"
    if file == path and line <= len(lines) and lines[line - 1].strip():
        message += f"\n    {lines[line - 1].strip()[:_LONGEST_QUOTED_LINE]}"
    callers = [place for place in dict.fromkeys(places[-2::-1]) if place != (file, line)]
    return message + "".join(f"\n  called from {name}:{number}" for name, number in callers[:3])
