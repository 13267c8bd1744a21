"""The twin of src/learn/network.cpp. The first axis of every weight and state is the ensemble's member."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import dropout, silu

from .batch import Batch, Ops
from .dataset import Dataset, Json

MEMBERS = 6
WIDTH = 24
OP_LAYERS = 2
LAUNCH_LAYERS = 2

# A few dozen ops are soon known by heart, which tells nothing of the next. So a launch's features are
# blurred in training: alike for all its settings, which keeps their differences sharp.
OPS_DROPOUT = 0.8
FEATURE_DROPOUT = 0.2
FEATURE_NOISE = 0.2
WORD_DROPOUT = 0.2
DECIMALS = 4


def apply(affine: Tensor, states: Tensor) -> Tensor:
    """The last row of an affine map is its bias."""
    flat = torch.baddbmm(affine[:, -1:], states.flatten(1, -2), affine[:, :-1])
    return flat.view(*states.shape[:-1], -1)


def for_each_member(features: Tensor) -> Tensor:
    return features.expand(MEMBERS, *features.shape)


def blurred(geometry: Tensor) -> Tensor:
    launches, _, features = geometry.shape
    shape = MEMBERS, launches, 1, features
    return (geometry + FEATURE_NOISE * torch.randn(shape)) * dropout(torch.ones(shape), FEATURE_DROPOUT)


def mean_along(states: Tensor, sources: Tensor, targets: Tensor) -> Tensor:
    counts = torch.bincount(targets, minlength=states.shape[1]).clamp(min=1)
    return torch.zeros_like(states).index_add(1, targets, states[:, sources]) / counts[:, None]


def rounded(matrix: Tensor) -> list[Any]:
    return [[round(number, DECIMALS) for number in row] for row in matrix.tolist()]


class Network:
    def __init__(self, dataset: Dataset, attends: bool) -> None:
        self.dataset = dataset
        self.parameters: list[Tensor] = []
        # Embeddings start at zero, so that what training never met counts for nothing.
        self.opcodes = self.add(torch.zeros(MEMBERS, len(dataset.opcodes), WIDTH))
        self.words = self.add(torch.zeros(MEMBERS, len(dataset.words), WIDTH))
        self.op_input = self.add_affine(len(dataset.op_scaling.mean), WIDTH)
        self.op_layers = [self.add_affine(3 * WIDTH, WIDTH) for _ in range(OP_LAYERS)]
        self.launch_input = self.add_affine(len(dataset.launch_scaling.mean), WIDTH)
        self.launch_layers = [
            {"mix": self.add_affine(3 * WIDTH, WIDTH), "back": self.add_affine(WIDTH, WIDTH)}
            for _ in range(LAUNCH_LAYERS)
        ]
        self.attention = {name: self.add_affine(WIDTH, WIDTH) for name in ("query", "back") if attends}
        self.score = self.add(torch.zeros(MEMBERS, WIDTH + 1, 1))

    def add(self, weights: Tensor) -> Tensor:
        self.parameters.append(weights.requires_grad_())
        return weights

    def add_affine(self, inputs: int, outputs: int) -> Tensor:
        return self.add(torch.randn(MEMBERS, inputs + 1, outputs) * 0.5 / inputs**0.5)

    def encode(self, ops: Ops) -> Tensor:
        """GraphSAGE over the op's nodes: [member, node, width]."""
        states = apply(self.op_input, for_each_member(ops.features)) + self.opcodes[:, ops.opcodes]
        for layer in self.op_layers:
            args, users = mean_along(states, ops.args, ops.users), mean_along(states, ops.users, ops.args)
            states = states + silu(apply(layer, torch.cat([states, args, users], -1)))
        return states

    def predict(self, batch: Batch, op_states: Tensor, training: bool = True) -> Tensor:
        """ln(time) over the baseline: [member, design, setting]."""
        near = batch.near @ op_states + batch.stored_near
        near = dropout(near, OPS_DROPOUT, training)
        geometry = blurred(batch.geometry) if training else for_each_member(batch.geometry)
        words = self.words * dropout(torch.ones(MEMBERS, self.words.shape[1], 1), WORD_DROPOUT, training)
        states = apply(self.launch_input, geometry) + torch.einsum("lrv,mvw->mlrw", batch.words, words)
        states = self.mix(self.launch_layers[0], states, near, batch.beside)

        panel, states = states[:, :, : self.dataset.panel_size], states[:, :, self.dataset.panel_size :]
        if self.attention:
            logits = apply(self.attention["query"], states) @ panel.transpose(-1, -2) / WIDTH**0.5
            states = states + apply(self.attention["back"], states - logits.softmax(-1) @ panel)
        for layer in self.launch_layers[1:]:
            states = self.mix(layer, states, near, batch.beside)

        launch_times = apply(self.score, states).squeeze(-1)
        return launch_times[:, None].masked_fill(~batch.owners[:, :, None], -torch.inf).logsumexp(2)

    def mix(self, layer: dict[str, Tensor], states: Tensor, near: Tensor, beside: Tensor) -> Tensor:
        neighbours = (beside @ states.flatten(2)).view_as(states)
        joined = torch.cat([states, neighbours, near[:, :, None].expand_as(states)], -1)
        return states + apply(layer["back"], silu(apply(layer["mix"], joined)))

    def export(self) -> Json:
        return {
            "reach": self.dataset.reach,
            "padding": self.dataset.padding,
            "opcodes": self.dataset.opcodes,
            "words": self.dataset.words,
            "members": [self.export_member(member) for member in range(MEMBERS)],
        }

    def export_member(self, member: int) -> Json:
        def export_all(maps: dict[str, Tensor]) -> Json:
            return {name: rounded(weights[member]) for name, weights in maps.items()}

        return {
            **export_all({"opcodes": self.opcodes, "words": self.words, "score": self.score}),
            "op_input": rounded(self.dataset.op_scaling.folded_into(self.op_input[member])),
            "op_layers": [rounded(layer[member]) for layer in self.op_layers],
            "launch_input": rounded(self.dataset.launch_scaling.folded_into(self.launch_input[member])),
            "launch_layers": [export_all(layer) for layer in self.launch_layers],
            **({"attention": export_all(self.attention)} if self.attention else {}),
        }
