"""Makes nodes, each in its simplest form. Types must already agree; shapes are broadcast here."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .evaluate import Evaluator
from .formula import Formula, Shape, Size, value
from .layout import Layout, broadcast_shapes, composed, is_empty, row_major
from .node import BOOL, I64, REAL, DType, Node, Selected, Values, dense_shape, has_selection, refuse_selection
from .trace import current, facts

# Operations on constants are done while tracing if the result is this small, or no larger than its tables.
_SMALL_COUNT = 4096
_COMPARISONS = ("lt", "le", "eq", "ne")
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "div": 1, "max": -math.inf, "min": math.inf, "or": 0, "xor": 0}


def constant(number: Any, dtype: DType) -> Node:
    return current().add("constant", dtype, (), (), data=np.asarray(number, dtype).tobytes())


def constant_value(node: Node) -> Any:
    """The Python number that fills the node, or None."""
    if node.op == "view":
        node = node.args[0]
    return np.frombuffer(node.fields["data"], node.type).item() if node.op == "constant" else None


def filled(shape: Shape, number: Any, dtype: DType) -> Node:
    return broadcast(constant(number, dtype), shape)


def size_node(size: Size) -> Node:
    if isinstance(size, Selected):
        refuse_selection()
    return current().add("size", I64, (), (), size=size) if isinstance(size, Formula) else constant(size, I64)


def table(entries: Values) -> Node:
    if entries.size == 0 or (entries == entries.flat[0]).all() or entries.ndim == 0:
        return filled(entries.shape, entries.flat[0] if entries.size else 0, entries.dtype)
    return current().add("table", entries.dtype, entries.shape, (), data=entries.tobytes())


def iota(extent: Size) -> Node:
    if isinstance(extent, Selected):
        counts = scan("sum", cast(extent.mask, I64), 0)
        return reshape(elementwise("sub", counts, constant(1, I64)), (extent,))
    return filled((1,), 0, I64) if extent == 1 else _operation("iota", I64, (extent,), ())


def layout_of(node: Node) -> tuple[Node, Layout]:
    """The node as a view of another, or of itself."""
    if node.op == "view":
        return node.args[0], Layout(node.shape, node.fields["strides"], node.fields["offset"])
    return node, row_major(node.shape)


def view(source: Node, layout: Layout) -> Node:
    if layout == row_major(source.shape):
        return source
    if is_empty(layout.shape):
        source, layout = constant(0, source.type), Layout(layout.shape, (0,) * len(layout.shape), 0)
    elif source.op == "view":
        beneath, inner = layout_of(source)
        if folded := composed(layout, inner):
            return view(beneath, folded)
    elif source.op == "iota" and not any(layout.strides):
        return broadcast(size_node(layout.offset), layout.shape)
    elif source.op == "table" and not any(isinstance(s, Formula) for s in (*layout.strides, layout.offset)):
        part = _part_of_table(source, layout)
        if part is not None:
            return part
    return current().add(
        "view", source.type, layout.shape, (source,), offset=layout.offset, strides=layout.strides
    )


def reshape(node: Node, shape: Shape) -> Node:
    return view(node, row_major(shape))


def broadcast(node: Node, shape: Shape) -> Node:
    source, layout = layout_of(node)
    return view(source, layout.broadcast(shape))


def section(node: Node, axis: int, start: Size, stop: Size) -> Node:
    source, layout = layout_of(node)
    return view(source, layout.sliced(axis, start, stop - start))


def along(node: Node, axis: int, shape: Shape) -> Node:
    """A node of one axis, laid along `axis` of `shape`."""
    return broadcast(reshape(node, (shape[axis], *[1] * (len(shape) - axis - 1))), shape)


def cast(node: Node, dtype: DType) -> Node:
    if node.op == "cast" and node.args[0].type != REAL and np.can_cast(node.args[0].type, node.type):
        node = node.args[0]
    return node if node.type == dtype else _elementwise("cast", dtype, (node,))


def elementwise(op: str, *args: Node) -> Node:
    if (kept := _unchanged_argument(op, args)) is not None:
        shape = broadcast_shapes([arg.shape for arg in args])
        return [broadcast(arg, shape) for arg in args][kept]
    return _elementwise(op, BOOL if op in _COMPARISONS else args[-1].type, args)


def concat(parts: Sequence[Node], axis: int) -> Node:
    flat: list[Node] = []
    for part in parts:
        if not is_empty((part.shape[axis],)):
            flat += part.args if part.op == "concat" and part.fields["axis"] == axis else [part]
    if len(flat) <= 1:
        return flat[0] if flat else parts[0]
    shape = list(flat[0].shape)
    shape[axis] = sum(part.shape[axis] for part in flat)
    return _operation("concat", flat[0].type, tuple(shape), tuple(flat), axis=axis)


def gather(source: Node, indices: Sequence[Node]) -> Node:
    if has_selection(source.shape[: len(indices)]):
        refuse_selection()
    shape = broadcast_shapes([index.shape for index in indices])
    indices = [broadcast(index, shape) for index in indices]
    indices = [masked(index, range(len(shape)), 0) if index.varies else index for index in indices]
    return _operation("gather", source.type, shape + source.shape[len(indices) :], (source, *indices))


def scatter(combine: str, target: Node, updates: Node, indices: Sequence[Node]) -> Node:
    if has_selection(target.shape[: len(indices)]):
        refuse_selection()
    shape = broadcast_shapes([index.shape for index in indices])
    indices = [broadcast(index, shape) for index in indices]
    updates = broadcast(updates, shape + target.shape[len(indices) :])
    if is_empty(updates.shape):
        return target
    if has_selection(shape):
        return _scatter_selected(combine, target, updates, indices)
    return _operation("scatter", target.type, target.shape, (target, updates, *indices), combine=combine)


def reduce(combine: str, node: Node, axes: Sequence[int]) -> Node:
    shape = tuple(extent for k, extent in enumerate(node.shape) if k not in axes)
    is_position = combine in ("argmax", "argmin")
    extents = tuple(node.shape[k] for k in axes)
    if is_empty(extents):
        if combine not in ("sum", "prod", "mean"):
            raise ValueError(f"zero-size array to reduction operation {combine}, which has no identity")
        return filled(shape, math.nan if combine == "mean" else identity(combine, node.type), node.type)
    if all(extent == 1 for extent in extents):
        return filled(shape, 0, I64) if is_position else reshape(node, shape)
    if has_selection(extents):
        if is_position:
            refuse_selection()
        if combine == "mean":
            ones = filled(extents, 1, REAL)
            return elementwise("div", reduce("sum", node, axes), reduce("sum", ones, range(len(axes))))
        node = masked(node, axes, identity(combine, node.type))
    dtype = I64 if is_position else node.type
    return _operation("reduce", dtype, shape, (node,), combine=combine, axes=tuple(sorted(axes)))


def scan(combine: str, node: Node, axis: int) -> Node:
    if node.shape[axis] == 1:
        return node
    node = masked(node, [axis], identity(combine, node.type))
    return _operation("scan", node.type, node.shape, (node,), combine=combine, axis=axis)


def sort(op: str, node: Node, axis: int) -> Node:
    if isinstance(node.shape[axis], Selected):
        refuse_selection()
    return _operation(op, I64 if op == "argsort" else node.type, node.shape, (node,), axis=axis)


def contract(a: Node, left: Sequence[int], b: Node, right: Sequence[int], shape: Shape) -> Node:
    if is_empty(a.shape) or is_empty(b.shape):
        return filled(shape, 0, a.type)
    a, left = _untransposed(masked(a, [k for k, loop in enumerate(left) if loop >= len(shape)], 0), left)
    b, right = _untransposed(masked(b, [k for k, loop in enumerate(right) if loop >= len(shape)], 0), right)
    return _operation("contract", a.type, shape, (a, b), left=tuple(left), right=tuple(right))


def identity(combine: str, dtype: DType) -> Any:
    if combine in ("sum", "prod"):
        return int(combine == "prod")
    if dtype == REAL:
        return -math.inf if combine == "max" else math.inf
    return np.iinfo(dtype).min if combine == "max" else np.iinfo(dtype).max


def masked(node: Node, axes: Sequence[int], fill: Any) -> Node:
    """The node with `fill` in the entries that a selection along one of the axes skips."""
    for axis in axes:
        extent = node.shape[axis]
        if isinstance(extent, Selected):
            kept = along(extent.mask, axis, node.shape)
            node = elementwise("where", kept, node, constant(fill, node.type))
    return node


def _scatter_selected(combine: str, target: Node, updates: Node, indices: list[Node]) -> Node:
    shape = indices[0].shape
    axes = range(len(shape))
    indices = [masked(index, axes, 0) for index in indices]
    rows = target.shape[0]
    if combine == "set":
        # No value leaves an element as it is, so the skipped updates go to a spare row.
        first = cast(indices[0], I64)
        is_negative = elementwise("lt", first, constant(0, I64))
        first = elementwise("where", is_negative, elementwise("add", first, size_node(rows)), first)
        indices[0] = elementwise(
            "where", masked(filled(shape, True, BOOL), axes, False), first, size_node(rows)
        )
        target = concat([target, filled((1, *target.shape[1:]), 0, target.type)], 0)
    else:
        updates = masked(updates, axes, identity(combine, updates.type))
    updates = reshape(updates, dense_shape(shape) + updates.shape[len(shape) :])
    indices = [reshape(index, dense_shape(shape)) for index in indices]
    return section(scatter(combine, target, updates, indices), 0, 0, rows)


def _untransposed(node: Node, loops: Sequence[int]) -> tuple[Node, Sequence[int]]:
    """A contraction names its operands' axes in any order, so it needs no view that only permutes them."""
    source, layout = layout_of(node)
    axes, beneath = layout.axes(), row_major(source.shape).axes()
    if layout.offset == 0 and len(axes) == len(beneath) == len(set(axes)) and set(axes) == set(beneath):
        return source, [loops[axes.index(axis)] for axis in beneath]
    return node, loops


def _unchanged_argument(op: str, args: tuple[Node, ...]) -> int | None:
    """Which argument is the result, as in `x + 0`."""
    if op == "where":
        condition = constant_value(args[0])
        if condition is not None:
            return 1 if condition else 2
        return 1 if args[1] is args[2] else None
    neutral = True if op == "and" and args[0].type == BOOL else _NEUTRAL.get(op)
    if neutral is not None:
        if constant_value(args[1]) == neutral:
            return 0
        if op not in ("sub", "div") and constant_value(args[0]) == neutral:
            return 1
    return None


def _elementwise(op: str, dtype: DType, args: tuple[Node, ...]) -> Node:
    """Computes once along an axis on which every argument repeats itself, and broadcasts afterwards."""
    shapes = {arg.shape for arg in args if arg.shape}
    if len(shapes) <= 1 and all(arg.op != "view" for arg in args):
        return _operation(op, dtype, shapes.pop() if shapes else (), args)
    shape = broadcast_shapes([arg.shape for arg in args])
    views = [(source, layout.broadcast(shape)) for source, layout in map(layout_of, args)]
    moving = [layout for source, layout in views if source.shape]
    inner = tuple(n if any(layout.strides[k] for layout in moving) else 1 for k, n in enumerate(shape))
    if not moving:
        inner = ()
    args = tuple(
        view(source, Layout(inner, layout.strides, layout.offset)) if source.shape else source
        for source, layout in views
    )
    return broadcast(_operation(op, dtype, inner, args), shape)


def _operation(op: str, dtype: DType, shape: Shape, args: tuple[Node, ...], **fields: Any) -> Node:
    if is_empty(shape):
        return filled(shape, 0, dtype)
    node = current().add(op, dtype, shape, args, **fields)
    is_known = args and not node.varies and all(map(_is_literal, args))
    if is_known and node.count <= max(_SMALL_COUNT, sum(arg.count for arg in args)):
        return table(Evaluator().run([node])[0])
    return node


def _is_literal(node: Node) -> bool:
    if node.op != "view":
        return node.op in ("constant", "table")
    source = node.args[0]
    is_fixed = not any(isinstance(size, Formula) for size in node.sizes())
    return is_fixed and _is_literal(source) and node.count <= max(_SMALL_COUNT, source.count)


def _part_of_table(source: Node, layout: Layout) -> Node | None:
    """A view that takes fewer entries than the table has, as a view of a smaller table."""
    inner = tuple(extent if stride else 1 for extent, stride in layout.axes())
    if any(isinstance(extent, Formula) for extent in inner) or math.prod(map(value, inner)) >= source.count:
        return None
    part = current().add("view", source.type, inner, (source,), offset=layout.offset, strides=layout.strides)
    return broadcast(table(Evaluator().run([part])[0]), layout.shape)


def assume_same_shape(a: Shape, b: Shape) -> bool:
    """False if the shapes differ at the traced dims."""
    if has_selection(a + b) and a != b:
        refuse_selection()
    return len(a) == len(b) and all(facts().equal(m, n) for m, n in zip(a, b, strict=True))
