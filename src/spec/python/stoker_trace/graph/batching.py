"""Turns work that is repeated for each row into one operation on all rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np

from . import build
from .formula import Shape, Size, values
from .layout import Layout, element_count, row_major
from .node import Node, ancestors, dense_shape, has_selection

# Fewer parts than this are more likely the pieces of a formula than the steps of a loop, unless they reduce.
_FEWEST_STEPS = 4
# A loop's first steps may be simpler than the others, as x + 0 and x * 1 are.
_MOST_ODD_STEPS = 2
# A spec may loop in order to keep its intermediate arrays small.
_MOST_ELEMENTS = 1 << 30

Steps = tuple[Node, ...]  # the nodes that play one part, one from each step of a loop


def mapped(result: Node, rows: Mapping[Node, Node], batch: Shape) -> Node:
    """The result for each row. `rows` gives, for each hole, a node with the axes of `batch` in front."""
    known = dict(rows)
    first = min(hole.serial for hole in rows)
    for node in ancestors([result], lambda user: [arg for arg in user.args if arg.serial >= first]):
        args = [known.get(arg) for arg in node.args]
        if any(args):
            known[node] = _lifted(node, args, batch)
    return known.get(result) or _spread(result, batch)


def rolled_concat(parts: Sequence[Node], axis: int) -> Node:
    """A concat in which each run of parts that a loop made alike is one part."""
    result: list[Node] = []
    for _, group in groupby(parts, lambda part: (part.op, part.shape)):
        run = tuple(group)
        for skipped in range(min(_MOST_ODD_STEPS, len(run) - 2) + 1):
            if stack := _stacked(run[skipped:]):
                run = (*run[:skipped], _merged(stack, axis))
                break
        result += run
    return build.concat(result, axis)


def _merged(stack: Node, axis: int) -> Node:
    """Makes the first axis the major part of what was `axis` before it came."""
    steps, *shape = stack.shape
    shape[axis] = steps * shape[axis]
    source, layout = build.layout_of(stack)
    order = [*range(1, axis + 1), 0, *range(axis + 1, len(stack.shape))]
    return build.reshape(build.view(source, layout.transposed(order)), tuple(shape))


def _stacked(steps: Steps) -> Node | None:
    """The steps along a new first axis, if they differ only in their constants and in where they read."""
    arguments: dict[Steps, list[Steps]] = {}
    seen: set[Node] = set()
    waiting = [steps]
    while waiting:
        group = waiting.pop()
        if group in arguments or _is_shared(group):
            continue
        # A node in two parts means that a step uses an earlier one.
        if not _are_alike(group) or (group[0].args and not seen.isdisjoint(group) and group[0].op != "view"):
            return None
        seen.update(group)
        arguments[group] = list(zip(*(node.args for node in group), strict=True))
        waiting += arguments[group]

    if len(steps) < _FEWEST_STEPS and not any(group[0].op in ("reduce", "contract") for group in arguments):
        return None
    batch = (len(steps),)
    known: dict[Steps, Node] = {}
    for group in sorted(arguments, key=lambda nodes: nodes[0].serial):
        args = [known.get(part) for part in arguments[group]]
        if not args:
            known[group] = _stacked_constants(group)
        elif group[0].op != "view":
            known[group] = _lifted(group[0], args, batch)
        elif view := _stacked_views(group, args[0]):
            known[group] = view
        else:
            return None
    return known.get(steps) or _spread(steps[0], batch)


def _is_shared(group: Steps) -> bool:
    return all(node is group[0] for node in group)


def _are_alike(group: Steps) -> bool:
    def form(node: Node) -> tuple[object, ...]:
        fields = (field for key, field in node.fields.items() if key not in ("offset", "data"))
        return (node.op, node.type, node.shape, len(node.args), *fields)

    first = form(group[0])
    is_small = group[0].op == "view" or group[0].count * len(group) <= _MOST_ELEMENTS
    return is_small and not has_selection(group[0].shape) and all(form(node) == first for node in group)


def _stacked_constants(group: Steps) -> Node:
    first = group[0]
    entries = np.frombuffer(b"".join(node.fields["data"] for node in group), first.type)
    return build.table(entries.reshape(len(group), *values(first.shape)))


def _stacked_views(group: Steps, sources: Node | None) -> Node | None:
    first = group[0]
    pitch = element_count(first.args[0].shape) if sources else 0
    axes = _progression([node.fields["offset"] + k * pitch for k, node in enumerate(group)])
    if axes is None:
        return None
    layout = Layout.of_axes([*axes, *build.layout_of(first)[1].axes()], first.fields["offset"])
    return build.reshape(build.view(sources or first.args[0], layout), (len(group), *first.shape))


def _progression(offsets: list[Size]) -> list[tuple[Size, Size]] | None:
    """The extents and strides of nested loops that visit these offsets, if there are any."""
    axes: list[tuple[Size, Size]] = []
    while len(offsets) > 1:
        stride = offsets[1] - offsets[0]
        breaks = [k for k in range(1, len(offsets)) if offsets[k] - offsets[k - 1] != stride]
        extent = breaks[0] if breaks else len(offsets)
        if len(offsets) % extent or any(k % extent for k in breaks):
            return None
        axes.insert(0, (extent, stride))
        offsets = offsets[::extent]
    return axes


def _dense(node: Node) -> Node:
    return build.reshape(node, dense_shape(node.shape))


def _spread(node: Node, batch: Shape) -> Node:
    return build.broadcast(_dense(node), batch + dense_shape(node.shape))


def _lifted(node: Node, moving: Sequence[Node | None], batch: Shape) -> Node:
    """The node for each row. An argument that is the same for all rows is None in `moving`."""
    lifted = _lifted_operation(node, moving, batch)
    source = build.layout_of(lifted)[0]
    source.name = source.name or node.name
    if node.op != "view":
        source.line = node.line
    return lifted


def _lifted_operation(node: Node, moving: Sequence[Node | None], batch: Shape) -> Node:
    fields, rank, shape = node.fields, len(batch), batch + dense_shape(node.shape)
    pairs = list(zip(moving, node.args, strict=True))
    spread = [new or _spread(old, batch) for new, old in pairs]
    as_given = [new or _dense(old) for new, old in pairs]

    def rows(index: Node) -> list[Node]:
        return [build.along(build.iota(extent), k, index.shape) for k, extent in enumerate(batch)]

    match node.op:
        case "view":
            strides = row_major(spread[0].shape).strides[:rank] + fields["strides"]
            return build.view(spread[0], Layout(shape, strides, fields["offset"]))
        case "concat":
            return build.concat(spread, fields["axis"] + rank)
        case "gather":
            return build.gather(as_given[0], [*(rows(spread[1]) if moving[0] else []), *spread[1:]])
        case "scatter":
            return build.scatter(fields["combine"], spread[0], spread[1], [*rows(spread[2]), *spread[2:]])
        case "reduce":
            return build.reduce(fields["combine"], spread[0], [axis + rank for axis in fields["axes"]])
        case "scan":
            return build.scan(fields["combine"], spread[0], fields["axis"] + rank)
        case "sort" | "argsort":
            return build.sort(node.op, spread[0], fields["axis"] + rank)
        case "contract":
            left, right = (
                [*(range(rank) if new else []), *(loop + rank for loop in fields[side])]
                for new, side in zip(moving, ("left", "right"), strict=True)
            )
            return build.contract(as_given[0], left, as_given[1], right, shape)
        case "cast":
            return build.cast(spread[0], node.type)
    ones = (1,) * len(node.shape)
    args = (
        build.reshape(new, batch + ones) if new and not old.shape else new or _dense(old)
        for new, old in pairs
    )
    return build.broadcast(build.elementwise(node.op, *args), shape)
