"""A model in KernelBench's form, built as its file says, and seen as a function of all its tensors."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from ..errors import SpecError, UntraceableError

_PLAIN = (bool, int, float, str, type(None), torch.SymInt, torch.SymFloat)


class ModelCall:
    """`tensors` are the arguments of `forward`, then the model's parameters, buffers and other tensors."""

    def __init__(self, names: Mapping[str, Any], class_name: str, line: int) -> None:
        self._line = line
        self._model = names[class_name](*names.get("get_init_inputs", list)())
        if not isinstance(self._model, torch.nn.Module):
            raise SpecError(f"{class_name} must be a torch.nn.Module", line)
        self._model.eval()
        given = names["get_inputs"]()
        if not isinstance(given, list | tuple):
            raise SpecError("get_inputs() must return a list of the arguments of forward", line)
        self.returned_in = ""  # what held the results of the last run, if they were several
        self.tensors: dict[str, Any] = {}
        self.paths: dict[str, str] = {}  # of the model's own tensors, as in "conv.weight"
        self.arguments = [
            self._argument(name, item) for name, item in zip(self._names(), given, strict=False)
        ]
        self._holders: list[tuple[dict[str, Any], str, str]] = []  # where each of those is kept
        known: dict[int, str] = {}
        for path, holder, key in self._own_tensors():
            if id(holder[key]) not in known:
                known[id(holder[key])] = name = self._added(path, holder[key])
                self.paths[name] = path
            self._holders.append((holder, key, known[id(holder[key])]))

    def run(self, given: Mapping[str, Any]) -> list[Any]:
        """The model's results, with these in place of its tensors of the same names."""
        tensors = self.tensors | dict(given)
        for holder, key, name in self._holders:
            holder[key] = tensors[name]
        result = self._model(*(tensors[name] if name else item for name, item in self.arguments))
        self.returned_in = (
            "list" if isinstance(result, list) else "tuple" if isinstance(result, tuple) else ""
        )
        return list(result) if self.returned_in else [result]

    def _names(self) -> Iterator[str]:
        parameters = inspect.signature(self._model.forward).parameters.values()
        yield from (p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD))
        while True:
            yield f"input{len(self.tensors)}"

    def _argument(self, name: str, item: Any) -> tuple[str, Any]:
        """A tensor's name, or no name and a plain value."""
        if isinstance(item, torch.Tensor):
            return self._added(name, item), None
        if not all(isinstance(part, _PLAIN) for part in (item if isinstance(item, list | tuple) else [item])):
            raise UntraceableError(
                f"the argument {name}, a {type(item).__name__}",
                "let get_inputs() list only tensors, numbers and texts",
                self._line,
            )
        return "", item

    def _added(self, wanted: str, tensor: Any) -> str:
        name = re.sub(r"^(?=\d)", "layer", re.sub(r"\W", "_", wanted))
        while name in self.tensors:
            name += "_"
        self.tensors[name] = tensor
        return name

    def _own_tensors(self) -> Iterator[tuple[str, dict[str, Any], str]]:
        for prefix, module in self._model.named_modules():
            for holder in (module._parameters, module._buffers, vars(module)):
                for key, item in holder.items():
                    if isinstance(item, torch.Tensor):
                        yield f"{prefix}.{key}".lstrip("."), holder, key
