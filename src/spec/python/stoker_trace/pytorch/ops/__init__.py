"""A rule for each ATen operator, written on the stand-in arrays and their library.

A rule gets the operator's arguments as its schema lists them, defaults included. Its result is then cast to
the type that PyTorch gives it. An operator with no rule is decomposed by PyTorch into those that have one.
"""

from . import (
    activations,
    convolution,
    elementwise,
    indexing,
    losses,
    norms,
    pooling,
    products,
    reductions,
    shapes,
)
from .table import Rule

_MODULES = (
    activations,
    convolution,
    elementwise,
    indexing,
    losses,
    norms,
    pooling,
    products,
    reductions,
    shapes,
)
RULES: dict[str, Rule] = {name: rule for module in _MODULES for name, rule in module.RULES.items()}
