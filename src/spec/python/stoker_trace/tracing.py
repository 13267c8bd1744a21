"""Runs a spec on stand-in arrays until its dims' formulas settle."""

from __future__ import annotations

import ast
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays.array import Array
from .arrays.convert import asarray
from .arrays.operand import Dim, public_size
from .errors import SpecError, UntraceableError
from .graph import build, formula
from .graph.facts import Restart
from .graph.formula import Size, value, values
from .graph.node import BOOL, REAL, Node, ancestors, dense_shape, has_selection, refuse_selection
from .graph.trace import Bounds, Trace
from .library.catalogue import Catalogue
from .library.python import traced_builtins
from .signature import Signature, Tensor, read_signature
from .source import Source

_WHOLE_NUMBER_OPS = ("rint", "floor", "ceil", "trunc", "floordiv", "sign")
_OPEN_END = 1e-12


@dataclass
class DimValue:
    value: int
    derived: bool
    size: Size  # in terms of the other dims


@dataclass
class Traced:
    trace: Trace
    signature: Signature
    dims: dict[str, DimValue]
    results: list[Node]  # one for each output
    is_symbolic: bool

    def free_dims(self) -> dict[str, int]:
        """Those that the graph's formulas may name."""
        bound = self.trace.facts.bindings
        return {name: dim.value for name, dim in self.dims.items() if not dim.derived and name not in bound}


@dataclass(frozen=True)
class Spec:
    source: Source
    op: ast.FunctionDef
    settings: Mapping[str, int]  # --set


def is_integer(item: object) -> bool:
    return type(item) is int and -(1 << 63) <= item < 1 << 63


def trace_spec(spec: Spec, symbolic: bool = True, calls_op: bool = True) -> Traced:
    """Unless `symbolic`, the dims are Python's own integers and the graph holds for their values alone.

    Unless `calls_op`, only the dims and the declared types are read, and there are no results.
    """
    bindings: Mapping[str, Size] = {}
    while symbolic:
        trace = Trace(spec.source.path, bindings, Catalogue())
        try:
            traced = _run(spec, trace, symbolic, calls_op)
            if not trace.facts.needs_restart:
                return traced
        except (Restart, Exception):
            # A dim is not quite an int, so only a failure with real ints is the spec's own.
            symbolic = trace.facts.needs_restart
        bindings = trace.facts.bindings
    return _run(spec, Trace(spec.source.path, {}, Catalogue()), symbolic, calls_op)


def _run(spec: Spec, trace: Trace, symbolic: bool, calls_op: bool) -> Traced:
    dims: dict[str, DimValue] = {}
    tainted: set[str] = set()  # the dims, and the other top-level names computed from them

    def replace(name: str, item: Any) -> Any:
        is_derived = isinstance(item, Dim) or bool(spec.source.assignments[name].reads & tainted)
        if is_derived:
            tainted.add(name)
        if not (is_integer(item) or (isinstance(item, Dim) and is_integer(item.formula.value))):
            return item
        tainted.add(name)
        if name in spec.settings:
            item, is_derived = spec.settings[name], False
        size = item.formula if isinstance(item, Dim) else item
        dims[name] = DimValue(value(size), is_derived, size)
        if is_derived:
            return item
        # Formulas take each dim to be positive, and an axis of 1 broadcasts as no other does.
        if not symbolic or item <= 1:
            trace.facts.bindings[name] = item
        return public_size(trace.facts.bindings.get(name, formula.dim_formula(name, item)))

    with trace.active(), spec.source.running(replace, traced_builtins()) as names:
        for name in spec.settings.keys() - dims.keys():
            line = spec.source.assignments[name].line if name in spec.source.assignments else spec.op.lineno
            raise SpecError(
                f"--set {name}: no such dim; the top-level integers are: {', '.join(dims) or 'none'}", line
            )
        signature = read_signature(spec.source, spec.op, names)
        tensors = signature.inputs + signature.outputs
        if not calls_op:
            for extent in (extent for tensor in tensors for extent in tensor.shape):
                trace.facts.assume_positive(extent)
            return Traced(trace, signature, dims, [], symbolic)
        trace.real_dtype = REAL if any(tensor.dtype == "f64" for tensor in tensors) else np.dtype(np.float32)
        inputs = [trace.add("input", x.type, x.shape, (), input=k) for k, x in enumerate(signature.inputs)]
        for node, tensor in zip(inputs, signature.inputs, strict=True):
            node.name, node.line = tensor.name, tensor.line
            if tensor.domain and not tensor.masked:
                trace.bounds[node] = _stated_bounds(tensor, *tensor.domain)
        arrays = [Array.of(node) for node in inputs]
        results = [
            _as_declared(item, tensor)
            for item, tensor in zip(signature.call(list(arrays)), signature.outputs, strict=True)
        ]
        for extent in {extent: None for node in ancestors(results) for extent in dense_shape(node.shape)}:
            trace.facts.assume_positive(extent)
    return Traced(trace, signature, dims, results, symbolic)


def _stated_bounds(tensor: Tensor, low: float, end: float) -> Bounds:
    if tensor.type != REAL:
        return Bounds(low, end - 1, tensor.domain_follows_dims)
    # The end is excluded, by a margin that outlasts the rounding of the bounds' own arithmetic.
    high = end - _OPEN_END * max(abs(end), abs(low)) if math.isfinite(end - low) else end
    return Bounds(low, high, tensor.domain_follows_dims, through_reals=True)


def _as_declared(item: Any, tensor: Tensor) -> Node:
    try:
        node = asarray(item).node
        if has_selection(node.shape):
            refuse_selection()
        if any(used.op == "hole" for used in ancestors([node])):
            raise UntraceableError("a vectorized function with side effects", "let it only return its result")
    except SpecError as error:
        error.args, error.line = (f"{tensor.name}: {error}",), tensor.line
        raise
    if not build.assume_same_shape(node.shape, tensor.shape):
        raise SpecError(
            f'{tensor.name} is declared as "{tensor.text}", of shape {list(values(tensor.shape))}, '
            f"but the result has shape {list(values(node.shape))}",
            tensor.line,
        )
    if node.type == REAL and tensor.type not in (REAL, BOOL) and node.op not in _WHOLE_NUMBER_OPS:
        node = build.elementwise("rint", node)
    return build.cast(node, tensor.type)
