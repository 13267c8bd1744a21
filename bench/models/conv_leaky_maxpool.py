import torch
import torch.nn.functional as F
from torch import nn

batch, channels, filters, height, width = 32, 64, 128, 56, 56


class Model(nn.Module):
    """A 3x3 convolution, leaky ReLU and 2x2 max pooling."""

    def __init__(self, channels, filters):
        super().__init__()
        self.conv = nn.Conv2d(channels, filters, 3, padding=1, dtype=torch.float16)

    def forward(self, x):
        return F.max_pool2d(F.leaky_relu(self.conv(x), 0.1), 2)


def get_inputs():
    return [torch.randn(batch, channels, height, width, dtype=torch.float16)]


def get_init_inputs():
    return [channels, filters]
