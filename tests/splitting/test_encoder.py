from functools import partial

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import preprocessing
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from heldout import Folds, HeldoutError, TargetEncoder
from tests.splitting.oracle import make_visits


def make_shop_visits(seed=0):
    table = make_visits(seed=seed)
    return table.assign(shop=np.random.default_rng(seed + 1).choice(list("abcd"), len(table)))


def test_encoder_passes_estimator_checks():
    check_estimator(TargetEncoder(), on_skip=None)


@pytest.mark.parametrize("outcomes", [[0, 1, 0, 1], [0, 0, 0, 1], [1, 0]])
def test_encoding_group_column_does_not_leak_target(outcomes):
    X = pd.DataFrame({"patient": np.repeat(np.arange(len(outcomes)), 10)})
    encoded = TargetEncoder(group="patient").fit_transform(X, np.repeat(outcomes, 10))
    assert encoded.ravel() == pytest.approx([np.mean(outcomes)] * len(X))


def test_group_proxy_is_encoded_as_global_mean():
    group = np.repeat(np.arange(30), 5)
    encoded = TargetEncoder().fit_transform((group * 7)[:, None], group % 2, groups=group)
    assert encoded.ravel() == pytest.approx([0.5] * 150)


@pytest.mark.parametrize("group", [None, "customer"])
@given(st.integers(0, 99), st.integers(15, 199))
def test_encoding_is_independent_of_later_labels(group, seed, day):
    table = make_shop_visits(seed)
    cutoff = pd.Timestamp("2024-01-01") + pd.Timedelta(days=day)
    encoder = TargetEncoder(["shop"], group=group, time="date", gap="3d")
    X, y = table[["shop", "date", *filter(None, [group])]], table["y"]
    changed = y.where(table["date"] < cutoff, 1 - y)
    before, after = (encoder.fit_transform(X, target) for target in (y, changed))
    is_unaffected = table["date"] <= cutoff + pd.Timedelta(days=3)
    assert (before[is_unaffected] == after[is_unaffected]).all()


def test_group_and_time_encoding_excludes_own_group():
    table = make_shop_visits()
    y = table["shop"].isin(["a", "b"]).astype(float) + 100 * (table["customer"] == "c001")
    encoder = TargetEncoder(group="customer", time="date", smooth=0, target_type="continuous")
    encoded = encoder.fit_transform(table[["shop", "customer", "date"]], y).ravel()
    is_own_group = (table["customer"] == "c001") & (table["date"] > "2024-03-01")
    assert encoded[is_own_group] == pytest.approx(y[is_own_group] - 100, abs=1e-9)


@pytest.mark.parametrize("target", ["y", "spend", "three"])
def test_transform_matches_scikit_learn(target):
    table = make_shop_visits().assign(three=lambda rows: rows["n"] % 3)
    table.loc[::9, "shop"] = None
    new = pd.DataFrame({"shop": ["b", None, "unseen"]})
    actual = TargetEncoder(group="customer").fit(table[["customer", "shop"]], table[target])
    expected = preprocessing.TargetEncoder().fit(table[["shop"]], table[target])
    assert actual.transform(new) == pytest.approx(expected.transform(new))
    assert actual.transform(pl.from_pandas(new)) == pytest.approx(expected.transform(new))
    assert actual.get_feature_names_out().tolist() == expected.get_feature_names_out().tolist()


def test_pipeline_keeps_signal_and_drops_keys():
    table = make_shop_visits()
    X, y = table[["spend", "customer", "shop"]], table["shop"] == "a"
    model = make_pipeline(TargetEncoder("shop", group="customer"), LogisticRegression())
    assert cross_val_score(model, X, y, cv=Folds(group="customer"), scoring="roc_auc").min() == 1
    encoded = model[0].set_output(transform="pandas").fit_transform(X, y)
    assert encoded.columns.tolist() == ["shop", "spend"]
    assert encoded["spend"].tolist() == table["spend"].tolist()


def test_cv_accepts_time_series_split():
    encoder = TargetEncoder(cv=TimeSeriesSplit(2), smooth=0)
    encoded = encoder.fit_transform([["a"], ["b"]] * 3, [1, 0, 0, 0, 1, 1])
    assert encoded.ravel() == pytest.approx([0.5, 0.5, 1, 0, 0.5, 0])


def test_high_cardinality_integer_target_is_continuous():
    table = make_shop_visits()
    assert TargetEncoder().fit_transform(table[["shop"]], table["n"]).shape == (600, 1)


def test_missing_group_column_raises():
    table = make_shop_visits()
    with pytest.raises(HeldoutError, match="'customer'"):
        TargetEncoder(group="customer").fit_transform(table[["shop"]], table["y"])


@pytest.mark.parametrize(
    ("table_type", "output"),
    [
        (partial(pd.DataFrame, index=[7] * 12), "default"),
        (pd.DataFrame, "pandas"),
        (pl.DataFrame, "polars"),
    ],
)
def test_passthrough_columns_keep_dtypes(table_type, output):
    columns = {"note": ["a", "b"] * 6, "x": np.arange(12.0), "town": list("pqr") * 4}
    y = np.arange(12) % 2
    encoder = TargetEncoder("town").set_output(transform=output)
    table = nw.from_native(encoder.fit_transform(table_type(columns), y))
    assert dict(table.schema) == {"town": nw.Float64, "note": nw.String, "x": nw.Float64}
    expected = TargetEncoder().fit_transform(pd.DataFrame({"town": columns["town"]}), y)
    assert table["town"].to_list() == expected[:, 0].tolist()


def test_lazy_frame_raises():
    with pytest.raises(ValueError, match="rows in memory"):
        TargetEncoder().fit(pl.LazyFrame({"town": ["p", "q"]}), [0, 1])
