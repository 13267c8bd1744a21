"""The parts of SciPy that specs use for activations, losses and distances."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ..arrays.array import Array
from ..arrays.convert import asarray
from ..errors import UntraceableError
from ..graph.node import REAL
from .elementwise import choose, real
from .table import Table
from .ufunc import Ufunc

FUNCTIONS = Table()


def _softplus(x: Any) -> Array:
    return real("logaddexp", x, 0)


def _normal_cdf(x: Any) -> Array:
    return real("erfc", real("mul", x, -math.sqrt(0.5))) * 0.5


def _times(x: Any, logarithm: Array) -> Array:
    return choose(real("eq", x, 0), 0, x * logarithm)


def _relative_entropy(x: Any, y: Any) -> Array:
    x, y = asarray(x, REAL), asarray(y, REAL)
    return choose((x < 0) | (y < 0), math.inf, _times(x, real("log", x / y)))


def _huber(delta: Any, r: Any) -> Array:
    size = real("abs", r)
    return choose(size <= delta, size * size / 2, delta * (size - delta / 2))


_RULES: dict[str, tuple[int, Callable[..., Array]]] = {
    **{op: (1, lambda x, op=op: real(op, x)) for op in ("erf", "erfc", "expm1", "log1p", "exp2", "cbrt")},
    "gammaln": (1, lambda x: real("lgamma", x)),
    "betaln": (2, lambda a, b: real("lgamma", a) + real("lgamma", b) - real("lgamma", a + b)),
    "expit": (1, lambda x: 1 / (1 + real("exp", real("neg", x)))),
    "log_expit": (1, lambda x: -_softplus(real("neg", x))),
    "logit": (1, lambda p: real("log", real("div", p, 1 - p))),
    "softplus": (1, _softplus),
    "ndtr": (1, _normal_cdf),
    "xlogy": (2, lambda x, y: _times(x, real("log", y))),
    "xlog1py": (2, lambda x, y: _times(x, real("log1p", y))),
    "entr": (1, lambda x: choose(real("lt", x, 0), -math.inf, -_times(x, real("log", x)))),
    "rel_entr": (2, _relative_entropy),
    "kl_div": (2, lambda x, y: _relative_entropy(x, y) - x + y),
    "huber": (2, _huber),
}
FUNCTIONS.update(
    (f"scipy.special.{name}", Ufunc(name, rule, arity)) for name, (arity, rule) in _RULES.items()
)


@FUNCTIONS.implements("scipy.special.softmax")
def _softmax(x: Any, axis: Any = None) -> Array:
    x = asarray(x, REAL)
    terms = real("exp", x - x.max(axis, keepdims=True))
    return terms / terms.sum(axis, keepdims=True)


@FUNCTIONS.implements("scipy.special.log_softmax")
def _log_softmax(x: Any, axis: Any = None) -> Array:
    shifted = asarray(x, REAL) - asarray(x).max(axis, keepdims=True)
    return shifted - real("log", real("exp", shifted).sum(axis, keepdims=True))


@FUNCTIONS.implements("scipy.stats.norm.cdf")
def _cdf(x: Any, loc: Any = 0, scale: Any = 1) -> Array:
    return _normal_cdf(real("sub", x, loc) / scale)


@FUNCTIONS.implements("scipy.stats.norm.logpdf")
def _log_pdf(x: Any, loc: Any = 0, scale: Any = 1) -> Array:
    return (real("sub", x, loc) / scale) ** 2 * -0.5 - real("log", scale * math.sqrt(2 * math.pi))


@FUNCTIONS.implements("scipy.stats.norm.pdf")
def _pdf(x: Any, loc: Any = 0, scale: Any = 1) -> Array:
    return real("exp", _log_pdf(x, loc, scale))


@FUNCTIONS.implements("scipy.spatial.distance.cdist")
def _distances(XA: Any, XB: Any, metric: str = "euclidean") -> Any:
    a, b = asarray(XA, REAL), asarray(XB, REAL)
    gaps = a[:, None] - b
    match metric:
        case "euclidean" | "sqeuclidean":
            return (gaps * gaps).sum(-1) ** (0.5 if metric == "euclidean" else 1)
        case "cityblock":
            return abs(gaps).sum(-1)
        case "chebyshev":
            return abs(gaps).max(-1)
        case "cosine":
            return 1 - a @ b.T / ((a * a).sum(-1)[:, None] * (b * b).sum(-1)) ** 0.5
    raise UntraceableError(f"the metric {metric!r}", "compute it from a[:, None] and b[None]")
