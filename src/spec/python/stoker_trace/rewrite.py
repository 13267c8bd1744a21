"""Changes to a spec's syntax tree, for what Python gives an object no way to observe."""

from __future__ import annotations

import ast
from typing import Any

from .arrays.array import Array

DIM_HOOK = "__stoker_dims__"


def _named(item: Any, name: str) -> Any:
    """Gives a node the name of the first variable that holds it."""
    if isinstance(item, Array) and (node := item.storage.node_if_whole()):
        node.name = node.name or name
    return item


TRACING_HOOKS = {"__stoker_named__": _named}


def _hook(name: str, place: ast.AST, *args: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(f"__stoker_{name}__", ast.Load()), list(args), []), place)


class _Rewriter(ast.NodeTransformer):
    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        if isinstance(target := node.targets[0], ast.Name):
            node.value = _hook("named", node.value, node.value, ast.Constant(target.id))
        return node


def rewritten_for_tracing(tree: ast.Module) -> ast.Module:
    """Keeps the number of top-level statements."""
    _Rewriter().visit(tree)
    return ast.fix_missing_locations(tree)
