"""Every combination of options satisfies the same invariants, in memory and on the engine."""

import re
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import heldout
from tests.splitting.oracle import (
    assert_valid_split,
    call_with_warnings,
    find_groups,
    generate_sparse_tables,
    to_lists,
)

pytestmark = pytest.mark.slow

TIME_OPTIONS = [{}] + [
    {"time": "day", "gap": gap, "window": window, "label_end": end}
    for gap, window, end in product((None, 2), (None, 15), (None, "end"))
]
OPTIONS = [{"group": group, **clock} for group in ([], ["a"], ["a", "b"]) for clock in TIME_OPTIONS]


def format_options(options):
    return "-".join([*options["group"], *(key for key in list(options)[1:] if options[key])])


def call_or_get_error(function):
    try:
        return call_with_warnings(function)
    except heldout.HeldoutError as error:
        return None, str(error)


def assert_unused_rows_reported(table, folds, notes):
    used = {row for fold in folds for side in fold for row in side}
    reported = re.findall(r"(\d+) of \d+ rows \S+ are unused|in (\d+) rows?, left out", notes)
    assert len(table) - len(used) == sum(int(a or b) for a, b in reported)


def assert_error_is_justified(table, parts, options, message):
    assert re.search(r"\d", message)
    if "0 rows have an id" in message:
        assert table[options["group"]].isna().all(axis=None)
    elif "time" not in options:
        units = len(find_groups(table, options["group"])) or len(table)
        assert units < parts
    elif not (options["group"] or options["gap"] or options["window"] or options["label_end"]):
        assert table["day"].nunique() <= parts


@pytest.mark.parametrize("options", OPTIONS, ids=format_options)
@settings(max_examples=15)
@given(generate_sparse_tables(), st.integers(2, 4), st.booleans(), st.integers(0, 99))
def test_folds_satisfy_invariants(options, table, count, stratify, seed):
    cv = heldout.Folds(count, stratify=stratify, random_state=seed, **options)
    folds, notes = call_or_get_error(lambda: to_lists(cv.split(table, table["y"])))
    if folds is None:
        assert_error_is_justified(table, count, options, notes)
        return
    assert len(folds) == count
    for train, test in folds:
        assert_valid_split(table, train, test, **options)
    tested = [row for _, test in folds for row in test]
    assert len(tested) == len(set(tested))
    assert "time" in options or len(tested) == len(table)
    assert_unused_rows_reported(table, folds, notes)


@settings(max_examples=40)
@given(
    generate_sparse_tables(),
    st.sampled_from(OPTIONS),
    st.sampled_from([None, "y"]),
    st.floats(0.05, 0.9),
)
def test_split_satisfies_invariants(table, options, stratify, size):
    parts, notes = call_or_get_error(
        lambda: heldout.split(table, test_size=size, stratify=stratify, **options)
    )
    if parts is None:
        assert_error_is_justified(table, 1 if "time" in options else 2, options, notes)
        return
    train, test = (part["n"].tolist() for part in parts)
    assert_valid_split(table, train, test, **options)
    assert_unused_rows_reported(table, [(train, test)], notes)


@given(generate_sparse_tables(), st.sampled_from([o for o in OPTIONS if o["group"] or "time" in o]))
def test_folds_are_invariant_to_row_order(table, options):
    table = table.dropna(subset="a")
    cv = heldout.Folds(2, stratify="y", **options)

    def get_row_sets(rows):
        return [[set(rows["n"].iloc[side]) for side in fold] for fold in cv.split(rows)]

    shuffled = table.sample(frac=1, random_state=0)
    assert call_or_get_error(lambda: get_row_sets(table)) == call_or_get_error(
        lambda: get_row_sets(shuffled)
    )
