import torch
import torch.nn.functional as F
from torch import nn

batch, length, width = 32, 512, 2048


class Model(nn.Module):
    """A scaled residual, a layer norm and Mish."""

    def __init__(self, width):
        super().__init__()
        self.gain = nn.Parameter(torch.full((width,), 0.1))
        self.norm = nn.LayerNorm(width)

    def forward(self, x, residual):
        return F.mish(self.norm(residual + self.gain * x))


def get_inputs():
    return [torch.randn(batch, length, width), torch.randn(batch, length, width)]


def get_init_inputs():
    return [width]
