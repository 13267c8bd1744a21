import torch
from torch import nn

batch, channels, filters, height, width = 16, 128, 64, 64, 64


class Model(nn.Module):
    """A transposed convolution that doubles the image, an instance norm and tanh."""

    def __init__(self, channels, filters):
        super().__init__()
        self.conv = nn.ConvTranspose2d(channels, filters, 4, stride=2, padding=1, dtype=torch.float16)
        self.norm = nn.InstanceNorm2d(filters)

    def forward(self, x):
        return torch.tanh(self.norm(self.conv(x)))


def get_inputs():
    return [torch.randn(batch, channels, height, width, dtype=torch.float16)]


def get_init_inputs():
    return [channels, filters]
