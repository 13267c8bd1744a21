import torch
import torch.nn.functional as F
from torch import nn

batch, channels, height, width = 64, 96, 112, 112


class Model(nn.Module):
    """A strided depthwise convolution, a batch norm and ReLU6."""

    def __init__(self, channels):
        super().__init__()
        self.conv = nn.Conv2d(channels, channels, 3, stride=2, padding=1, groups=channels, bias=False)
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, x):
        return F.relu6(self.norm(self.conv(x)), inplace=True)


def get_inputs():
    return [torch.randn(batch, channels, height, width)]


def get_init_inputs():
    return [channels]
