"""Symbolic rows may fail to prove an overlap, but must never claim one that concrete rows lack."""

from itertools import product

from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from heldout.code.static.bounds import Bound
from heldout.code.static.ranges import slice_rows
from heldout.code.static.row_relations import get_row_relation
from heldout.code.static.rows import RowPredicate, SymbolicRows

# A concrete row is its membership in two random partitions, and its index.
ROWS = set(product([True, False], [True, False], range(6)))
BOUNDS = st.integers(1, 5).map(Bound.from_number)
PREDICATES = st.one_of(
    st.builds(
        RowPredicate, st.sampled_from([0, 1]), st.booleans(), st.just(True), st.none(), st.none()
    ),
    st.builds(RowPredicate, st.just("position"), st.booleans(), st.just(False), BOUNDS, st.none()),
)


def satisfies(predicate, row):
    return (
        row[predicate.partition] if predicate.is_random else row[2] < predicate.upper_bound.number
    ) == predicate.is_inside


def to_concrete_rows(rows):
    return {
        row
        for row in ROWS
        for region in rows.regions
        if all(satisfies(s, row) for s in region.predicates)
    }


def make_symbolic_rows(predicates):
    rows = SymbolicRows.from_source("table")
    for predicate in predicates:
        rows = rows.where(predicate)
    return rows


@given(st.lists(PREDICATES, max_size=3), st.lists(PREDICATES, max_size=3))
def test_set_algebra_matches_concrete_rows(first, second):
    a, b = make_symbolic_rows(first), make_symbolic_rows(second)
    assert to_concrete_rows(a & b) == to_concrete_rows(a) & to_concrete_rows(b)
    assert to_concrete_rows(a - b) == to_concrete_rows(a) - to_concrete_rows(b)
    assert to_concrete_rows(a | b) == to_concrete_rows(a) | to_concrete_rows(b)
    assert bool(a & b) == bool(to_concrete_rows(a) & to_concrete_rows(b))


ROW_COUNT = 400
SLICE_BOUNDS = st.none() | st.integers(-60, 60).filter(bool)
SLICES = st.lists(st.tuples(SLICE_BOUNDS, SLICE_BOUNDS), min_size=1, max_size=2)


def apply_slices(slices):
    """Return the symbolic and the concrete rows, or reject slices that a table would truncate."""
    rows, positions = SymbolicRows.from_source("table"), range(ROW_COUNT)
    for lower, upper in slices:
        assume(all(abs(bound or 0) < len(positions) for bound in (lower, upper)))
        rows = slice_rows(rows, *(bound and Bound.from_number(bound) for bound in (lower, upper)))
        positions = positions[lower:upper]
    assume(positions)
    return rows, set(positions)


@settings(max_examples=200, suppress_health_check=[HealthCheck.filter_too_much])
@given(SLICES, SLICES)
def test_relation_of_slices_agrees_with_concrete_positions(first, second):
    (left, left_positions), (right, right_positions) = map(apply_slices, (first, second))
    expected = "overlapping" if left_positions & right_positions else "disjoint"
    assert get_row_relation(left, right) in (expected, "unknown")
