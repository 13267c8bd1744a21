import torch
from torch import nn

batch, channels, depth, height, width = 16, 32, 32, 64, 64


class Model(nn.Module):
    """Average pooling of a volume, a bias, and a softmax across its channels."""

    def __init__(self, channels):
        super().__init__()
        self.pool = nn.AvgPool3d(2)
        self.bias = nn.Parameter(torch.randn(channels, 1, 1, 1))

    def forward(self, x):
        return torch.softmax(self.pool(x) + self.bias, dim=1)


def get_inputs():
    return [torch.randn(batch, channels, depth, height, width)]


def get_init_inputs():
    return [channels]
