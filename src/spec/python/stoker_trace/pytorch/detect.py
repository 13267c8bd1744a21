"""Tells a PyTorch spec from a NumPy one by its text, and loads PyTorch only for the first."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator, Mapping

from ..errors import MissingLibraryError, SpecError
from ..signature import find_op
from ..source import Source
from ..tracing import Spec

USUAL_MODEL = "Model"
_OLDEST = (2, 9)


def find_spec(source: Source, wanted: str, settings: Mapping[str, int]) -> Spec:
    """`wanted` names a function or a model's class, or is empty."""
    defined = {
        node.name: node for node in source.tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)
    }
    model, get_inputs = defined.get(wanted or USUAL_MODEL), defined.get("get_inputs")
    if isinstance(model, ast.ClassDef) and isinstance(get_inputs, ast.FunctionDef):
        _require_pytorch()
        from .model_spec import ModelSpec

        return ModelSpec(source, get_inputs, settings, model)
    try:
        op = find_op(source, wanted)
    except SpecError:
        if isinstance(model, ast.ClassDef):
            raise SpecError(
                f"{model.name} needs a get_inputs() that lists its arguments", model.lineno
            ) from None
        raise
    if not _is_in_pytorch(source, op, defined):
        return Spec(source, op, settings)
    _require_pytorch()
    from .function_spec import FunctionSpec

    return FunctionSpec(source, op, settings)


def _imported_from(library: str, source: Source) -> Iterator[str]:
    """The names that the file's top-level imports of that library bind."""
    for statement in source.tree.body:
        if isinstance(statement, ast.Import):
            own = (alias for alias in statement.names if alias.name.partition(".")[0] == library)
            yield from (alias.asname or library for alias in own)
        elif isinstance(statement, ast.ImportFrom) and (statement.module or "").partition(".")[0] == library:
            yield from (alias.asname or alias.name for alias in statement.names)


def _is_in_pytorch(source: Source, op: ast.FunctionDef, defined: Mapping[str, ast.AST]) -> bool:
    """A file that imports both libraries is in PyTorch if the op, or what it uses, names that."""
    pytorch = set(_imported_from("torch", source))
    if not pytorch or not any(_imported_from("numpy", source)):
        return bool(pytorch)
    used, waiting = {op.name}, [op.name]
    while waiting:
        name = waiting.pop()
        if name in defined:
            reads = {node.id for node in ast.walk(defined[name]) if isinstance(node, ast.Name)}
        else:
            reads = set(source.assignments[name].reads) if name in source.assignments else set()
        waiting += reads - used
        used |= reads
    return not used.isdisjoint(pytorch)


def _require_pytorch() -> None:
    need = f"this spec needs PyTorch {_OLDEST[0]}.{_OLDEST[1]} or later"
    cure = "Install it there, or set STOKER_PYTHON to a Python that has it"
    try:
        import torch
    except (ImportError, OSError) as error:
        raise MissingLibraryError(f"{need}, which {sys.executable} cannot import: {error}. {cure}") from None
    if tuple(map(int, torch.__version__.split(".")[:2])) < _OLDEST:
        raise MissingLibraryError(f"{need}, and {sys.executable} has {torch.__version__}. {cure}")
    torch.set_num_threads(1)
