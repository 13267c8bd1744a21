"""Sizes as formulas over the dims. A size that depends on no dim is a plain int."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache

Symbol = tuple[str, int]  # a dim's name and its traced value
Powers = tuple[tuple[Symbol, int], ...]
Terms = Mapping[Powers, Fraction]


class Formula:
    """A sum of products of dims, with rational factors and powers that may be negative.

    `==` compares the formulas, not their values, and so assumes nothing about the dims.
    """

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.exact_value = _value_of(terms, {})
        self.value = math.floor(self.exact_value)
        self._hash = hash(frozenset(terms.items()))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return type(other) is Formula and self._hash == other._hash and self.terms == other.terms

    def __add__(self, other: Size) -> Size:
        return _add(self, other)

    def __mul__(self, other: Size) -> Size:
        return _multiply(self, other)

    def __neg__(self) -> Size:
        return _multiply(self, -1)

    def __sub__(self, other: Size) -> Size:
        return _add(self, -other)

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    __radd__ = __add__
    __rmul__ = __mul__


Size = int | Formula
Shape = tuple[Size, ...]


def dim_formula(name: str, number: int) -> Formula:
    return Formula({(((name, number), 1),): Fraction(1)})


def terms_of(size: Size) -> Terms:
    if isinstance(size, Formula):
        return size.terms
    return {(): Fraction(size)} if size else {}


def from_terms(terms: Iterable[tuple[Powers, Fraction]]) -> Size:
    total: dict[Powers, Fraction] = {}
    for powers, factor in terms:
        total[powers] = total[powers] + factor if powers in total else factor
    total = {powers: factor for powers, factor in total.items() if factor}
    constant = total.get((), Fraction(0))
    if not any(total) and constant.denominator == 1:
        return constant.numerator
    return Formula(total)


def value(size: Size) -> int:
    """The value at the traced dims."""
    return size.value if isinstance(size, Formula) else size


def values(sizes: Iterable[Size]) -> tuple[int, ...]:
    return tuple(map(value, sizes))


def value_at(size: Size, dims: Mapping[str, int]) -> Fraction | int:
    """The value where `dims` replace the traced ones."""
    if not isinstance(size, Formula):
        return size
    return _value_of(size.terms, dims) if dims else size.exact_value


def symbols(size: Size) -> set[Symbol]:
    return {symbol for powers in terms_of(size) for symbol, _ in powers}


def is_whole_term(powers: Powers, factor: Fraction) -> bool:
    """Whether the term is an integer at any dims."""
    return factor.denominator == 1 and all(power > 0 for _, power in powers)


@lru_cache(maxsize=4096)
def quotient(dividend: Size, divisor: Size) -> Size | None:
    """The formula of the ratio, which need not be an integer, or None if it has none."""
    below = terms_of(divisor)
    if len(below) == 1:
        ((powers, factor),) = below.items()
        return dividend * from_terms([(_inverse(powers), 1 / factor)])
    order = sorted(symbols(dividend) | symbols(divisor))

    def leading(size: Size) -> Size:
        terms = terms_of(size).items()
        return from_terms([max(terms, key=lambda term: [dict(term[0]).get(s, 0) for s in order])])

    result: Size = 0
    for _ in range(len(terms_of(dividend)) + 2):
        if dividend == 0:
            return result
        part = quotient(leading(dividend), leading(divisor))
        assert part is not None
        result, dividend = result + part, dividend - part * divisor
    return None


def substituted(size: Size, bindings: Mapping[str, Size]) -> Size | None:
    """The formula with the named dims replaced, or None if a division then has no formula."""
    top, bottom = as_fraction(size)

    def expand(polynomial: Size) -> Size:
        total: Size = 0
        for powers, factor in terms_of(polynomial).items():
            term: Size = factor.numerator
            for (name, number), power in powers:
                for _ in range(power):
                    term = term * bindings.get(name, dim_formula(name, number))
            total = total + term
        return total

    return quotient(expand(top), expand(bottom))


def as_fraction(size: Size) -> tuple[Size, Size]:
    """A numerator with no division in it, and a denominator that is one positive product."""
    terms = terms_of(size)
    below: dict[Symbol, int] = {}
    for powers in terms:
        for symbol, power in powers:
            if power < 0:
                below[symbol] = max(below.get(symbol, 0), -power)
    number = math.lcm(*(factor.denominator for factor in terms.values()))
    bottom = from_terms([(tuple(sorted(below.items())), Fraction(number))])
    return size * bottom, bottom


@lru_cache(maxsize=4096)
def text(size: Size) -> str:
    """The formula in C."""
    top, bottom = as_fraction(size)
    if bottom == 1:
        return _polynomial_text(top)
    return f"{grouped(top, 1)} / {grouped(bottom, 0)}"


def grouped(polynomial: Size, most_terms: int) -> str:
    """The text, in parentheses unless it is one word or has at most `most_terms` terms."""
    written = _polynomial_text(polynomial)
    return written if " " not in written or len(terms_of(polynomial)) <= most_terms else f"({written})"


def _polynomial_text(polynomial: Size) -> str:
    written = ""
    for powers, factor in sorted(terms_of(polynomial).items(), key=lambda t: (t[1] < 0, not t[0], t[0])):
        words = [name for (name, _), power in powers for _ in range(power)]
        if abs(factor) != 1 or not words:
            words.insert(0, str(abs(factor)))
        if written:
            written += " - " if factor < 0 else " + "
        elif factor < 0:
            written = "-"
        written += " * ".join(words)
    return written or "0"


def _value_of(terms: Terms, dims: Mapping[str, int]) -> Fraction:
    total = Fraction(0)
    for powers, factor in terms.items():
        top, bottom = factor.numerator, factor.denominator
        for (name, traced), power in powers:
            if power > 0:
                top *= dims.get(name, traced) ** power
            else:
                bottom *= dims.get(name, traced) ** -power
        total += Fraction(top, bottom)
    return total


def _inverse(powers: Powers) -> Powers:
    return tuple((symbol, -power) for symbol, power in powers)


def _joined(a: Powers, b: Powers) -> Powers:
    powers = dict(a)
    for symbol, power in b:
        powers[symbol] = powers.get(symbol, 0) + power
    return tuple(sorted(item for item in powers.items() if item[1]))


@lru_cache(maxsize=4096)
def _add(a: Size, b: Size) -> Size:
    return from_terms([*terms_of(a).items(), *terms_of(b).items()])


@lru_cache(maxsize=4096)
def _multiply(a: Size, b: Size) -> Size:
    return from_terms((_joined(p, q), f * g) for p, f in terms_of(a).items() for q, g in terms_of(b).items())
