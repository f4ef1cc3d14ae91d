import pytest

from heldout.code.runtime.observer import HookObserver

pytestmark = pytest.mark.slow

RECORD_FAILURE = HookObserver.record_failure

CUSTOMER_SCRIPT = """
import numpy as np, pandas as pd, polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, cross_val_score, train_test_split
rng = np.random.default_rng(0)
customer = np.repeat(np.arange(60), 10)
group_effect = rng.normal(size=60)[customer] * {group_effect}
x = rng.normal(size=600)
y = (3 * group_effect + x + rng.normal(size=600) > 0).astype(int)
pd.DataFrame({{
    "customer_id": customer, "age": rng.integers(20, 70, 60)[customer], "x": x, "churned": y,
    "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, 600), "D"),
    "refund": np.where(y, rng.random(600), np.nan),
}}).to_csv("customers.csv", index=False)
df = {library}.read_csv("customers.csv")
"""
HOLDOUT_EVALUATION = """
X_train, X_test, y_train, y_test = train_test_split(df[["age", "x"]], df["churned"], random_state=0)
LogisticRegression().fit(X_train, y_train).score(X_test, y_test)
"""

SELECTION_ON_NOISE = """
import numpy as np
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
rng = np.random.default_rng(0)
X, y = rng.normal(size=(100, 5000)), rng.integers(0, 2, 100)
best = SelectKBest(k=20).fit_transform(X, y)
pipeline = make_pipeline(SelectKBest(k=20), LogisticRegression())
"""


def build_customer_script(code, group_effect=1, library="pd"):
    return CUSTOMER_SCRIPT.format(group_effect=group_effect, library=library) + code


def summarize_findings(report):
    return [
        (item["rule"], item["severity"], item["columns"], item["rows"])
        for item in report["findings"]
        if item["severity"] != "note"
    ]


def get_unchecked_reasons(report, rule):
    return " ".join(item["reason"] for item in report["unchecked"] if item["rule"] == rule)


def get_scores(report):
    return [step["value"] for step in report["scores"]["steps"]]


def test_counts_are_exact(run):
    report = run("""
        from sklearn.datasets import make_classification
        from sklearn.linear_model import LogisticRegression
        from sklearn.preprocessing import StandardScaler
        X, y = make_classification(1000, random_state=0)
        X = StandardScaler().fit(X[:900]).transform(X)
        LogisticRegression().fit(X[:750], y[:750]).score(X[750:], y[750:])
    """)
    (finding,) = report["findings"]
    assert "on line 5 learned from 150 of the 250 rows scored on line 6" in finding["message"]
    assert finding["location"] == {"path": "train.py", "line": 5, "cell": None}


@pytest.mark.parametrize("library", ["pd", "pl"])
def test_group_overlap_is_found_after_the_id_column_is_dropped(run, library):
    report = run(build_customer_script(HOLDOUT_EVALUATION, library=library))
    assert summarize_findings(report) == [("group-overlap", "suspect", ["customer_id"], 150)]


def test_group_and_allow_options_resolve_a_suspect_finding(run):
    declared = run(build_customer_script(HOLDOUT_EVALUATION), "--group", "customer_id")
    assert summarize_findings(declared) == [("group-overlap", "leak", ["customer_id"], 150)]
    assert (
        summarize_findings(run(build_customer_script(HOLDOUT_EVALUATION), "--allow", "customer_id"))
        == []
    )


def test_unknown_group_column_fails_after_the_report(process, tmp_path):
    (tmp_path / "train.py").write_text(build_customer_script(HOLDOUT_EVALUATION))
    result = process("-m", "heldout", "run", "--group", "custmer_id", "train.py")
    assert result.returncode == 2
    assert "customer_id" in result.stderr
    assert "Could not check" in result.stdout


def test_no_finding_without_a_group_effect(run):
    assert summarize_findings(run(build_customer_script(HOLDOUT_EVALUATION, group_effect=0))) == []


@pytest.mark.parametrize(
    ("cv", "rules"),
    [("KFold(5, shuffle=True)", ["group-overlap"]), ("GroupKFold(5), groups=df.customer_id", [])],
)
def test_table_checks_use_the_actual_folds(run, cv, rules):
    report = run(
        build_customer_script(
            f"cross_val_score(LogisticRegression(), df[['x']], df.churned, cv={cv})"
        )
    )
    assert [finding[0] for finding in summarize_findings(report)] == rules
    assert get_unchecked_reasons(report, "group-overlap") == ""


def test_target_leak_names_only_model_features(run):
    code = HOLDOUT_EVALUATION.replace(
        'df[["age", "x"]]', 'df[["refund", "x"]].fillna(-1).to_numpy()'
    )
    assert [
        a[::2] for a in summarize_findings(run(build_customer_script(code, group_effect=0)))
    ] == [("target-leak", ["refund"])]


def test_duplicate_rows_across_two_files(run):
    code = """
from pathlib import Path
Path("train.csv").write_text(df[:400].to_csv(index=False))
Path("test.csv").write_text(df[370:].to_csv(index=False))
train, test = pd.read_csv("train.csv"), pd.read_csv("test.csv")
LogisticRegression().fit(train[["x"]], train.churned).score(test[["x"]], test.churned)
"""
    report = run(build_customer_script(code, group_effect=0), "--select", "duplicate-rows")
    assert [finding[::3] for finding in summarize_findings(report)] == [("duplicate-rows", 30)]


def test_one_file_read_twice_has_the_same_rows(run):
    code = """
train, test = pd.read_csv("customers.csv")[:400], pd.read_csv("customers.csv")[390:]
LogisticRegression().fit(train[["x"]], train.churned).score(test[["x"]], test.churned)
"""
    report = run(build_customer_script(code, group_effect=0))
    assert summarize_findings(report) == [("scored-on-training-rows", "leak", [], 10)]


def test_a_near_perfect_score_is_a_note(run):
    report = run("""
        from sklearn.datasets import make_circles
        from sklearn.model_selection import cross_val_score
        from sklearn.svm import SVC
        cross_val_score(SVC(), *make_circles(300, noise=0.03, random_state=0))
    """, "--select", "too-good")  # fmt: skip
    assert [(item["rule"], item["severity"]) for item in report["findings"]] == [
        ("too-good", "note")
    ]


def test_score_impact_of_feature_selection_on_noise(run):
    report = run(
        SELECTION_ON_NOISE + "cross_val_score(LogisticRegression(), best, y, n_jobs=2)", "--price"
    )
    assert get_scores(report) == pytest.approx([0.85, 0.48])


@pytest.mark.parametrize(
    "evaluation",
    [
        """
def evaluate(model, X):
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    return roc_auc_score(y_test, model.fit(X_train, y_train).predict_proba(X_test)[:, 1])
""",
        """
def evaluate(model, X):
    return np.mean([model.fit(X[a], y[a]).score(X[b], y[b]) for a, b in KFold(4).split(X)])
""",
    ],
    ids=["hold-out", "fold loop"],
)
def test_score_impact_matches_a_pipeline(run, evaluation):
    namespace = {}
    exec(SELECTION_ON_NOISE + evaluation, namespace)
    expected = [
        eval(f"evaluate({pair})", namespace)
        for pair in ("LogisticRegression(), best", "pipeline, X")
    ]
    report = run(
        SELECTION_ON_NOISE + evaluation + "evaluate(LogisticRegression(), best)", "--price"
    )
    assert get_scores(report) == pytest.approx(expected)


def test_score_impact_of_oversampling_uses_the_original_rows(run):
    report = run("""
        import numpy as np
        from imblearn.over_sampling import RandomOverSampler
        from sklearn.model_selection import KFold, cross_val_score
        from sklearn.tree import DecisionTreeClassifier
        X, y = np.random.default_rng(0).normal(size=(600, 4)), np.arange(600) % 8 == 0
        X, y = RandomOverSampler(random_state=0).fit_resample(X, y)
        cv = KFold(3, shuffle=True, random_state=0)
        cross_val_score(DecisionTreeClassifier(random_state=0), X, y, cv=cv, scoring="roc_auc")
    """, "--price")  # fmt: skip
    reported, leakage_free = get_scores(report)
    assert reported > 0.85
    assert leakage_free == pytest.approx(0.5, abs=0.08)


def test_score_impact_is_unchecked_if_a_step_cannot_be_replayed(run):
    report = run(
        SELECTION_ON_NOISE + "cross_val_score(LogisticRegression(), best * 2, y)", "--price"
    )
    assert report["scores"] is None
    assert "can be replayed" in get_unchecked_reasons(report, "price")


def test_fits_in_other_processes_are_unchecked(run):
    code = """
from joblib import Parallel, delayed
def fold(a, b):
    return LogisticRegression().fit(best[a], y[a]).score(best[b], y[b])
Parallel(2)(delayed(fold)(a, b) for a, b in KFold(2).split(X))
"""
    report = run(SELECTION_ON_NOISE + code)
    assert "another process" in get_unchecked_reasons(report, "labels-before-split")
    assert report["passed"] == []


def test_a_fit_in_the_last_iteration_of_a_long_loop_is_traced(run):
    code = """
for n in range(2000):
    if n == 1999:
        cross_val_score(LogisticRegression(), best, y)
"""
    assert [finding[0] for finding in summarize_findings(run(SELECTION_ON_NOISE + code))] == [
        "labels-before-split"
    ]


def test_a_failing_script_shows_its_error_and_the_findings_so_far(process, tmp_path):
    (tmp_path / "train.py").write_text(
        SELECTION_ON_NOISE + "cross_val_score(LogisticRegression(), best, y)\n1 / 0"
    )
    result = process("-m", "heldout", "run", "train.py")
    assert result.returncode == 2
    assert "ZeroDivisionError" in result.stderr
    assert "labels-before-split train.py:10" in result.stdout


def test_a_tracing_error_does_not_affect_the_program(run, monkeypatch):
    monkeypatch.setattr(HookObserver, "record_failure", RECORD_FAILURE)
    monkeypatch.setattr("heldout.code.runtime.cross_validation.track_split", lambda *args: 1 / 0)
    report = run(
        SELECTION_ON_NOISE + "train, test = train_test_split(best)\nassert len(test) == 25"
    )
    assert "could not be followed (ZeroDivisionError)" in get_unchecked_reasons(
        report, "fit-before-split"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.py"], "There is no script or notebook missing.py."),
        (["--output", "train.py", "train.py"], "train.py is input to this command"),
        (["--output", "no/report.txt", "train.py"], "There is no directory no"),
        (["--select", "nothing", "train.py"], "There is no rule 'nothing'."),
        (["broken.ipynb"], "broken.ipynb cannot be run: it is not valid JSON"),
    ],
)
def test_invalid_arguments_are_rejected_before_the_script_runs(
    process, tmp_path, arguments, message
):
    (tmp_path / "train.py").write_text("print('ran')")
    (tmp_path / "broken.ipynb").write_text("{")
    result = process("-m", "heldout", "run", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
