"""Bounds on a node's values, which keep every index of a gather or a scatter inside its array."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import product

from ..errors import SpecError
from . import build
from .evaluate import Evaluator
from .formula import Formula, Size, value
from .node import BOOL, I64, REAL, Node, ancestors, integer_range
from .trace import Bounds, current, facts

# The most elements that are computed to check an index that depends on no input.
_MOST_COMPUTED = 1 << 22
_ANY = (-math.inf, math.inf)
_PASS_THROUGH = ("view", "gather", "sort")
# The least and greatest results of these lie at the corners of their arguments' bounds.
_AT_CORNERS: dict[str, Callable[..., float]] = {
    "neg": lambda a: -a,
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b if a and b else 0,
    "max": max,
    "min": min,
    "floor": lambda a: math.floor(a) if math.isfinite(a) else a,
    "ceil": lambda a: math.ceil(a) if math.isfinite(a) else a,
    "trunc": lambda a: math.trunc(a) if math.isfinite(a) else a,
    "rint": lambda a: round(a) if math.isfinite(a) else a,
}

Span = tuple[float, float]


def bounds(root: Node) -> Bounds:
    known = current().bounds
    for node in ancestors([root], lambda user: () if user in known else user.args):
        if node not in known:
            known[node] = _bounds(node, [known[arg] for arg in node.args])
    return known[root]


def is_within(index: Node, low: int, high: int) -> bool:
    found = bounds(index)
    return low <= found.low and found.high <= high


def input_beneath(node: Node) -> Node | None:
    """The input whose very values the node holds."""
    while node.op in _PASS_THROUGH or (node.op == "cast" and node.args[0].type != REAL):
        node = node.args[0]
    return node if node.op == "input" else None


def safe_index(index: Node, extent: Size) -> Node:
    """The index, clamped unless it is known to be in range. An index known to leave it is an error."""
    found, length = bounds(index), value(extent)
    if index.count == 0:
        return index
    is_unsure = not is_within(index, -length, length - 1)
    if is_unsure and not index.varies and all(node.count <= _MOST_COMPUTED for node in ancestors([index])):
        entries = Evaluator().run([index])[0]
        found = found._replace(low=int(entries.min()), high=int(entries.max()))
        if found.low < -length or found.high >= length:
            worst = found.high if found.high >= length else found.low
            raise IndexError(f"index {worst} is out of bounds for an axis of size {length}")
    if -length <= found.low and found.high < length:
        if not found.follows_dims:
            facts().less(int(max(found.high, -1 - found.low)), extent)
        # A kernel rounds reals as it likes, and could so step over the edge.
        if not found.through_reals:
            return index
    elif source := input_beneath(index):
        raise SpecError(
            f"{source.name} indexes an axis of size {length}, but its type allows "
            f"{found.low}..{found.high + 1}; state a domain that fits, "
            f'as in "i32[M] in 0..{length}", or use np.clip'
        )
    else:
        current().warn(f"cannot show that this index stays in an axis of size {length}; kernels clamp it")
    index = build.elementwise("min", build.cast(index, I64), build.size_node(extent - 1))
    return build.elementwise("max", index, build.size_node(0 if found.low >= 0 else -extent))


def _bounds(node: Node, args: list[Bounds]) -> Bounds:
    low, high = _span(node, [(arg.low, arg.high) for arg in args])
    least, most = _ANY if node.type == REAL else integer_range(node.type)
    if not least <= low <= high <= most:
        low, high = least, most
    counts = node.op in ("size", "iota", "reduce", "scan", "scatter", "contract", "argsort")
    sizes = (size for user in (node, *node.args) for size in user.sizes())
    follows_dims = any(arg.follows_dims for arg in args) or (
        counts and any(isinstance(s, Formula) for s in sizes)
    )
    is_clamp = node.op in ("max", "min", "mod", "and") and not all(arg.through_reals for arg in args)
    is_position = node.op == "argsort" or node.fields.get("combine") in ("argmax", "argmin")
    through_reals = node.type == REAL or (
        node.type != BOOL
        and not is_position
        and not (is_clamp and _is_clamped(node))
        and any(arg.through_reals for arg in args)
    )
    return Bounds(low, high, follows_dims, through_reals)


def _is_clamped(node: Node) -> bool:
    """Whether integer operations alone bound the node on both sides."""
    return node.op in ("mod", "and") or any({node.op, arg.op} == {"max", "min"} for arg in node.args)


def _hull(*spans: Span) -> Span:
    return min(low for low, _ in spans), max(high for _, high in spans)


def _corners(function: Callable[..., float], *spans: Span) -> Span:
    results = [function(*corner) for corner in product(*spans)]
    return _ANY if any(result != result for result in results) else (min(results), max(results))


def _span(node: Node, args: list[Span]) -> Span:
    if node.op in _PASS_THROUGH:
        return args[0]
    if node.op in _AT_CORNERS:
        return _corners(_AT_CORNERS[node.op], *args)
    match node.op:
        case "constant" | "table" | "size":
            entries = Evaluator().run([node])[0]
            return entries.min().item() + 0, entries.max().item() + 0
        case "iota":
            return 0, node.count - 1
        case "argsort":
            return 0, value(node.shape[node.fields["axis"]]) - 1
        case "concat":
            return _hull(*args)
        case "where":
            return _hull(_narrowed(node, args[1], True), _narrowed(node, args[2], False))
        case "cast" if node.type != BOOL:
            return args[0] if node.type == REAL else _corners(_AT_CORNERS["trunc"], args[0])
        case "abs":
            return max(args[0][0], -args[0][1], 0), max(-args[0][0], args[0][1])
        case "sign" | "sin" | "cos" | "tanh" | "erf":
            return -1, 1
        case "reduce" | "scan" | "scatter":
            return _merged_span(node, args)
    return _binary_span(node, *args) if len(args) == 2 else _ANY


def _merged_span(node: Node, args: list[Span]) -> Span:
    combine = node.fields["combine"]
    if node.op == "scatter":
        if combine == "sum":
            most = _corners(_AT_CORNERS["mul"], args[1], (0, node.args[1].count))
            return _corners(_AT_CORNERS["add"], args[0], most)
        return _ANY if combine == "prod" else _hull(args[0], args[1])
    count = value(node.shape[node.fields["axis"]]) if node.op == "scan" else node.args[0].count // node.count
    if combine in ("argmax", "argmin"):
        return 0, count - 1
    if combine == "sum":
        return _corners(_AT_CORNERS["mul"], args[0], (1 if node.op == "scan" else count, count))
    return _ANY if combine == "prod" else args[0]


def _binary_span(node: Node, a: Span, b: Span) -> Span:
    is_finite = all(map(math.isfinite, (*a, *b)))
    match node.op:
        case "div" if b[0] > 0:
            return _corners(lambda x, y: x / y, a, b)
        case "floordiv" if b[0] > 0 and is_finite:
            return _corners(lambda x, y: x // y, a, b)
        case "mod" if b[0] >= 0:
            return 0, b[1] if node.type == REAL else max(b[1] - 1, 0)
        case "and" if max(a[0], b[0]) >= 0:
            return 0, min(high for low, high in (a, b) if low >= 0)
        case "or" | "xor" if min(a[0], b[0]) >= 0:
            return 0, (1 << int(max(a[1], b[1])).bit_length()) - 1
        case "shl" | "shr" if b[0] >= 0 and b[1] < 8 * node.type.itemsize:
            return _corners(lambda x, y: x << y if node.op == "shl" else x >> y, a, b)
    return _ANY


def _narrowed(choice: Node, span: Span, holds: bool) -> Span:
    """The bounds on one side of a `where` whose condition compares that very side with something."""
    side = choice.args[1 if holds else 2]
    low, high = span
    tests = [(choice.args[0], holds)]
    while tests:
        test, is_true = tests.pop()
        if test.op == "not":
            tests.append((test.args[0], not is_true))
        elif test.op == ("and" if is_true else "or"):
            tests += [(arg, is_true) for arg in test.args]
        elif test.op in ("lt", "le") and side.type != REAL:
            smaller, larger = test.args if is_true else test.args[::-1]
            gap = int((test.op == "lt") == is_true)
            low = max(low, bounds(smaller).low + gap) if larger is side else low
            high = min(high, bounds(larger).high - gap) if smaller is side else high
    return (low, high) if low <= high else span
