"""Symbolic bounds of row ranges: polynomials in non-negative unknowns, such as `0.8 * len - 60`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

# A product of symbols. The empty product is the constant term.
Monomial = frozenset[Hashable]
_ONE: Monomial = frozenset()
_MAX_TERMS = 8
_PRECISION = 9
# The distance from a value to the next, which turns `<=` into `<`.
EPSILON = 1e-6
# An offset of up to this many rows is presumed to be small beside the length of a table.
_SMALL_ROW_COUNT = 100


@dataclass(frozen=True, slots=True)
class Length:
    """The symbol for the number of rows of `table`."""

    table: Hashable


@dataclass(frozen=True, slots=True)
class Position:
    """The symbol for the counter of `loop`, which runs from 0 to `last`, if that is known."""

    loop: Hashable
    last: Bound | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Bound:
    terms: frozenset[tuple[Monomial, float]] = frozenset()

    @classmethod
    def from_number(cls, number: float) -> Bound:
        factor = round(number, _PRECISION)
        return cls(frozenset({(_ONE, factor)} if factor else ()))

    @classmethod
    def from_symbol(cls, symbol: Hashable) -> Bound:
        return cls(frozenset({(frozenset({symbol}), 1)}))

    @classmethod
    def from_terms(cls, terms: Iterable[tuple[Monomial, float]]) -> Bound:
        sums: dict[Monomial, float] = {}
        for monomial, factor in terms:
            sums[monomial] = round(sums.get(monomial, 0) + factor, _PRECISION)
        bound = cls(frozenset([term for term in sums.items() if term[1]]))
        return bound if len(bound.terms) <= _MAX_TERMS else cls.from_symbol(hash(bound))

    def __add__(self, other: Bound) -> Bound:
        return Bound.from_terms([*self.terms, *other.terms])

    def __neg__(self) -> Bound:
        return Bound(frozenset((monomial, -factor) for monomial, factor in self.terms))

    def __sub__(self, other: Bound) -> Bound:
        negated_terms = [(monomial, -factor) for monomial, factor in other.terms]
        return Bound.from_terms([*self.terms, *negated_terms])

    def __mul__(self, other: Bound) -> Bound:
        if self.symbols & other.symbols:
            return Bound.from_symbol(hash((self, other)))
        return Bound.from_terms((a | b, x * y) for a, x in self.terms for b, y in other.terms)

    def __truediv__(self, other: Bound) -> Bound:
        if divisor := other.number:
            return Bound.from_terms((monomial, factor / divisor) for monomial, factor in self.terms)
        return self * Bound.from_symbol(("reciprocal", hash(other)))

    @property
    def number(self) -> float | None:
        """The value of this bound, or None unless it is a constant."""
        return None if self.symbols else sum(factor for _, factor in self.terms)

    @property
    def symbols(self) -> Monomial:
        return _ONE.union(*(monomial for monomial, _ in self.terms))

    @property
    def is_non_negative(self) -> bool:
        """Whether this holds for all values of the symbols."""
        return all(factor > 0 for _, factor in self.terms)

    @property
    def is_negative(self) -> bool:
        return bool(self.terms) and (-self).is_non_negative

    def select_terms(self, symbol_type: type) -> Bound:
        """Return the terms that have a symbol of `symbol_type`."""
        return Bound(frozenset(t for t in self.terms if symbol_type in map(type, t[0])))

    def has_symbol(self, symbol_type: type) -> bool:
        return any(type(symbol) is symbol_type for term in self.terms for symbol in term[0])

    def substitute(self, resolve: Callable[[Hashable], Bound | None]) -> Bound:
        """Replace each symbol for which `resolve` returns a bound."""
        result = ZERO
        for monomial, factor in self.terms:
            product = Bound.from_number(factor)
            for symbol in monomial:
                product *= resolve(symbol) or Bound.from_symbol(symbol)
            result += product
        return result


ZERO = Bound()


def is_presumably_less(lower: Bound, upper: Bound) -> bool:
    """Return whether `[lower:upper]` holds rows, given that unknown sizes are not zero.

    A table is presumed to be longer than what is cut from its end, twice over: `[n:-n]` holds rows.
    """
    width = upper - lower
    if width.is_non_negative:
        return width.number is None or width.number > 10 * EPSILON
    lengths = width.select_terms(Length)
    if not lengths.terms or not lengths.is_non_negative or lower.has_symbol(Position):
        return False
    end_offset = upper.select_terms(Length) - upper
    start_offset = lower - lower.select_terms(Length)
    return (end_offset + Bound.from_number(_SMALL_ROW_COUNT) - start_offset).is_non_negative
