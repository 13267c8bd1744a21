"""A spec's text: parsed once, and run as often as a trace needs."""

from __future__ import annotations

import ast
import importlib.machinery
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import CodeType, ModuleType
from typing import Any

from .errors import SpecError
from .rewrite import DIM_HOOK, TRACING_HOOKS, rewritten_for_tracing

_MODULE_NAME = "stoker_spec"  # not "__main__", so that a spec's own test code stays idle


@dataclass(frozen=True)
class Assignment:
    """The last top-level statement that sets a name."""

    line: int
    reads: frozenset[str]


# Takes a top-level name and the value that it was just given, and gives the value that it is to have.
Replace = Callable[[str, Any], Any]
Rewrite = Callable[[ast.Module], ast.Module]


class Source:
    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text
        self.helper_texts: dict[str, bytes] = {}  # of the local modules that it has imported
        self._codes: dict[Rewrite | None, CodeType] = {}
        if "\0" in text:
            raise SpecError(
                "this is not a text file: it holds a NUL byte", text.count("\n", 0, text.index("\0")) + 1
            )
        self.tree = ast.parse(text, path)
        self._last = {name: statement for statement in self.tree.body for name in _assigned(statement)}
        self.assignments = {
            name: Assignment(statement.lineno, _read_for(name, statement))
            for name, statement in self._last.items()
        }

    @contextmanager
    def running(
        self,
        replace: Replace,
        builtins: dict[str, Any] | None = None,
        rewrite: Rewrite = rewritten_for_tracing,
    ) -> Iterator[dict[str, Any]]:
        """Runs the file and gives its globals. With `builtins`, it and its local imports are rewritten."""
        module = ModuleType(_MODULE_NAME)
        names = vars(module)

        def after_assignment(*assigned: str) -> None:
            names.update((name, replace(name, names[name])) for name in assigned if name in names)

        names |= {"__file__": self.path, DIM_HOOK: after_assignment}
        if builtins is not None:
            builtins = names["__builtins__"] = builtins | TRACING_HOOKS
        finder = _LocalFinder(
            os.path.dirname(os.path.abspath(self.path)), builtins, rewrite, self.helper_texts
        )
        search_path = list(sys.path)
        sys.meta_path.insert(0, finder)
        sys.modules[_MODULE_NAME] = module
        try:
            exec(self._code(None if builtins is None else rewrite), names)
            yield names
        finally:
            sys.meta_path.remove(finder)
            sys.path[:] = search_path
            for name in (_MODULE_NAME, *finder.loaded):
                sys.modules.pop(name, None)

    def with_settings(self, settings: Mapping[str, int]) -> str:
        """A text that plain Python runs as this one runs with those dims replaced."""
        body: list[ast.stmt] = []
        for statement in self.tree.body:
            own = (name for name in settings if self._last[name] is statement)
            body += [statement, *(ast.parse(f"{name} = {settings[name]}").body[0] for name in own)]
        return ast.unparse(ast.Module(body, [])) + "\n" if settings else self.text

    def _code(self, rewrite: Rewrite | None) -> CodeType:
        if rewrite not in self._codes:
            tree = rewrite(ast.parse(self.text, self.path)) if rewrite else self.tree
            self._codes[rewrite] = self._compiled(tree)
        return self._codes[rewrite]

    def _compiled(self, tree: ast.Module) -> CodeType:
        body: list[ast.stmt] = []
        for original, statement in zip(self.tree.body, tree.body, strict=True):
            body.append(statement)
            if names := [name for name in dict.fromkeys(_assigned(original)) if self._last[name] is original]:
                hook = ast.Call(ast.Name(DIM_HOOK, ast.Load()), [ast.Constant(name) for name in names], [])
                body.append(ast.fix_missing_locations(ast.copy_location(ast.Expr(hook), statement)))
        return compile(ast.Module(body, []), self.path, "exec", dont_inherit=True)


def _assigned(statement: ast.AST) -> Iterator[str]:
    if isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
        for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
            names = (node for node in ast.walk(target) if isinstance(node, ast.Name))
            yield from (node.id for node in names if isinstance(node.ctx, ast.Store))
    elif isinstance(statement, ast.ImportFrom) and statement.module != "__future__":
        yield from (alias.asname or alias.name for alias in statement.names)
    elif isinstance(statement, ast.If | ast.Try | ast.ExceptHandler | ast.With):
        for child in ast.iter_child_nodes(statement):
            yield from _assigned(child)


def _read_for(name: str, statement: ast.AST) -> frozenset[str]:
    """The names from which the statement computes `name`."""
    match statement:
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=parts)) if len(
            targets
        ) == len(parts):
            own = (
                part for target, part in zip(targets, parts, strict=True) if getattr(target, "id", "") == name
            )
            statement = next(own, statement)
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return frozenset(node.id for node in names if isinstance(node.ctx, ast.Load)) - {name}


class _LocalLoader(importlib.machinery.SourceFileLoader):
    """Loads a helper module with the spec's builtins, and leaves no __pycache__ beside it."""

    finder: _LocalFinder

    def exec_module(self, module: ModuleType) -> None:
        tree = ast.parse(self.finder.texts.setdefault(self.path, self.get_data(self.path)), self.path)
        if self.finder.builtins is not None:
            vars(module)["__builtins__"] = self.finder.builtins
            tree = self.finder.rewrite(tree)
        exec(compile(tree, self.path, "exec", dont_inherit=True), vars(module))


class _LocalFinder:
    """Finds modules beside the spec, and in folders that the spec adds to sys.path."""

    def __init__(
        self, folder: str, builtins: dict[str, Any] | None, rewrite: Rewrite, texts: dict[str, bytes]
    ) -> None:
        self.loaded: list[str] = []
        self._folder = folder
        self.builtins, self.rewrite, self.texts = builtins, rewrite, texts
        self._installed = set(sys.path)

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        root = fullname.partition(".")[0]
        if (
            root in sys.stdlib_module_names
            or root in ("numpy", "scipy")
            or (path and root not in self.loaded)
        ):
            return None
        folders = path or [self._folder, *(folder for folder in sys.path if folder not in self._installed)]
        found = importlib.machinery.PathFinder.find_spec(fullname, folders)
        if found is None or (
            found.origin is None and not path and importlib.machinery.PathFinder.find_spec(root)
        ):
            return None
        if found.origin and found.origin.endswith(".py"):
            found.loader = loader = _LocalLoader(fullname, found.origin)
            loader.finder = self
        self.loaded.append(fullname)
        return found
