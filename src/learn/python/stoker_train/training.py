"""The loss, and the steps that lower it."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, huber_loss

from .batch import Batch, Batches
from .dataset import Dataset, Json
from .network import MEMBERS, WIDTH, Network

LEARNING_RATE = 0.005
WEIGHT_DECAY = 0.1
LARGEST_GRADIENT = 1.0

# In ln(time). The finer one tells the fastest settings apart, and the coarser keeps the scores in scale.
SCALES = (0.04, 0.3)
NEAR_BEST = 0.3  # a pair whose faster setting is this far from the best counts half
LEVEL_WEIGHT = 0.2


def loss_of(predictions: Tensor, batch: Batch) -> Tensor:
    """RankNet's loss on all pairs of a workload's settings, with soft labels: a gap within noise is a toss.

    A small second term ties the scores to the times, so that those of launches can be summed.
    """
    targets = batch.targets
    predictions = predictions.view(MEMBERS, *targets.shape)
    gaps = targets[:, :, None] - targets[:, None, :]
    predicted_gaps = predictions[..., :, None] - predictions[..., None, :]
    lag = torch.minimum(targets[:, :, None], targets[:, None, :]) - batch.best[:, None, None]
    weights = 1 / (1 + lag / NEAR_BEST)
    loss = LEVEL_WEIGHT * huber_loss(predictions, targets.expand_as(predictions), delta=0.5)
    for scale in SCALES:
        labels = torch.sigmoid(gaps / scale).expand_as(predicted_gaps)
        loss = loss + binary_cross_entropy_with_logits(
            predicted_gaps / scale, labels, weights / weights.mean()
        )
    return loss


def fit(dataset: Dataset, attends: bool, steps: int, seed: int) -> Network:
    torch.manual_seed(seed)
    network = Network(dataset, attends)
    batches = Batches(dataset, MEMBERS, WIDTH, seed)
    optimizer = torch.optim.AdamW(network.parameters, weight_decay=WEIGHT_DECAY, fused=True)
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(10 * (step + 1) / steps, 1 - step / steps)
        batch = batches.draw()
        op_states = network.encode(batch.ops)
        batches.store(op_states)
        optimizer.zero_grad()
        loss_of(network.predict(batch, op_states), batch).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters, LARGEST_GRADIENT)
        optimizer.step()
    return network


def train(request: Json) -> Json:
    torch.set_num_threads(1)  # stoker runs a process on each core, and results then repeat
    return fit(Dataset(request), request["attention"], request["steps"], request["seed"]).export()
