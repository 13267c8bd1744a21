import torch
import torch.nn.functional as F
from torch import nn

tokens, width = 8192, 4096


class Model(nn.Module):
    """A square projection with GELU, added to its input."""

    def __init__(self, width):
        super().__init__()
        self.projection = nn.Linear(width, width, dtype=torch.bfloat16)

    def forward(self, x):
        return x + F.gelu(self.projection(x))


def get_inputs():
    return [torch.randn(tokens, width, dtype=torch.bfloat16)]


def get_init_inputs():
    return [width]
