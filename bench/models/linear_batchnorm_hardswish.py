import torch
import torch.nn.functional as F
from torch import nn

batch, features, hidden = 4096, 2048, 4096


class Model(nn.Module):
    """A linear layer, a batch norm on its running statistics, and hard swish."""

    def __init__(self, features, hidden):
        super().__init__()
        self.linear = nn.Linear(features, hidden, dtype=torch.bfloat16)
        self.norm = nn.BatchNorm1d(hidden, dtype=torch.bfloat16)

    def forward(self, x):
        return F.hardswish(self.norm(self.linear(x)))


def get_inputs():
    return [torch.randn(batch, features, dtype=torch.bfloat16)]


def get_init_inputs():
    return [features, hidden]
