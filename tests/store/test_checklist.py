import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import heldout
from tests.store.conftest import KEYS, fit_model, make_customers, make_model

ITEMS = ["preparation", "identifier", "split", "score", "versions", "groups", "rows", "time"]


def get_statuses(report):
    return dict(zip(ITEMS, (item.status for item in report.checklist), strict=True))


def count_rows_by_rule(report):
    return {finding.rule: finding.rows for finding in report.get_failing_findings()}


def test_a_valid_model_and_new_rows_pass_every_item(saved_path, new_rows, tmp_path, cli):
    new_rows.to_csv(tmp_path / "test.csv", index=False)
    result = cli("check", saved_path, "--test", tmp_path / "test.csv", "--format", "json")
    assert [item["status"] for item in json.loads(result.stdout)["checklist"]] == ["passed"] * 8
    assert result.exit_code == 0


def test_what_was_not_saved_is_unknown_and_never_passed(path, new_rows):
    heldout.save(LogisticRegression().fit([[0], [1]], [0, 1]), path)
    report = heldout.check(path, new_rows)
    assert get_statuses(report) == dict.fromkeys(ITEMS, "unknown") | {"versions": "passed"}
    assert len(report.unchecked) == 7


CONVERTERS = {
    "csv": lambda d, p: d.to_csv(p / "t.csv", index=False) or p / "t.csv",
    "european csv": lambda d, p: (
        d.to_csv(p / "t.csv", sep=";", decimal=",", date_format="%d.%m.%Y") or p / "t.csv"
    ),
    "parquet": lambda d, p: d.to_parquet(p / "t.parquet") or p / "t.parquet",
    "excel": lambda d, p: d.to_excel(p / "t.xlsx", index=False) or p / "t.xlsx",
    "polars": lambda d, _: pl.from_pandas(d),
    "floats": lambda d, _: d.astype({"customer": float, "visits": float, "spend": "float32"}),
    "text": lambda d, _: d.astype(str),
    "padded ids": lambda d, _: d.assign(customer=" 00" + d["customer"].astype(str)),
    "zoned": lambda d, _: d.assign(day=d["day"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
    "no target": lambda d, _: d.drop(columns="churned").rename(columns=str.upper),
}


@pytest.mark.parametrize("form", CONVERTERS)
def test_overlap_is_counted_whatever_the_form_of_the_test_table(
    form, saved_path, train, new_rows, tmp_path
):
    test = new_rows.copy()
    test.loc[:4, "customer"] = train["customer"][:5]
    test.loc[10:11, "day"] = train["day"].max()
    measures = ["spend", "minutes", "visits", "plan"]
    test.loc[20:22, measures] = train.loc[20:22, measures]
    report = heldout.check(saved_path, CONVERTERS[form](test[test.columns[::-1]], tmp_path))
    assert count_rows_by_rule(report) == {
        "group-overlap": 5,
        "duplicate-rows": 3,
        "time-overlap": 2,
    }


def test_long_ids_stay_apart_and_missing_ids_match_nothing(train, path):
    ids = pd.array([None, *(2**60 + 2 * np.arange(399))], "Int64")
    heldout.save(
        fit_model(make_model(), train), path, train=train.assign(customer=ids), group="customer"
    )
    test = pd.DataFrame({"customer": [None, str(2**60 + 1), str(2**60 + 2), str(2**60 + 3)]})
    report = heldout.check(path, test)
    assert count_rows_by_rule(report) == {"group-overlap": 1}
    assert get_statuses(report)["rows"] == "unknown"


def make_correlated_answers(rows, seed, columns):
    """Columns that depend on one another, so that many rows are alike by chance."""
    random = np.random.default_rng(seed)
    factor = random.normal(size=(rows, 1))
    return pd.DataFrame((factor + random.normal(size=(rows, columns)) > 0.5) * 1).add_prefix("q")


@pytest.mark.parametrize("columns", [3, 12, 20, 40])
def test_rows_identical_by_chance_give_no_finding(columns, path):
    data = make_correlated_answers(2000, 0, columns)
    heldout.save(DummyClassifier().fit(data, data["q0"]), path, train=data)
    for seed in (1, 2, 3):
        assert (
            count_rows_by_rule(heldout.check(path, make_correlated_answers(500, seed, columns)))
            == {}
        )
    copied = get_statuses(heldout.check(path, data[:500]))["rows"]
    assert copied == ("unknown" if columns == 3 else "failed")


def test_an_identifier_is_traced_through_the_pipeline(train, path):
    projection = make_column_transformer((PCA(1), ["customer", "spend"]))
    model = fit_model(make_pipeline(projection, LogisticRegression()), train)
    heldout.save(model, path, train=train, **KEYS)
    assert [finding.columns for finding in heldout.check(path).findings] == [("customer",)]
    heldout.save(model, path)
    assert get_statuses(heldout.check(path))["identifier"] == "unknown"
    heldout.save(fit_model(make_model(), train), path)
    assert get_statuses(heldout.check(path))["identifier"] == "passed"


def test_a_row_number_and_the_target_among_the_features_fail(train, path):
    data = train[["spend", "churned"]].assign(n=range(400))
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(data, data["churned"])
    heldout.save(model, path, train=data, target="churned")
    assert {finding.rule: finding.columns for finding in heldout.check(path).findings} == {
        "target-leak": ("churned",),
        "identifier-feature": ("n",),
    }


def test_columns_scaled_outside_the_pipeline_fail(train, path):
    data = train[["spend", "churned"]].assign(spend=scale(train["spend"]))
    heldout.save(fit_model(LogisticRegression(), data), path, train=data, target="churned")
    assert list(count_rows_by_rule(heldout.check(path))) == ["fit-before-split"]


def test_a_score_from_shuffled_folds_fails_the_split(train, path, cli):
    score = heldout.evaluate(make_model(), train, target="churned")
    heldout.save(fit_model(make_model(), train), path, train=train, **KEYS, score=score)
    assert list(count_rows_by_rule(heldout.check(path))) == ["group-overlap", "time-overlap"]
    assert cli("check", path).exit_code == 1
    assert cli("check", path, "--ignore", "group-overlap,time-overlap").exit_code == 0


@pytest.mark.parametrize(
    ("final", "is_separable", "rule"),
    [(DummyClassifier(), False, "no-skill"), (None, True, "too-good")],
)
def test_a_score_at_baseline_or_near_perfect_fails(final, is_separable, rule, path):
    data = make_customers()
    data["visits"] += 100 * is_separable * data["churned"]
    score = heldout.evaluate(make_model(final), data, **KEYS, scoring="roc_auc")
    heldout.save(
        fit_model(make_model(final), data), path, train=data, target="churned", score=score
    )
    assert list(count_rows_by_rule(heldout.check(path))) == [rule]


def test_an_audited_leak_fails_until_the_model_stops_using_it(train, path):
    data = train.assign(refunded=train["churned"])
    audit = heldout.audit(data, "churned", score=False)
    selector = make_column_transformer((StandardScaler(), ["refunded"]))
    for model, fails in (
        (make_pipeline(selector, LogisticRegression()), True),
        (make_model(), False),
    ):
        heldout.save(fit_model(model, data), path, train=data, target="churned", audit=audit)
        assert ("target-leak" in count_rows_by_rule(heldout.check(path))) == fails


def test_the_checklist_needs_no_model_library(saved_path):
    script = "import sys, heldout; heldout.check(sys.argv[1]); sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script, saved_path]).returncode == 0


def test_the_fix_for_an_overlapping_test_file_runs_and_resolves_the_finding(
    saved_path, train, new_rows, tmp_path
):
    test = pd.concat([new_rows, train[:7], new_rows[:2].assign(day=train["day"].max())])
    test.to_csv(tmp_path / "test.csv", index=False)
    (code,) = {
        finding.code for finding in heldout.check(saved_path, tmp_path / "test.csv").findings
    }
    exec(code, names := {})
    assert names["test"]["customer"].tolist() == new_rows["customer"].tolist()
    assert count_rows_by_rule(heldout.check(saved_path, names["test"])) == {}


def test_the_fix_for_shuffled_folds_runs_and_resolves_the_finding(train, path):
    names = {"heldout": heldout, "model": fit_model(make_model(), train), "train": train}
    score = heldout.evaluate(make_model(), train, target="churned")
    heldout.save(names["model"], path, train=train, **KEYS, score=score)
    exec(heldout.check(path).findings[0].code, names)
    heldout.save(names["model"], path, train=train, **KEYS, score=names["score"])
    assert get_statuses(heldout.check(path))["split"] == "passed"


def add_key_parts(data):
    return data.assign(
        shop=data["customer"] // 10 % 1000,
        card=data["customer"] % 10,
        file=[
            f"scan_{id_}_{n}"
            for id_, n in zip(data["customer"], data.groupby("customer").cumcount(), strict=True)
        ],
        month=data["day"].dt.month,
        date=data["day"].dt.day,
    )


@pytest.mark.parametrize("group", ["shop+card", "file"])
def test_composite_and_embedded_keys_are_saved(group, train, new_rows, path):
    data = add_key_parts(train)
    score = heldout.evaluate(make_model(), data, "churned", group, "month+date")
    heldout.save(fit_model(make_model(), data), path, train=data, target="churned", score=score)
    test = new_rows.copy()
    test.loc[:4, "customer"] = train["customer"][:5]
    test.loc[10:11, "day"] = train["day"].max()
    test = add_key_parts(test)
    report = heldout.check(path, test.assign(file=test["file"] + "99"))
    assert count_rows_by_rule(report) == {"group-overlap": 5, "time-overlap": 2}
    assert get_statuses(report)["split"] == "passed"


@pytest.mark.parametrize(
    ("saved_key", "scored_key", "status"),
    [("shop+card", "shop", "passed"), ("shop", "shop+card", "failed")],
)
def test_folds_by_a_coarser_key_respect_a_finer_one(saved_key, scored_key, status, train, path):
    data = add_key_parts(train)
    score = heldout.evaluate(make_model(), data, "churned", scored_key)
    heldout.save(fit_model(make_model(), data), path, data, "churned", saved_key, score=score)
    assert get_statuses(heldout.check(path))["split"] == status
