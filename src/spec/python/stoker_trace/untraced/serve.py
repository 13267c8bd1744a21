"""The child process that gives a worker its expected outputs, in the frames of src/base/channel.cpp.

The first message holds the JSON request of main.py. Each later one holds JSON with "seed" and "is_standard",
then each input with 8 bytes to an element. Its answer holds an error's text, empty for none, then each
output's cells.
"""

from __future__ import annotations

import json
import os
import struct
import warnings
from typing import Any, BinaryIO, NoReturn

import numpy as np

from ..errors import SpecError
from ..failure import failure
from ..graph.formula import values
from ..graph.node import REAL
from ..signature import find_op
from ..source import Source
from ..tracing import Spec
from .function import Function, OutOfTimeError, processor_time

_FRAME_MARK = 0x0172656B6F7473
# On unusual inputs a loop may never end. That is taken to be so after this many times the usual time.
_MOST_TIMES_THE_USUAL = 20
_LEAST_SECONDS = 2


def _processor_seconds() -> float:
    """Of this process and of its copies that have ended."""
    return sum(os.times()[:4])


class _Server:
    def __init__(self, path: str, request: dict[str, Any]) -> None:
        self._path, self._request = path, request
        self._function: Function | None = None
        self._usual_seconds: float | None = None

    def answer(self, question: dict[str, Any], parts: list[bytes]) -> list[Any]:
        seconds = self._request["seconds"]
        if self._usual_seconds is not None and not question["is_standard"]:
            seconds = min(seconds, max(_MOST_TIMES_THE_USUAL * self._usual_seconds, _LEAST_SECONDS))
        try:
            try:
                with processor_time(seconds):
                    return [b"", *self._cells(question, parts)]
            except OutOfTimeError as error:
                cure = "; use smaller dims, or raise STOKER_REFERENCE_SECONDS" * question["is_standard"]
                late = SpecError(f"its runs have not ended after {seconds:.3g} s{cure}")
                raise late.with_traceback(error.__traceback__) from None
        except (Exception, SystemExit) as error:
            return [failure(error, self._path, self._request["source"])["error"].encode(errors="replace")]

    def _cells(self, question: dict[str, Any], parts: list[bytes]) -> list[Any]:
        start, function = _processor_seconds(), self._function
        if function is None:
            source = Source(self._path, self._request["source"])
            function = Function(
                Spec(source, find_op(source, self._request["function"]), self._request["dims"])
            )
        inputs = [
            np.frombuffer(part, REAL if x.type == REAL else np.int64).astype(x.type).reshape(values(x.shape))
            for x, part in zip(function.signature.inputs, parts, strict=True)
        ]
        if self._function is None:
            function.require_repeatable(inputs)
        self._function = function
        cells = function.cells(inputs, question["seed"])
        if question["is_standard"]:
            self._usual_seconds = _processor_seconds() - start
        return [array.data.cast("B") for array in cells]


def _receive(stream: BinaryIO) -> list[bytes]:
    def word() -> int:
        data = stream.read(8)
        if len(data) < 8:
            os._exit(0)
        return int.from_bytes(data, "little")

    word()
    return [stream.read(word()) for _ in range(word())]


def _send(stream: BinaryIO, parts: list[Any]) -> None:
    stream.write(struct.pack("<QQ", _FRAME_MARK, len(parts)))
    for part in parts:
        stream.write(struct.pack("<Q", len(part)))
        stream.write(part)
    stream.flush()


def serve(path: str) -> NoReturn:
    # Whatever the spec reads or prints must not mix with the messages.
    questions, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    warnings.simplefilter("ignore")
    server = _Server(path, json.loads(_receive(questions)[0]))
    while True:
        question, *parts = _receive(questions)
        _send(answers, server.answer(json.loads(question), parts))
