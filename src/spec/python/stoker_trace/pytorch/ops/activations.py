"""Activations, each in the form that PyTorch's documentation gives it, and dropout."""

from __future__ import annotations

import math
from typing import Any

from ...arrays.array import Array
from ...arrays.operand import call
from ...errors import UntraceableError
from ...library.elementwise import choose, clip, real
from .table import Rules, on_channels

RULES = Rules()

_SELU_ALPHA = 1.6732632423543772
_SELU_SCALE = 1.0507009873554805
_GELU_CUBIC = 0.044715


@RULES.implements("sigmoid special_expit")
def sigmoid(x: Array) -> Array:
    return call("scipy.special.expit", x)


@RULES.implements("hardsigmoid")
def _hard_sigmoid(x: Array) -> Array:
    return clip(x + 3, 0, 6) / 6


@RULES.implements("leaky_relu")
def _leaky_relu(x: Array, slope: Any) -> Array:
    return choose(x > 0, x, x * slope)


@RULES.implements("prelu")
def _prelu(x: Array, slopes: Array) -> Array:
    return _leaky_relu(x, on_channels(slopes, x) if slopes.ndim else slopes)


@RULES.implements("elu")
def _elu(x: Array, alpha: Any, scale: Any, input_scale: Any) -> Array:
    return choose(x > 0, x, real("expm1", x * input_scale) * alpha) * scale


@RULES.implements("gelu")
def _gelu(x: Array, approximate: str) -> Array:
    if approximate == "tanh":
        return 0.5 * x * (1 + real("tanh", math.sqrt(2 / math.pi) * (x + _GELU_CUBIC * x**3)))
    return 0.5 * x * (1 + real("erf", x * math.sqrt(0.5)))


@RULES.implements("softplus")
def _softplus(x: Array, beta: Any, threshold: Any) -> Array:
    return choose(x * beta > threshold, x, real("logaddexp", x * beta, 0) / beta)


@RULES.implements("glu")
def _glu(x: Array, axis: Any) -> Array:
    values, gates = call("split", x, 2, axis)
    return values * sigmoid(gates)


@RULES.implements("softmax _softmax special_softmax")
def softmax(x: Array, axis: Any, *_: Any) -> Array:
    return call("scipy.special.softmax", x, axis)


@RULES.implements("log_softmax _log_softmax special_log_softmax")
def log_softmax(x: Array, axis: Any, *_: Any) -> Array:
    return call("scipy.special.log_softmax", x, axis)


@RULES.implements("dropout feature_dropout alpha_dropout feature_alpha_dropout")
def without_dropout(x: Array, share: float, is_training: bool) -> Array:
    if is_training and share:
        raise UntraceableError("dropout in training, which is random", "pass training=self.training")
    return x


RULES.add(
    {
        "relu": lambda x: call("maximum", x, 0),
        "relu6": lambda x: clip(x, 0, 6),
        "selu": lambda x: _elu(x, _SELU_ALPHA, _SELU_SCALE, 1),
        "celu": lambda x, alpha: _elu(x, alpha, 1, 1 / alpha),
        "silu": lambda x: x / (1 + real("exp", -x)),
        "mish": lambda x: x * real("tanh", real("logaddexp", x, 0)),
        "hardswish": lambda x: x * _hard_sigmoid(x),
        "log_sigmoid": "scipy.special.log_expit",
        "threshold": lambda x, threshold, fill: choose(x <= threshold, fill, x),
        "hardshrink": lambda x, width: choose(abs(x) <= width, 0, x),
        "softshrink": lambda x, width: x - clip(x, -width, width),
    }
)
