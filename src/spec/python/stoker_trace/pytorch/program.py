"""The part of an exported program between the op's inputs and its results, in operators that have rules."""

from __future__ import annotations

import operator
from collections import defaultdict
from typing import Any

import torch
from torch._decomp import get_decompositions

from .ops import RULES
from .ops.table import Rule
from .record import Recording, quietly
from .sizes import SYMBOLIC

# Export leaves these whole, though PyTorch can write them as gathers.
_UPSAMPLINGS = ("nearest1d", "nearest2d", "nearest3d", "linear1d", "bilinear2d", "trilinear3d", "bicubic2d")


def operator_name(node: Any) -> str:
    """As in "add" for aten.add.Tensor, and "" for what is no ATen operator."""
    is_aten = isinstance(node.target, torch._ops.OpOverload) and node.target.namespace == "aten"
    return node.target.overloadpacket.__name__ if is_aten else ""


def rule_of(target: Any) -> Rule | None:
    if not isinstance(target, torch._ops.OpOverload) or target.namespace != "aten":
        return None
    name, _, overload = target.__name__.partition(".")
    if any(argument.is_out for argument in target._schema.arguments):
        return None
    if target._schema.is_mutable and name.endswith("_"):
        name = name.replace("__i", "__") if name.startswith("__") else name[:-1]
    return RULES.get(f"{name}.{overload}") or RULES.get(name)


def is_size(node: Any) -> bool:
    return isinstance(node.meta.get("val"), SYMBOLIC)


class Program:
    def __init__(self, recording: Recording, decomposed: Any = None) -> None:
        exported = self._exported = decomposed or recording.program
        self._recorded = {node.name: node for node in recording.program.graph.nodes} if decomposed else {}
        input_count = len(recording.ran.inputs)
        returned = exported.graph.output_node().args[0]
        kinds = [spec.kind.name for spec in exported.graph_signature.output_specs]
        returned = [node for node, kind in zip(returned, kinds, strict=True) if kind == "USER_OUTPUT"]
        self.inputs, self.results = returned[:input_count], returned[input_count:]
        self.used = set(self.results)
        for node in reversed(exported.graph.nodes):
            if node in self.used and node not in self.inputs and not is_size(node):
                self.used.update(node.all_input_nodes)
        self.steps = [node for node in exported.graph.nodes if node in self.used and node not in self.inputs]

    @staticmethod
    def of(recording: Recording) -> Program:
        """Decomposing takes longer than exporting, so it is done only where it is needed."""
        program = Program(recording)
        if not program._lacks_rules() and not program._writes_through_views():
            return program
        table = dict(torch.export.default_decompositions().items())
        table |= get_decompositions([getattr(torch.ops.aten, f"upsample_{kind}") for kind in _UPSAMPLINGS])
        kept = {target: rule for target, rule in table.items() if not _stays_whole(target)}
        with quietly():
            return Program(recording, recording.program.run_decompositions(kept))

    def origin(self, node: Any) -> Any:
        """The node as the spec made it, before any decomposition."""
        sources = (self._recorded.get(source.name) for source in node.meta.get("from_node", ()))
        return next(filter(None, sources), node)

    def constant(self, placeholder: Any) -> Any:
        """A tensor that the spec wrote out, as in torch.tensor([1, 2])."""
        return self._exported.constants[
            self._exported.graph_signature.inputs_to_lifted_tensor_constants[placeholder.name]
        ]

    def _lacks_rules(self) -> bool:
        calls = (node for node in self.steps if node.op == "call_function" and not is_size(node))
        return any(node.target is not operator.getitem and not rule_of(node.target) for node in calls)

    def _writes_through_views(self) -> bool:
        """Where a tensor has no view, its later uses name the write, which is then like any other step."""
        sharing = defaultdict(list)
        for node in self._exported.graph.nodes:
            if _is_alias(node):
                sharing[_base_of(node)].append(node.target is not operator.getitem and _writes(node))
        return any(base in self.used and any(writes) and not all(writes) for base, writes in sharing.items())


def _stays_whole(target: Any) -> bool:
    """PyTorch keeps an operator only if that neither writes nor may return its argument."""
    may_alias = torch.Tag.maybe_aliasing_or_mutating in getattr(target, "tags", ())
    return rule_of(target) is not None and not may_alias and not target._schema.is_mutable


def _writes(node: Any) -> bool:
    return bool(node.target._schema.is_mutable) and operator_name(node) != "detach_"


def _is_alias(node: Any) -> bool:
    if node.target is operator.getitem:
        return _is_alias(node.args[0])
    return bool(operator_name(node)) and any(result.alias_info for result in node.target._schema.returns)


def _base_of(node: Any) -> Any:
    while _is_alias(node):
        node = node.kwargs.get("out", node.args[0] if node.args else None)
    return node
