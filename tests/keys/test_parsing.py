"""Every function that takes a key parses it in the same way."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import heldout
from heldout.keys.parsing import parse_key

pytestmark = pytest.mark.filterwarnings("ignore::heldout.splitting.request.SplitWarning")

COMPOSITE_KEYS = {"group": "Store+AISLE", "time": "YEAR + Month"}
SIMPLE_KEYS = {"group": "shelf", "time": "period"}


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    shelf, period = rng.integers(30, size=400), rng.integers(36, size=400)
    return pd.DataFrame(
        {
            "shelf": shelf,
            "store": shelf // 5,
            "aisle": shelf % 5,
            "period": period,
            "year": 2020 + period // 12,
            "month": period % 12 + 1,
            "x": rng.integers(4, size=400),
            "y": rng.normal(size=400),
        }
    )


def to_test_indices(cv, *args, **kwargs):
    return [test.tolist() for _, test in cv.split(*args, **kwargs)]


@pytest.mark.parametrize(
    ("key", "expected"),
    [("A", ("a",)), ("b + A", ("b", "a")), ("a+b", ("a+b",)), ("c", ("c",)), (7, (7,))],
)
def test_parse_key_resolves_column_names(key, expected):
    assert parse_key(key, ["a", "b", "a+b", "c", "C", 7], "data") == expected


@pytest.mark.parametrize(
    ("key", "message"), [("a+z", "no column 'z'"), ("a, b", "Join them"), ("Cc", "could be")]
)
def test_parse_key_rejects_unknown_and_ambiguous_names(key, message):
    with pytest.raises(heldout.HeldoutError, match=message):
        parse_key(key, ["a", "b", "cc", "CC"], "data")


def test_split_accepts_composite_keys(data):
    actual, expected = (heldout.split(data, **keys)[1] for keys in (COMPOSITE_KEYS, SIMPLE_KEYS))
    assert actual.equals(expected)


def test_folds_finds_composite_keys_in_columns_index_and_groups(data):
    expected = to_test_indices(heldout.Folds(3, **SIMPLE_KEYS), data)
    cv, keys = heldout.Folds(3, **COMPOSITE_KEYS), ["store", "aisle", "year", "month"]
    assert to_test_indices(cv, data) == expected
    assert to_test_indices(cv, data.set_index(["store", "year"])) == expected
    assert to_test_indices(cv, data[["x"]].to_numpy(), groups=data[keys]) == expected
    assert list(heldout.DropKeys(cv).fit_transform(data)) == ["shelf", "period", "x", "y"]


def test_folds_ignores_letter_case_of_simple_keys(data):
    expected = to_test_indices(heldout.Folds(3, **SIMPLE_KEYS), data)
    cv = heldout.Folds(3, group="Shelf", time="PERIOD")
    assert to_test_indices(cv, data.set_index("period")) == expected


def test_target_encoder_accepts_composite_keys(data):
    actual, expected = (
        heldout.TargetEncoder("x", **keys).fit_transform(data, data["y"])[:, 0]
        for keys in (COMPOSITE_KEYS, SIMPLE_KEYS)
    )
    assert actual.tolist() == expected.tolist()


def test_evaluate_accepts_composite_keys(data):
    actual = heldout.evaluate(
        Ridge(), data.drop(columns=["shelf", "period"]), "y", **COMPOSITE_KEYS
    )
    expected = heldout.evaluate(Ridge(), data[["shelf", "period", "x", "y"]], "y", **SIMPLE_KEYS)
    assert actual.value == pytest.approx(expected.value)


def test_audit_and_check_count_overlap_of_composite_keys(data, tmp_path):
    train = data[(data["period"] < 20) & (data["shelf"] < 20)]
    test = data.drop(index=train.index)
    expected = {
        "group-overlap": test["shelf"].isin(train["shelf"]).sum(),
        "time-overlap": (test["period"] <= train["period"].max()).sum(),
    }
    path, model = tmp_path / "model.heldout", Ridge().fit(train[["x"]], train["y"])
    heldout.save(model, path, train=train, target="y", **COMPOSITE_KEYS)
    audit_report = heldout.audit(train, "y", test=test, score=False, **COMPOSITE_KEYS)
    for report in (audit_report, heldout.check(path, test=test)):
        row_counts = {finding.rule: finding.rows for finding in report.findings}
        assert expected.items() <= row_counts.items()
