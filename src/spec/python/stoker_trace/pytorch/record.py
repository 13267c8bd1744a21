"""Runs a whole spec under `torch.export`, with symbols for its dims and tensors that hold nothing."""

from __future__ import annotations

import functools
import logging
import math
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.fx.traceback import annotate, preserve_node_meta

from ..errors import UntraceableError
from .modes import Rewriting, isolated
from .sizes import SYMBOLIC, expression_of


class Ran(NamedTuple):
    inputs: list[Any]  # tensors with no known values, of which the op was given copies
    results: list[Any]
    call: Any = None  # a model's ModelCall


Run = Callable[[Mapping[str, Any]], Ran]  # takes the dims' values


@dataclass
class Recording:
    """`program` returns the op's inputs, and then its results."""

    program: Any = None
    ran: Ran = field(default_factory=lambda: Ran([], []))
    symbols: dict[str, Any] = field(default_factory=dict)  # for the dims that were left symbolic
    # What the program rests on: each dim's value in terms of the others, and the spec's branches on dims.
    solutions: dict[str, Any] = field(default_factory=dict)
    branches: list[Any] = field(default_factory=list)


def marked(tensor: Any) -> Any:
    """A dense tensor like this one, whose values PyTorch cannot know, to be an input."""
    return torch.empty_like(tensor, memory_format=torch.contiguous_format)


def line_of(node: Any) -> int:
    """The line of the spec that made a node of the program, or 0."""
    return int(node.meta.get("custom", {}).get("line", 0))


def record(run: Run, path: str, dims: Mapping[str, int], symbolic: Sequence[str]) -> Recording:
    recording = Recording()

    class Whole(torch.nn.Module):  # type: ignore[misc]
        def forward(self, _: Any, numbers: list[Any]) -> list[Any]:
            given = dict(zip(symbolic, numbers, strict=True))
            recording.symbols = {name: expression_of(number) for name, number in given.items()}
            guards = numbers[0].node.shape_env.guards if numbers else []
            with _Noting(path, guards, recording.branches) as noting:
                recording.ran = run({**dims, **given})
            noting.note_branches()
            recording.solutions = {name: expression_of(number) for name, number in given.items()}
            return [*recording.ran.inputs, *recording.ran.results]

    try:
        with quietly(), preserve_node_meta(), _open_to_symbols():
            recording.program = torch.export.export(
                Whole(),
                (torch.empty(0), [dims[name] for name in symbolic]),  # an export needs an input
                dynamic_shapes=(None, [torch.export.Dim.AUTO] * len(symbolic)),
                strict=False,
            )
    except GuardOnDataDependentSymNode as error:
        raise UntraceableError(
            "a branch or a size that depends on the input's values",
            "choose with torch.where(condition, a, b)",
        ).with_traceback(error.__traceback__) from None
    return recording


@contextmanager
def quietly() -> Iterator[None]:
    logging.disable(logging.CRITICAL)
    try:
        with isolated():
            yield
    finally:
        logging.disable(logging.NOTSET)


class _Noting(Rewriting):
    """Notes each operator's line, and the guards that arise between operators.

    Those inside one are about PyTorch's choice of strides and kernels, and the rules find their own, except
    where it has made a number of a size.
    """

    def __init__(self, path: str, guards: list[Any], branches: list[Any]) -> None:
        super().__init__("cpu")
        self._path, self._guards, self._branches = path, guards, branches
        self._seen = len(guards)

    def note_branches(self) -> None:
        self._branches += [guard.expr for guard in self._guards[self._seen :]]

    def called(self, function: Callable[..., Any], args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        self.note_branches()
        if function in (torch.nn.functional.max_pool1d, torch.max_pool1d, torch.nn.functional._max_pool1d):
            function = _max_pool1d
        frames = traceback.walk_stack(sys._getframe())
        line = next((line for frame, line in frames if frame.f_code.co_filename == self._path), 0)
        try:
            with annotate({"line": line}):
                return function(*args, **keywords)
        finally:
            self._branches += [guard.expr for guard in self._guards[self._seen :] if _fixes(guard.expr)]
            self._seen = len(self._guards)


def _fixes(guard: Any) -> bool:
    return bool(guard.is_Equality and guard.rhs.is_Number and not guard.rhs.is_zero)


def _max_pool1d(*args: Any, return_indices: bool = False, **keywords: Any) -> Any:
    """The form with no indices would fix the length."""
    return torch.max_pool1d_with_indices(*args, **keywords)[0]


def _converted(module: Any, convert: Callable[[Any], Any], recurse: bool = True) -> Any:
    once = functools.cache(convert)  # tied weights stay tied
    for part in module.modules() if recurse else [module]:
        for holder in (part._parameters, part._buffers):
            holder.update({key: once(tensor) for key, tensor in holder.items() if tensor is not None})
    return module


def _is_initializing() -> bool:
    return any(
        frame.f_globals.get("__name__", "").startswith("torch.nn.")
        and frame.f_code.co_name.startswith(("reset_parameters", "kaiming", "xavier"))
        for frame, _ in traceback.walk_stack(sys._getframe())
    )


@contextmanager
def _open_to_symbols() -> Iterator[None]:
    """Lets modules be built inside an export, and keeps their sizes symbolic."""
    real_sqrt, real_fans = math.sqrt, torch.nn.init._calculate_fan_in_and_fan_out

    def fans(tensor: Any) -> Any:
        """The scale of first weights does not matter, and computing it would fix the dims."""
        return (1, 1) if _is_initializing() else real_fans(tensor)

    replacements = (
        (torch.nn.init, "_calculate_fan_in_and_fan_out", fans),
        (torch.nn.modules.normalization, "numbers", SimpleNamespace(Integral=(int, torch.SymInt))),
        # Module.to swaps tensors in place, which a recorded one does not allow.
        (torch.nn.Module, "_apply", _converted),
        (math, "sqrt", lambda x: torch.sym_sqrt(x) if isinstance(x, SYMBOLIC) else real_sqrt(x)),
    )
    with ExitStack() as stack:
        for owner, name, replacement in replacements:
            stack.enter_context(patch.object(owner, name, replacement))
        yield
