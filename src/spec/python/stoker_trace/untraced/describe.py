"""The graph of a spec that cannot be traced: its dims and tensors, and no nodes."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from random import Random

from ..compare import random_inputs
from ..export import Json, Note, exported
from ..tracing import Spec, trace_spec
from .function import Function, OutOfTimeError, processor_time

# A trial finds a function that does not run before any time or money is spent on it. One that is too large or
# too slow for this is first run when a kernel is checked.
_MOST_TRIAL_ELEMENTS = 1 << 23
_TRIAL_SECONDS = 2


def _passes_trial(spec: Spec) -> bool:
    """False if that cannot be told. Raises what the function does."""
    function = Function(spec)
    if function.elements <= _MOST_TRIAL_ELEMENTS:
        inputs = random_inputs(Random(0), function.signature.inputs)
        with suppress(OutOfTimeError), processor_time(_TRIAL_SECONDS):
            function.require_repeatable(inputs)
            return True
    return False


def runs_on_numpy(spec: Spec) -> bool:
    try:
        return _passes_trial(spec)
    except Exception:
        return False


def described(spec: Spec, cause: str) -> tuple[Json, list[Note]]:
    """`cause` is the tracer's error."""
    graph, notes = exported(trace_spec(spec, calls_op=False))
    _passes_trial(spec)
    helpers = hashlib.sha256(b"\0".join(spec.source.helper_texts.values())).hexdigest()
    request = {
        "source": spec.source.text,
        "function": spec.op.name,
        "dims": dict(sorted(spec.settings.items())),
    }
    graph["untraced"] = {
        "path": os.path.realpath(spec.source.path),
        "request": request | {"helpers": helpers},
        "cause": cause,
    }
    return graph, notes
