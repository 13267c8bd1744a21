import torch
import torch.nn.functional as F
from torch import nn

batch, channels, height, width = 32, 256, 64, 64
groups = 32


class Model(nn.Module):
    """A group norm, a scale and a shift for each sample's channel, and SiLU."""

    def __init__(self, groups, channels):
        super().__init__()
        self.norm = nn.GroupNorm(groups, channels)

    def forward(self, x, scale, shift):
        return F.silu(self.norm(x) * (1 + scale) + shift)


def get_inputs():
    return [torch.randn(batch, channels, height, width), *torch.randn(2, batch, channels, 1, 1)]


def get_init_inputs():
    return [groups, channels]
