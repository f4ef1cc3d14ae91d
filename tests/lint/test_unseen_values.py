"""`lint --fix` must leave a program that runs when test rows hold values unseen in training."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import heldout

# The last rows are the test rows. They hold a new category, a new minimum and the only NaN.
HEADER = """\
import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.decomposition import NMF, PCA
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import *
table = pd.read_csv("table.csv")
X, y = table[["size", "weight", "city", "age"]], table["price"]
def combine(transformer, column):
    return make_column_transformer(
        (StandardScaler(), ["weight"]), (transformer, [column]), sparse_threshold=0
    )
"""
TABLE = "size,weight,city,age,price\n" + "".join(
    f"{40 - row},{row % 7},{'z' if row == 39 else 'a'},{row if row < 39 else ''},{row % 5}\n"
    for row in range(40)
)
SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, shuffle=False)\n"
SCORE = "score = Ridge().fit(X_train, y_train).score(X_test, y_test)\n"
FIT = "X = step.fit_transform(X)\n"
LEAKS = {
    "before split": FIT + SPLIT + SCORE,
    "before folds": FIT + "score = cross_val_score(Ridge(), X, y, cv=4)\n",
    "refit": SPLIT
    + "X_train = step.fit_transform(X_train)\nX_test = step.fit_transform(X_test)\n"
    + SCORE,
}
IGNORE_UNKNOWN = "OneHotEncoder(handle_unknown='ignore')"
ENCODE_UNKNOWN = "OrdinalEncoder(handle_unknown='use_encoded_value', unknown_value={})"
UNSAFE_STEPS = [
    "step = combine(OneHotEncoder(), 'city')",
    "step = combine(OrdinalEncoder(), 'city')",
    f"step = combine({ENCODE_UNKNOWN.format('np.nan')}, 'city')",
    "step = combine(MissingIndicator(), 'age')",
    "step = combine(SplineTransformer(extrapolation='error'), 'size')",
    "step = combine(FunctionTransformer(pd.get_dummies), 'city')",
    "step = combine(make_pipeline(MinMaxScaler(), NMF(1)), 'size')",
    "step = combine(make_pipeline(MinMaxScaler(), FunctionTransformer(np.sqrt)), 'size')",
    "step = combine(FeatureUnion([('a', Pipeline([('b', OneHotEncoder())]))]), 'city')",
    "step = combine(eval('OneHotEncoder()'), 'city')",
    f"step = combine({IGNORE_UNKNOWN}.set_params(handle_unknown='error'), 'city')",
    f"step = combine(OneHotEncoder() if len(X) else {IGNORE_UNKNOWN}, 'city')",
    f"e = OneHotEncoder()\nif not len(X):\n    e = {IGNORE_UNKNOWN}\nstep = combine(e, 'city')",
    "step = combine('passthrough', 'size')\n"
    "step.transformers.append(('c', OneHotEncoder(), ['city']))",
    "X = X[['size', 'city']]\n"
    "step = ColumnTransformer([('a', StandardScaler(), ['size'])], remainder=OneHotEncoder())",
]
SAFE_STEPS = [
    f"step = combine({IGNORE_UNKNOWN}, 'city')",
    f"step = combine({ENCODE_UNKNOWN.format(-1)}, 'city')",
    "step = combine(MissingIndicator(error_on_new=False, features='all'), 'age')",
    "step = combine(Pipeline([('a', SimpleImputer()), ('b', PCA(1))]), 'age')",
    "step = combine(SplineTransformer(), 'size')",
    "step = combine(make_pipeline(MinMaxScaler(clip=True), FunctionTransformer(np.sqrt)), 'size')",
    "step = combine(MinMaxScaler(), 'size')\ny = np.sqrt(y)",
]


def run_fix(write_file, cli, code):
    """Apply `--fix` to `code`, assert that the result gives finite scores, and return it."""
    write_file("table.csv", TABLE)
    assert heldout.lint(write_file("a.py", code)).get_failing_findings()
    cli("lint", "a.py", "--fix")
    assert np.isfinite(runpy.run_path("a.py")["score"]).all()
    return Path("a.py").read_text()


@pytest.mark.parametrize("leak", ["before split", "before folds"])
@pytest.mark.parametrize("step", UNSAFE_STEPS)
def test_step_that_fails_on_unseen_values_is_not_moved(write_file, cli, step, leak):
    code = f"{HEADER}{step}\n{LEAKS[leak]}"
    assert run_fix(write_file, cli, code) == code


def test_refit_of_step_that_fails_on_unseen_values_is_kept(write_file, cli):
    code = f"{HEADER}step = combine(OrdinalEncoder(), 'city')\n{LEAKS['refit']}"
    assert run_fix(write_file, cli, code) == code


def test_range_scaler_is_not_moved_if_later_code_needs_the_range(write_file, cli):
    roots = "X_train, X_test = np.sqrt(X_train), np.sqrt(X_test)\n"
    code = f"{HEADER}step = combine(MinMaxScaler(), 'size')\n{FIT}{SPLIT}{roots}{SCORE}"
    code = code.replace("StandardScaler()", "'passthrough'")
    assert run_fix(write_file, cli, code) == code


@pytest.mark.parametrize("leak", LEAKS)
@pytest.mark.parametrize("step", SAFE_STEPS)
def test_step_that_accepts_unseen_values_is_fixed(write_file, cli, step, leak):
    run_fix(write_file, cli, f"{HEADER}{step}\n{LEAKS[leak]}")
    assert not heldout.lint("a.py").get_failing_findings()
