import json
import pickle
from datetime import timedelta
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy.stats import loguniform
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import (
    BaggingClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import heldout
from heldout import HeldoutError
from tests.store.conftest import KEYS, fit_model, make_model

RECORD = "heldout/record.json"
FOLDS = heldout.Folds(2, group="customer", time="day", gap=timedelta(days=1))


def select_columns(columns, final):
    return make_pipeline(make_column_transformer((SimpleImputer(), columns)), final)


MODELS = {
    "linear": make_model(),
    "forest": make_model(RandomForestClassifier(5)),
    "boosting": make_model(GradientBoostingClassifier(n_estimators=5)),
    "bagging": make_model(BaggingClassifier(n_estimators=3, max_features=2)),
    "categories": make_pipeline(
        heldout.DropKeys(FOLDS),
        HistGradientBoostingClassifier(max_iter=5, categorical_features=[3]),
    ),
    "search": GridSearchCV(
        make_model(make_pipeline(SelectKBest(), LogisticRegression())),
        {"pipeline__selectkbest__k": range(1, 3)},
        cv=FOLDS,
        scoring="roc_auc",
    ),
    "random search": RandomizedSearchCV(
        make_model(), {"logisticregression__C": loguniform(0.1, 10)}, n_iter=2, cv=2
    ),
    "encoder": make_pipeline(
        heldout.DropKeys("day"), heldout.TargetEncoder(group="customer"), LogisticRegression()
    ),
    "calibrated": CalibratedClassifierCV(make_model(RandomForestClassifier(3)), cv=2),
    "stacked": StackingClassifier([("trees", make_model(RandomForestClassifier(3)))], cv=2),
    "columns as an index": select_columns(pd.Index(["spend", "visits"]), LogisticRegression()),
    "columns by type": select_columns(
        make_column_selector(dtype_include=float), LogisticRegression()
    ),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", MODELS)
def test_common_models_predict_the_same_after_loading(name, train, new_rows, path):
    model = fit_model(MODELS[name], train)
    heldout.save(model, path, train=train, **KEYS)
    loaded, rows = heldout.load(path), new_rows.drop(columns="churned")
    assert type(loaded) is type(model)
    np.testing.assert_array_equal(loaded.predict_proba(rows), model.predict_proba(rows))
    assert heldout.check(path).checklist[1].status == "passed"


def test_the_file_is_also_a_plain_skops_file(saved_path, new_rows):
    model = skops.io.load(saved_path, trusted=skops.io.get_untrusted_types(file=saved_path))
    np.testing.assert_array_equal(
        model.predict(new_rows), heldout.load(saved_path).predict(new_rows)
    )


class Doubler(TransformerMixin, BaseEstimator):
    built = 0

    def __setstate__(self, state):
        Doubler.built += 1

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X * 2


def test_an_unknown_type_is_not_built_until_it_is_named(train, path):
    heldout.save(fit_model(make_model(make_pipeline(Doubler(), LogisticRegression())), train), path)
    Doubler.built = 0
    with pytest.raises(HeldoutError, match=r"trusted=\['.*Doubler'\]"):
        heldout.load(path)
    assert "Doubler" in heldout.check(path).checklist[0].evidence
    assert Doubler.built == 0
    assert heldout.load(path, trusted=[Doubler]).predict(train).shape == (400,)


def test_a_tree_with_an_index_out_of_bounds_is_refused(train, path):
    forest = fit_model(make_model(RandomForestClassifier(2)), train)
    forest[-1].estimators_[1].tree_.children_left[0] = 10**6
    boosted = fit_model(make_model(HistGradientBoostingClassifier(max_iter=2)), train)
    boosted[-1]._predictors[1][0].nodes["feature_idx"][0] = 99
    for model in (forest, boosted):
        heldout.save(model, path)
        with pytest.raises(HeldoutError, match="index out of bounds"):
            heldout.load(path)


def rewrite_record(source, path, change):
    with ZipFile(source) as old, ZipFile(path, "w") as new:
        record = json.loads(old.read(RECORD))
        change(record)
        for name in old.namelist():
            new.writestr(name, json.dumps(record) if name == RECORD else old.read(name))
    return path


def test_another_scikit_learn_is_refused_and_still_gets_a_checklist(saved_path, path, cli):
    rewrite_record(
        saved_path, path, lambda record: record["versions"].update({"scikit-learn": "1.2.0"})
    )
    with pytest.raises(HeldoutError, match=r"pip install scikit-learn==1\.2\.0"):
        heldout.load(path)
    assert len(heldout.load(path, allow_version_mismatch=True)) == 2
    result = cli("check", path, "--format", "json")
    assert [item["rule"] for item in json.loads(result.stdout)["findings"]] == ["version-mismatch"]
    assert result.exit_code == 1


def test_versions_that_change_no_prediction_are_a_note(saved_path, path):
    older = {"heldout": "0.0.1", "python": "3.10.0", "numpy": np.__version__[0] + ".0.0rc1"}
    rewrite_record(saved_path, path, lambda record: record["versions"].update(older))
    assert len(heldout.load(path)) == 2
    assert [finding.severity for finding in heldout.check(path).findings] == ["note"]


def test_a_newer_format_asks_for_an_upgrade(saved_path, path):
    rewrite_record(saved_path, path, lambda record: record.update(format=3, model=None))
    with pytest.raises(HeldoutError, match=r"format 3.*Upgrade"):
        heldout.load(path)


def test_damage_anywhere_is_refused_or_harmless(saved_path, path, new_rows):
    original, expected, refused_count = (
        saved_path.read_bytes(),
        heldout.load(saved_path).predict_proba(new_rows),
        0,
    )
    for offset in range(0, len(original), 61):
        flipped = original[:offset] + bytes([original[offset] ^ 0x55]) + original[offset + 1 :]
        for content in (flipped, original[:offset]):
            path.write_bytes(content)
            try:
                np.testing.assert_array_equal(heldout.load(path).predict_proba(new_rows), expected)
            except HeldoutError:
                refused_count += 1
    assert refused_count > 1.5 * len(original) / 61


def test_a_pickle_is_never_opened(path, cli):
    path.write_bytes(pickle.dumps(Doubler()))
    result = cli("check", path)
    assert (result.exit_code, "is a pickle" in result.stderr) == (2, True)


class TimestampHolder(Doubler):
    def fit(self, X, y=None):
        self.since_ = pd.Timestamp("2024-01-01")
        return self


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (FunctionTransformer(lambda x: x), "top level of a module"),
        (TimestampHolder(), "cannot store"),
    ],
)
def test_a_model_that_would_not_load_leaves_the_old_file(step, message, train, path):
    path.write_text("old")
    with pytest.raises(HeldoutError, match=message):
        heldout.save(fit_model(make_model(make_pipeline(step, LogisticRegression())), train), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_an_unfitted_model_is_refused(path):
    with pytest.raises(HeldoutError, match="not fitted"):
        heldout.save(make_model(), path)


def test_no_raw_value_is_stored(train, path):
    data = train.assign(customer="secret" + train["customer"].astype(str))
    audit = heldout.audit(data, "churned", test=data[:50], group="customer", score=False)
    assert "secret" in json.dumps(audit.to_dict())
    heldout.save(fit_model(make_model(), data), path, train=data, **KEYS, audit=audit)
    with ZipFile(path) as model, ZipFile(f"{path}.fingerprints") as fingerprints:
        content = b"".join(z.read(name) for z in (model, fingerprints) for name in z.namelist())
    spend = data["spend"][0]
    for value in (b"secret", str(spend)[:9].encode(), np.float64(spend).tobytes()):
        assert value not in content


def test_each_file_has_its_own_salt(saved_path, train, path):
    heldout.save(heldout.load(saved_path), path, train=train, **KEYS)
    first, second = (np.load(f"{file}.fingerprints")["group0"] for file in (saved_path, path))
    assert len(first) == len(second) == train["customer"].nunique()
    assert not np.isin(first, second).any()
