"""A file in KernelBench's form: a model's class, get_init_inputs and get_inputs."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from ..arrays.convert import as_size
from ..arrays.operand import Dim
from ..errors import SpecError
from ..graph.formula import Shape, value, values
from ..graph.node import BOOL, Node
from ..names import ascii_name
from ..signature import Signature, Tensor, fitted_domain, shape_problem
from ..source import Replace
from ..tracing import Dims, declared_nodes, input_arrays
from .detect import USUAL_MODEL
from .domains import domains_of
from .model import ModelCall
from .modes import in_float64, without_memory
from .program import Program
from .record import Ran, marked
from .replay import replay
from .sizes import SYMBOLIC, Sizes
from .torch_spec import Export, TorchSpec, dtype_name, on_arrays, require_tensors


@dataclass(frozen=True)
class ModelSpec(TorchSpec):
    """Its `op` is get_inputs."""

    model: ast.ClassDef

    def traced_op(self, dims: Dims, calls_op: bool) -> tuple[Signature, list[Node]]:
        with without_memory(), self.source.running(dims.replace):
            dims.require_settings()
        export, sizes = self.exported(dims, self._run)
        signature = self._signature(export, sizes)
        arrays = dict(zip((tensor.name for tensor in signature.inputs), input_arrays(signature), strict=True))
        given = [arrays.get(name) for name in export.recording.ran.call.tensors]
        results = replay(export.program, given, sizes, signature.line)
        for tensor, result in zip(signature.outputs, results, strict=True):
            _set_shape(tensor, result.extents)
        return signature, declared_nodes(results, signature.outputs)

    @contextmanager
    def plain_op(self, replace: Replace) -> Iterator[Signature]:
        with in_float64(), self.source.running(replace) as names:
            call = ModelCall(names, self.model.name, self.model.lineno)
            signature = self._signature(self.latest_export, self.latest_export.sizes(names))
            yield on_arrays(signature, call.run)

    def binding(self) -> dict[str, Any]:
        call = self.latest_export.recording.ran.call
        return {
            "source": self.source.with_settings(self.settings).split("\n"),
            "class": self.model.name,
            "arguments": [None if name else repr(_plain(item)) for name, item in call.arguments],
            "state": [call.paths[name] for name in _inputs(self.latest_export) if name in call.paths],
            "results": call.returned_in,
        }

    def _run(self, dims: Mapping[str, Any]) -> Ran:
        with self.running_at(dims) as names:
            call = ModelCall(names, self.model.name, self.model.lineno)
            inputs = {name: marked(tensor) for name, tensor in call.tensors.items()}
            results = call.run({name: tensor.clone() for name, tensor in inputs.items()})
            return Ran(list(inputs.values()), require_tensors(results, self.model.lineno), call)

    def _signature(self, export: Export, sizes: Sizes) -> Signature:
        """The outputs have no shapes yet."""
        inputs = [self._input(name, mark, sizes) for name, mark in _inputs(export).items()]
        ran = export.recording.ran
        outputs = [
            _tensor(f"out{k}" if ran.call.returned_in else "out", result, self.model.lineno)
            for k, result in enumerate(ran.results)
        ]
        name = _named_after(self.source.path) if self.model.name == USUAL_MODEL else self.model.name
        about = ast.get_docstring(self.model) or ast.get_docstring(self.source.tree) or ""
        return Signature(name, about.partition("\n")[0], self.model.lineno, ran.call.run, inputs, outputs)

    def _input(self, name: str, mark: Any, sizes: Sizes) -> Tensor:
        example = mark.meta["val"]
        tensor = _tensor(name, example, self.op.lineno)
        _set_shape(tensor, tuple(as_size(sizes.value(extent)) for extent in example.shape))
        if tensor.type != BOOL and (domains := domains_of(mark)):
            _set_domain(tensor, [sizes.value(end) for ends in domains for end in ends])
        return tensor


def _named_after(path: str) -> str:
    """As "Wide_Layer" for 7_Wide-Layer.py."""
    stem = ascii_name(os.path.splitext(os.path.basename(path))[0])
    name = "_".join(re.findall(r"[A-Za-z0-9]+", re.sub(r"^\d+[_-]", "", stem)))
    return name if name[:1].isalpha() else f"model{name}"


def _tensor(name: str, example: Any, line: int) -> Tensor:
    dtype = dtype_name(example, name, line)
    return Tensor(name, line, dtype, dtype, ())


def _set_shape(tensor: Tensor, shape: Shape) -> None:
    if problem := shape_problem(values(shape)):
        raise SpecError(f"{tensor.name}: {problem}", tensor.line)
    tensor.shape = shape


def _set_domain(tensor: Tensor, ends: list[Any]) -> None:
    """To what several domains share. Their lower and upper ends alternate."""
    numbers = [value(end.formula) if isinstance(end, Dim) else end for end in ends]
    try:
        tensor.domain = fitted_domain(tensor, max(numbers[::2]), min(numbers[1::2]))
    except ValueError as error:
        cause = f"{tensor.name} is not drawn from what the model can take: {error}"
        raise SpecError(cause, tensor.line) from None
    tensor.domain_follows_dims = any(isinstance(end, Dim) for end in ends)


def _inputs(export: Export) -> dict[str, Any]:
    """Every argument, and those of the model's tensors that matter, each with its node as first recorded."""
    recording, program = export
    marks = Program(recording).inputs
    call = recording.ran.call
    return {
        name: mark
        for name, mark, node in zip(call.tensors, marks, program.inputs, strict=True)
        if node in program.used or name not in call.paths
    }


def _plain(item: Any) -> Any:
    if isinstance(item, list | tuple):
        return (list if isinstance(item, list) else tuple)(map(_plain, item))
    if isinstance(item, SYMBOLIC):
        return int(item.node.hint) if isinstance(item, torch.SymInt) else float(item.node.hint)
    return item
