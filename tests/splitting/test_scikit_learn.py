"""`Folds` and `DropKeys` inside scikit-learn."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from heldout import DropKeys, Folds
from tests.splitting.oracle import make_visits, to_lists

GROUPS = np.repeat(np.arange(4), 2)
Y = np.tile([0, 1], 4)


class GroupAssertingClassifier(DummyClassifier):
    """Its only feature is the group id. `score` fails on a group seen in `fit`."""

    def fit(self, X, y):
        assert X.shape[1] == 1
        self.seen_ = set(np.ravel(X))
        return super().fit(X, y)

    def score(self, X, y, sample_weight=None):
        assert not self.seen_ & set(np.ravel(X))
        return 1.0


def make_search(model, cv):
    return GridSearchCV(
        make_pipeline(*model),
        {"groupassertingclassifier__constant": [0]},
        cv=cv,
        error_score="raise",
    )


@pytest.mark.parametrize("form", ["pandas", "polars", "index", "array"])
def test_nested_search_respects_groups(form):
    X, key = pd.DataFrame({"g": GROUPS, "x": GROUPS}), 0 if form == "array" else "g"
    X = {"pandas": X, "polars": pl.from_pandas(X), "index": X.set_index("g"), "array": X.values}[
        form
    ]
    cv = Folds(2, group=key)
    nested = make_search([DropKeys(cv), GroupAssertingClassifier()], cv)
    assert cross_val_score(nested, X, Y, cv=cv, error_score="raise").tolist() == [1, 1]


def test_metadata_routing_passes_groups_to_nested_search():
    with sklearn.config_context(enable_metadata_routing=True):
        nested, given = make_search([GroupAssertingClassifier()], Folds(2)), {"groups": GROUPS}
        scores = cross_val_score(nested, GROUPS[:, None], Y, cv=Folds(2), params=given)
    assert scores.tolist() == [1, 1]


def test_inner_splitter_without_key_column_raises():
    cv = Folds(2, group="g")
    with pytest.raises(ValueError, match="no column 'g'"):
        cross_val_score(
            make_search([GroupAssertingClassifier()], cv),
            GROUPS[:, None],
            Y,
            groups=GROUPS,
            cv=cv,
            error_score="raise",
        )


def test_groups_argument_accepts_table_of_keys():
    table, cv = make_visits(), Folds(3, group="customer", time="date")
    X = sparse.csr_array(table[["spend"]])
    given = cv.plan(X, groups=table[["date", "customer"]])
    assert to_lists(given.splits()) == to_lists(cv.plan(table).splits())


def test_unnamed_groups_array_is_used_as_ids_and_not_as_time():
    table = make_visits()
    for train, test in Folds(3, time="date").plan(table, groups=list(table["customer"])).splits():
        assert not set(table["customer"][train]) & set(table["customer"][test])
    with pytest.raises(ValueError, match="'date'"):
        Folds(3, time="date").split(table[["spend"]], groups=np.arange(len(table)))


def test_missing_second_key_raises():
    with pytest.raises(ValueError, match="'device'"):
        Folds(2, group=["g", "device"]).split(GROUPS[:, None], groups=GROUPS)


def test_fitted_pipeline_predicts_without_key_columns():
    table = make_visits()
    X, model = (
        table[["customer", "spend"]],
        make_pipeline(DropKeys("customer"), LogisticRegression()),
    )
    assert len(cross_val_predict(model, X, table["y"], cv=Folds(group="customer"))) == 600
    model.fit(X, table["y"])
    assert model[:-1].get_feature_names_out().tolist() == ["spend"]
    assert (model.predict_proba(X[["spend"]]) == model.predict_proba(X)).all()


def test_drop_keys_raises_on_unknown_key():
    with pytest.raises(ValueError, match="Did you mean 'customer'"):
        DropKeys("custmer").fit(make_visits())


def test_drop_keys_passes_the_estimator_checks():
    check_estimator(DropKeys(), on_skip=None)


@pytest.mark.parametrize("stratify", [False, True])
def test_nested_search_without_groups_raises(stratify):
    cv = Folds(2, stratify=stratify)
    nested = make_search([GroupAssertingClassifier()], cv)
    assert nested.fit(GROUPS[:, None], Y, groups=GROUPS).best_score_ == 1
    with pytest.raises(ValueError, match="Folds has no key"):
        cross_val_score(nested, GROUPS[:, None], Y, groups=GROUPS, cv=cv, error_score="raise")


def test_empty_group_list_allows_nested_search():
    cv = Folds(2, group=[], stratify=True)
    scores = cross_val_score(
        make_search([GroupAssertingClassifier()], cv), np.arange(8)[:, None], Y, cv=cv
    )
    assert scores.tolist() == [1, 1]


def test_composite_key_groups_rows_and_is_dropped():
    X = pd.DataFrame({"a": GROUPS // 2, "b": GROUPS % 2, "x": GROUPS})
    cv = Folds(2, group="a+b")
    nested = make_search([DropKeys(cv), GroupAssertingClassifier()], cv)
    assert cross_val_score(nested, X, Y, cv=cv, error_score="raise").tolist() == [1, 1]
    tested = [X.x.iloc[test].tolist() for _, test in Folds(4, group="a+b").split(X.set_index("a"))]
    assert sorted(tested) == [[0, 0], [1, 1], [2, 2], [3, 3]]
