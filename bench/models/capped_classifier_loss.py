import torch
import torch.nn.functional as F
from torch import nn

tokens, width, classes = 2048, 1024, 32000
cap = 30.0


class Model(nn.Module):
    """The cross entropy of each token, from logits that tanh caps."""

    def __init__(self, width, classes, cap):
        super().__init__()
        self.head = nn.Linear(width, classes, bias=False, dtype=torch.bfloat16)
        self.cap = cap

    def forward(self, x, labels):
        logits = self.cap * torch.tanh(self.head(x) / self.cap)
        return F.cross_entropy(logits, labels, reduction="none")


def get_inputs():
    return [torch.randn(tokens, width, dtype=torch.bfloat16), torch.randint(classes, (tokens,))]


def get_init_inputs():
    return [width, classes, cap]
