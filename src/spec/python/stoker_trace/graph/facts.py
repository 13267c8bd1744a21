"""What a trace assumes about the dims.

Every decision is taken on the traced values. What it took for granted is kept, and becomes one of the
graph's conditions.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import NoReturn

from . import formula
from .formula import Formula, Size, Symbol, from_terms, terms_of, value


class Restart(BaseException):
    """A dim proved to be tied to a number or to other dims.

    The spec is run again with that binding in the dim's place, so that sizes which must agree have the very
    same formula. It is no Exception, since the spec must not catch it.
    """


class Facts:
    def __init__(self, bindings: Mapping[str, Size]) -> None:
        self.bindings = dict(bindings)
        self.needs_restart = False  # set too, because C code may swallow the exception
        self._whole: dict[Size, None] = {}  # formulas that are integers
        self._least: dict[Size, Fraction] = {}  # a lower bound for each formula
        self._nonzero: dict[Size, None] = {}
        self._assumed: set[Size] = set()

    def pin(self, size: Size) -> int:
        """The size as a number."""
        if isinstance(size, Formula):
            self.pin_all(formula.symbols(size))
        return value(size)

    def pin_all(self, dims: Iterable[Symbol]) -> None:
        if numbers := dict(dims):
            self._bind(numbers)

    def equate(self, a: Size, b: Size) -> None:
        """Assumes that two sizes with one value are equal."""
        if a == b:
            return
        difference = _without_common_dims(formula.as_fraction(a - b)[0])
        for name, number in sorted(formula.symbols(difference), key=lambda dim: (-dim[1], dim[0])):
            dim = formula.dim_formula(name, number)
            for rest in (dim - difference, dim + difference):
                if (name, number) not in formula.symbols(rest):
                    self._bind({name: rest})
        self.pin(difference)

    def equal(self, a: Size, b: Size) -> bool:
        if value(a) == value(b):
            self.equate(a, b)
            return True
        difference = a - b if value(a) > value(b) else b - a
        if isinstance(difference, Formula) and not _is_never_negative(difference - 1):
            self._nonzero[difference] = None
        return False

    def less(self, a: Size, b: Size) -> bool:
        result = value(a) < value(b)
        self.assume_not_negative(b - a - 1 if result else a - b)
        return result

    def at_most(self, a: Size, b: Size) -> bool:
        return not self.less(b, a)

    def smaller(self, a: Size, b: Size) -> Size:
        return a if self.at_most(a, b) else b

    def larger(self, a: Size, b: Size) -> Size:
        return a if self.at_most(b, a) else b

    def assume_not_negative(self, size: Size) -> None:
        if not isinstance(size, Formula) or size in self._assumed:
            return
        self._assumed.add(size)
        if _is_never_negative(size):
            return
        # Scaled so that bounds on multiples of one formula meet, and only the strongest stays.
        scale = abs(size.terms[max(size.terms)])
        varying = from_terms((powers, factor / scale) for powers, factor in size.terms.items() if powers)
        least = -size.terms.get((), Fraction(0)) / scale
        self._least[varying] = max(least, self._least.get(varying, least))

    def assume_positive(self, whole: Size) -> None:
        # A product of dims is positive, so at least 1 where it is an integer.
        if any(factor < 0 for factor in terms_of(whole).values()):
            self.assume_not_negative(whole - 1)

    def assume_whole(self, size: Size) -> None:
        terms = terms_of(size).items()
        part = from_terms((p, f % 1 if all(power > 0 for _, power in p) else f) for p, f in terms)
        if isinstance(part, Formula):
            self._whole[part] = None

    def floor_divide(self, a: Size, b: Size) -> Size:
        if not isinstance(a, Formula) and not isinstance(b, Formula):
            return a // b
        if self.less(b, 0):
            a, b = -a, -b
        if value(a) // value(b) == 0 and value(a) != 0:
            self.less(a, b)
            self.less(a, 0)
            return 0
        # The remainder is taken to stay as it is; that of `(n + b - 1) // b` to stay one short of b.
        number = value(a) % value(b)
        remainder = b - 1 if number > 0 and number == value(b) - 1 else number
        result = formula.quotient(a - remainder, b)
        if result is None:
            return self.floor_divide(a, self.pin(b))
        self.less(remainder, b)
        self.assume_whole(result)
        return result

    def hold_at(self, dims: Mapping[str, int]) -> bool:
        """Whether the assumptions, bindings aside, hold at other dims."""
        return (
            all(formula.value_at(size, dims).denominator == 1 for size in self._whole)
            and all(formula.value_at(size, dims) >= least for size, least in self._least.items())
            and all(formula.value_at(size, dims) != 0 for size in self._nonzero)
        )

    def conditions(self) -> list[str]:
        """The assumptions as C expressions."""
        found = [f"{name} == {formula.text(size)}" for name, size in self.bindings.items()]
        for size in self._whole:
            top, bottom = formula.as_fraction(size)
            found.append(f"{formula.grouped(top, 1)} % {formula.grouped(bottom, 0)} == 0")
        found += [_comparison(size - from_terms([((), low)]), ">=") for size, low in self._least.items()]
        found += [_comparison(size, "!=") for size in self._nonzero]
        return found

    def _bind(self, new: Mapping[str, Size]) -> NoReturn:
        if not self.needs_restart:
            for name, size in self.bindings.items():
                replaced = formula.substituted(size, new)
                assert replaced is not None, "a binding holds no division"
                self.bindings[name] = replaced
            self.bindings.update(new)
            self.needs_restart = True
        raise Restart


def _is_never_negative(size: Size) -> bool:
    """Whether an integer formula is at least 0 wherever each dim is at least 1."""
    terms = terms_of(size).items()
    if any(powers and factor < 0 for powers, factor in terms):
        return False
    return sum(factor for powers, factor in terms if all(power > 0 for _, power in powers)) > -1


def _without_common_dims(polynomial: Size) -> Size:
    products = [dict(powers) for powers in terms_of(polynomial)]
    common = tuple((s, min(p.get(s, 0) for p in products)) for s in sorted(formula.symbols(polynomial)))
    smallest = min(abs(factor) for factor in terms_of(polynomial).values())
    if any(factor % smallest for factor in terms_of(polynomial).values()):
        smallest = Fraction(1)
    return polynomial * from_terms([(tuple((s, -power) for s, power in common if power), 1 / smallest)])


def _comparison(size: Size, operator: str) -> str:
    """`size OPERATOR 0` with no division and no negative term."""
    top = formula.as_fraction(size)[0]
    left = from_terms(term for term in terms_of(top).items() if term[1] > 0)
    return f"{formula.text(left)} {operator} {formula.text(left - top)}"
