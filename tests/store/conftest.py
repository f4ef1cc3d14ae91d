import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import heldout

KEYS = {"target": "churned", "group": "customer", "time": "day"}


def make_customers(row_count=400, first_id=0, start="2024-01-01", seed=0):
    random = np.random.default_rng(seed)
    spend = random.normal(200, 40, row_count)
    return pd.DataFrame(
        {
            "customer": 7_000_000 + first_id + random.integers(0, row_count // 4, row_count),
            "day": pd.Timestamp(start) + pd.to_timedelta(random.integers(0, 90, row_count), "D"),
            "spend": spend,
            "minutes": random.gamma(2, 30, row_count),
            "visits": random.poisson(4, row_count),
            "plan": random.choice(["basic", "plus"], row_count),
            "churned": (spend + random.normal(0, 40, row_count) > 200).astype(int),
        }
    )


def make_model(final=None):
    columns = make_column_transformer(
        (StandardScaler(), ["spend", "minutes", "visits"]), (OneHotEncoder(), ["plan"])
    )
    return make_pipeline(columns, LogisticRegression() if final is None else final)


def fit_model(model, data):
    return model.fit(data.drop(columns="churned"), data["churned"])


@pytest.fixture(scope="session")
def train():
    return make_customers()


@pytest.fixture(scope="session")
def new_rows():
    return make_customers(100, first_id=1000, start="2024-06-01", seed=1)


@pytest.fixture(scope="session")
def saved_path(train, tmp_path_factory):
    path = tmp_path_factory.mktemp("store") / "model.heldout"
    score = heldout.evaluate(make_model(), train, **KEYS, scoring="roc_auc")
    heldout.save(fit_model(make_model(), train), path, train=train, **KEYS, score=score)
    return path


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.heldout"
