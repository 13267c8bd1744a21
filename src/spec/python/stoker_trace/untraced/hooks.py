"""Routes a spec's operators, calls and loops through an object that can change their precision."""

from __future__ import annotations

import ast
import copy
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .noise import Noise
from .rounding import Function, Rounding, Types

HOOKS = "__stoker_hooks__"
_OPERATORS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Pow: "pow",
    ast.MatMult: "matmul",
}  # fmt: skip
_SHOW_THE_TYPE = ("view", "tobytes", "frombuffer", "nextafter", "spacing", "finfo")


class NeedsSingleError(BaseException):
    """The spec looks at how its floats are stored, so float64 cannot stand in for them."""


class Hooks:
    key = np.s_

    def __init__(self) -> None:
        self._guards_storage = False
        self._noise: Noise | None = None
        self._rounding: Rounding | None = None
        self._most_steps: dict[tuple[int, int], int] = {}  # of each while loop, in the exact run

    @contextmanager
    def calling(self, guards_storage: bool, noise: Noise | None, types: Types) -> Iterator[None]:
        """For a call of the op. Outside it, as at the file's top level, arithmetic is exact."""
        self._guards_storage = guards_storage
        self._noise, self._rounding = noise, Rounding(noise, types) if noise else None
        if not noise:
            self._most_steps.clear()
        try:
            yield
        finally:
            self._guards_storage, self._noise, self._rounding = False, None, None

    def operate(self, name: str, left: Any, right: Any) -> Any:
        function = getattr(operator, name)
        return self._rounding.operate(function, left, right) if self._rounding else function(left, right)

    def update(self, name: str, target: Any, key: Any, right: Any) -> None:
        target[key] = self.operate(name, target[key], right)

    def threshold(self, item: Any) -> Any:
        return self._rounding.threshold(item) if self._rounding else item

    def callee(self, function: Function) -> Function:
        if self._rounding:
            return self._rounding.stand_in(function)
        if self._guards_storage and getattr(function, "__name__", "") in _SHOW_THE_TYPE:
            return _guarded(function)
        return function

    def each(self, items: Iterable[Any]) -> Iterable[Any]:
        return self._noise.in_step(items) if self._noise else items

    def steps(self, loop: tuple[int, int], is_endless: bool) -> Iterator[int]:
        """A loop that waits to converge may never do so in lower precision.

        It is left after twice the steps of the exact run. One that must end by itself gets less and less
        noise from there on.
        """
        if not (noise := self._noise):
            for step in itertools.count():
                self._most_steps[loop] = max(step, self._most_steps.get(loop, 0))
                yield step
            return
        most, strength = 2 * self._most_steps.get(loop, 0) + 8, noise.strength
        try:
            for step in noise.in_step(itertools.count() if is_endless else range(most)):
                if step >= most:
                    noise.strength /= 16
                yield step
        finally:
            noise.strength = strength


def _is_double(item: object) -> bool:
    dtype = item if isinstance(item, np.dtype) else getattr(item, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype in (np.float64, np.complex128)


def _guarded(function: Function) -> Callable[..., Any]:
    def call(*args: Any, **keywords: Any) -> Any:
        if any(map(_is_double, (getattr(function, "__self__", None), *args[:1]))):
            raise NeedsSingleError
        return function(*args, **keywords)

    return call


def _member(name: str) -> ast.expr:
    return ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load())


def _hook(name: str, place: ast.AST, *args: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(_member(name), list(args), []), place)


class _Rewriter(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.FloorDiv | ast.Mod):
            node.right = _hook("threshold", node.right, node.right)
        name = _OPERATORS.get(type(node.op))
        return _hook("operate", node, ast.Constant(name), node.left, node.right) if name else node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        if all(isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE) for op in node.ops):
            node.left, *node.comparators = (_hook("threshold", x, x) for x in (node.left, *node.comparators))
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        self.generic_visit(node)
        target = node.target
        if type(node.op) not in _OPERATORS:
            return node
        name = ast.Constant("i" + _OPERATORS[type(node.op)])
        if isinstance(target, ast.Subscript):
            key = ast.Subscript(_member("key"), target.slice, ast.Load())
            return ast.copy_location(
                ast.Expr(_hook("update", node, name, target.value, key, node.value)), node
            )
        if isinstance(target, ast.Attribute) and not isinstance(target.value, ast.Name):
            return node
        old = copy.copy(target)
        old.ctx = ast.Load()
        return ast.copy_location(ast.Assign([target], _hook("operate", node, name, old, node.value)), node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        node.func = _hook("callee", node.func, node.func)
        return node

    def visit_For(self, node: ast.For) -> ast.AST:
        self.generic_visit(node)
        node.iter = _hook("each", node.iter, node.iter)
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.iter = _hook("each", node.iter, node.iter)
        return node

    def visit_While(self, node: ast.While) -> ast.AST:
        self.generic_visit(node)
        if node.orelse:
            return node
        loop = ast.Tuple([ast.Constant(node.lineno), ast.Constant(node.end_lineno)], ast.Load())
        steps = _hook("steps", node, loop, ast.Constant(isinstance(node.test, ast.Constant)))
        leave = ast.copy_location(ast.If(ast.UnaryOp(ast.Not(), node.test), [ast.Break()], []), node.test)
        return ast.copy_location(
            ast.For(ast.Name("__stoker_step__", ast.Store()), steps, [leave, *node.body], []), node
        )

    def visit_Match(self, node: ast.Match) -> ast.AST:
        """A pattern may look like a sum, as 1 + 2j does."""
        node.subject = self.visit(node.subject)
        for case in node.cases:
            case.body = list(map(self.visit, case.body))
        return node


def with_hooks(tree: ast.Module) -> ast.Module:
    """Keeps the number of top-level statements."""
    _Rewriter().visit(tree)
    return ast.fix_missing_locations(tree)
