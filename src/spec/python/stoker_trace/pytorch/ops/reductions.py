"""Reductions, scans and sorting."""

from __future__ import annotations

from typing import Any

from ...arrays.array import Array
from ...arrays.convert import as_axis, is_sequence, positions
from ...arrays.operand import call
from ...graph.node import BOOL, REAL
from ...library.elementwise import choose, real
from ...library.reductions import log_sum_exp, scanned, variance
from ...library.shapes import expand_dims
from ...library.ufunc import Ufunc
from .table import Rule, Rules

RULES = Rules()

_LOG_ADD_EXP = Ufunc("logaddexp", lambda a, b: real("logaddexp", a, b), 2)


def _axes(x: Array, dim: Any) -> Any:
    """To PyTorch, no axes means all of them."""
    return None if not x.ndim or (is_sequence(dim) and not dim) else dim


def _reduction(name: str) -> Rule:
    return lambda x, dim=None, keepdim=False: call(name, x, _axes(x, dim), keepdims=keepdim)


def _with_position(name: str) -> Rule:
    return lambda *args: (_reduction(name)(*args), _reduction(f"arg{name}")(*args))


def _running_extreme(combine: str) -> Rule:
    def rule(x: Array, dim: Any) -> tuple[Array, Array]:
        axis = as_axis(dim, x.ndim)
        best = scanned(combine, x, axis)
        places = expand_dims(positions(x.extents[axis]), range(1, x.ndim - axis))
        return best, scanned("max", choose(x == best, places, 0), axis)

    return rule


@RULES.implements("var.correction")
def _variance(x: Array, dim: Any, correction: Any, keepdim: bool) -> Array:
    return variance(x, _axes(x, dim), ddof=1 if correction is None else correction, keepdims=keepdim)


@RULES.implements("var.dim")
def _variance_along(x: Array, dim: Any, unbiased: bool, keepdim: bool) -> Array:
    return _variance(x, dim, int(unbiased), keepdim)


@RULES.implements("var_mean.correction")
def _variance_and_mean(x: Array, dim: Any, correction: Any, keepdim: bool) -> tuple[Array, Array]:
    return _variance(x, dim, correction, keepdim), _reduction("mean")(x, dim, keepdim)


@RULES.implements("linalg_vector_norm norm.Scalar norm.ScalarOpt_dim")
def vector_norm(x: Array, order: Any, dim: Any = None, keepdim: bool = False) -> Array:
    order = 2 if order is None else order
    return call("linalg.vector_norm", x, axis=_axes(x, dim), keepdims=keepdim, ord=order)


def _ranked(x: Array, dim: Any, descending: bool) -> tuple[Array, Array]:
    """Stable in both directions."""
    if not descending:
        return call("sort", x, dim), call("argsort", x, dim)
    reverse = Array.__neg__ if x.type == REAL else Array.__invert__
    return reverse(call("sort", reverse(x), dim)), call("argsort", reverse(x), dim)


@RULES.implements("sort")
def _sort(x: Array, dim: Any, descending: bool, stable: Any = None) -> tuple[Array, Array]:
    return _ranked(x, dim, descending)


@RULES.implements("topk")
def _top(x: Array, count: Any, dim: Any, largest: bool, _: bool) -> list[Array]:
    first = (slice(None),) * as_axis(dim, x.ndim) + (slice(count),)
    return [part[first] for part in _ranked(x, dim, largest)]


RULES.add({name: _reduction(name) for name in ("sum", "mean", "prod", "argmax", "argmin", "nansum")})
RULES.add(
    {
        "amax max.default": _reduction("max"),
        "amin min.default": _reduction("min"),
        "max.dim": _with_position("max"),
        "min.dim": _with_position("min"),
        "any": lambda x, *rest: _reduction("any")(x.cast(BOOL), *rest),
        "all": lambda x, *rest: _reduction("all")(x.cast(BOOL), *rest),
        "logsumexp special_logsumexp": lambda x, dim, keepdim: log_sum_exp(x, _axes(x, dim), None, keepdim),
        "var.default": lambda x, unbiased: _variance_along(x, None, unbiased, False),
        "std.default": lambda x, unbiased: real("sqrt", _variance_along(x, None, unbiased, False)),
        "std.dim": lambda *args: real("sqrt", _variance_along(*args)),
        "std.correction": lambda *args, **keywords: real("sqrt", _variance(*args, **keywords)),
        "frobenius_norm": lambda x, dim, keepdim: vector_norm(x, 2, dim, keepdim),
        "cumsum": "cumsum",
        "cumprod": "cumprod",
        "cummax": _running_extreme("max"),
        "cummin": _running_extreme("min"),
        "logcumsumexp": lambda x, dim: _LOG_ADD_EXP.accumulate(x, dim),
        "argsort": lambda *args, **keywords: _sort(*args, **keywords)[1],
    }
)
