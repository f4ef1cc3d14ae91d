import math

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline

import heldout
from heldout import HeldoutError
from heldout.core import progress
from heldout.keys.components import link_rows
from heldout.scoring.ablation import AblationStep, run_ablation
from tests.scoring.spy import Spy, start_recording


def select_columns(table, *names):
    return {name: table[name].to_numpy() for name in names}


def score_as_given(features, target, task, **options):
    scores, reasons = run_ablation(features, np.asarray(target), task, None, [], **options)
    assert reasons == []
    return scores.steps[0]


def test_each_mitigation_removes_its_leak(visits):
    features, target = select_columns(visits, "customer", "x", "amount"), visits.bought.to_numpy()
    mitigations = [
        AblationStep("without amount", drop=("amount",)),
        AblationStep(
            "new customers", ("customer",), link_rows(features["customer"]), if_confirmed=True
        ),
    ]
    heard = []
    with progress.subscribe_to_progress(heard.append):
        scores, reasons = run_ablation(features, target, "binary", None, mitigations)
    given, dropped, honest = scores.steps
    assert given.value > dropped.value > 0.85 > 0.75 > honest.value > 0.55
    assert [step.name for step in scores.steps] == ["as given", "without amount", "new customers"]
    assert [step.if_confirmed for step in scores.steps] == [False, False, True]
    assert (honest.baseline, honest.train_rows, honest.test_rows) == (0.5, 320, 400)
    assert (scores.metric, scores.model, reasons) == ("roc_auc", "gradient boosting", [])
    assert heard == [f"Scoring: {step.name}" for step in scores.steps]
    assert run_ablation(features, target, "binary", None, mitigations) == (scores, [])


def test_mitigations_accumulate_and_a_drop_keeps_the_folds(visits):
    features = {"row": np.arange(400), **select_columns(visits, "x", "trait", "day")}
    customers, pairs = (
        link_rows(visits.customer.to_numpy()),
        link_rows(visits.customer.to_numpy()) // 2,
    )
    given = [(np.flatnonzero(customers < 30), np.flatnonzero(customers >= 30))]
    mitigations = [
        AblationStep("no trait", drop=("trait",)),
        AblationStep("households", groups=pairs),
        AblationStep("later", time=features["day"]),
    ]
    log, target = start_recording(), visits.amount.to_numpy()
    run_ablation(
        features,
        target,
        "regression",
        given,
        mitigations,
        groups=customers,
        model=Spy(),
        keys=["day"],
    )
    assert [shown for *_, shown in log[:2]] == [["row", "x", "trait"], ["row", "x"]]
    assert log[0][1].tolist() == log[1][1].tolist() == given[0][1].tolist()
    for train, test, shown in log[2:]:
        assert shown == ["row", "x"]
        assert not set(pairs[train]) & set(pairs[test])
    for train, test, _ in log[-5:]:
        assert features["day"][train].max() < features["day"][test].min()


def test_a_step_is_what_evaluate_gives(amounts):
    mitigation = AblationStep("honest", groups=link_rows(amounts.customer.to_numpy()))
    features, target = select_columns(amounts, "x", "trait"), amounts.amount.to_numpy()
    scores, _ = run_ablation(
        features, target, "regression", None, [mitigation], model=Ridge(), metric="mae"
    )
    score = heldout.evaluate(Ridge(), amounts, "amount", "customer", scoring="mae", drop="day")
    step = scores.steps[-1]
    assert (step.value, step.baseline) == pytest.approx((score.value, score.baseline), rel=0.05)
    assert 0 < step.low < step.value < step.high
    assert (scores.higher_is_better, scores.model) == (False, "Ridge")


def test_the_first_interval_respects_groups_of_a_later_step(amounts):
    features, target = select_columns(amounts, "x"), amounts.amount.to_numpy()
    mitigation = AblationStep("honest", groups=link_rows(amounts.customer.to_numpy()))
    naive = score_as_given(features, target, "regression", metric="rmse", model=Ridge())
    aware = run_ablation(
        features, target, "regression", None, [mitigation], metric="rmse", model=Ridge()
    )
    assert aware[0].steps[0].value == naive.value
    assert aware[0].steps[0].high - aware[0].steps[0].low > 2 * (naive.high - naive.low)


def test_an_unscorable_step_has_no_value(visits):
    mitigation = AblationStep("new customers", groups=np.zeros(400, dtype=int))
    scores, reasons = run_ablation(
        select_columns(visits, "x"), visits.bought.to_numpy(), "binary", None, [mitigation]
    )
    assert math.isnan(scores.steps[-1].value)
    assert scores.baseline is None
    assert reasons == ["No score for 'new customers': Cannot make 2 folds from 1 group."]


def test_few_groups_get_fewer_folds(visits):
    mitigation = AblationStep("new sites", groups=np.arange(400) % 2)
    scores, _ = run_ablation(
        select_columns(visits, "x"), visits.bought.to_numpy(), "binary", None, [mitigation]
    )
    assert (scores.steps[-1].train_rows, scores.steps[-1].test_rows) == (200, 400)


def test_reasons_for_no_score_at_all(visits):
    target = visits.bought.to_numpy()
    one_class = [(np.arange(200), 200 + np.flatnonzero(target[200:]))]
    assert run_ablation(select_columns(visits, "x"), target, "binary", one_class, []) == (
        None,
        ["No score for 'as given': the test rows' target does not vary enough for roc_auc."],
    )
    text = select_columns(visits, "customer")
    scores, [reason] = run_ablation(text, target, "binary", None, [], model=LogisticRegression())
    assert scores is None
    assert "LogisticRegression failed (ValueError: could not convert string" in reason
    scores, [reason] = run_ablation(
        select_columns(visits, "x"), target, "binary", None, [], model=Ridge()
    )
    assert reason.endswith("use a classifier.")
    with pytest.raises(HeldoutError, match="does not suit a binary target"):
        run_ablation(text, target, "binary", None, [], metric="rmse")


def test_with_no_feature_left_the_score_is_the_baseline(visits):
    mitigation, target = AblationStep("nothing", drop=("x",)), visits.amount.to_numpy()
    step = run_ablation(select_columns(visits, "x"), target, "regression", None, [mitigation])[
        0
    ].steps[-1]
    assert step.value == step.baseline == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("picked", [["amount", "x"], [1, 2]])
def test_a_pipeline_that_picks_a_dropped_column_still_works(visits, picked):
    features = {"note": np.where(visits.bought, "sold", "lost").astype(object)}
    features |= select_columns(visits, "amount", "x")
    picker = make_column_transformer((TfidfVectorizer(), "note"), ("passthrough", picked))
    model, target = make_pipeline(picker, LogisticRegression()), visits.bought.to_numpy()
    mitigation = AblationStep("honest", drop=("note", "amount"))
    given, honest = run_ablation(features, target, "binary", None, [mitigation], model=model)[
        0
    ].steps
    alone = score_as_given(
        select_columns(visits, "x"), target, "binary", model=LogisticRegression()
    )
    assert (given.value, honest.value) == (1, pytest.approx(alone.value))


def make_signal_columns(rng, high):
    """Columns of every kind, each of which gives `high` away."""
    rows = len(high)
    filler = rng.choice([f"word{number}" for number in range(300)], (rows, 6))
    hint = np.where(high, rng.choice(["fine", "good"], rows), rng.choice(["bad", "poor"], rows))
    names = rng.permutation(120)[rng.integers(60, size=rows) * 2 + high]
    weeks = np.datetime64("2024-01-01", "us") + (7 * rng.integers(100, size=rows)).astype("m8[D]")
    return {
        "category": np.where(high, "a", None),
        "many categories": np.array([f"n{name}" for name in names], dtype=object),
        "words": np.array([" ".join([*a, b]) for a, b in zip(filler, hint, strict=True)], object),
        "id prefix": np.array([f"{'AB'[bit]}{row}" for row, bit in enumerate(high)], dtype=object),
        "weekday": weeks + (5 * high).astype("m8[D]"),
        "no date": np.where(high, weeks, np.datetime64("NaT")),
        "missing": np.where(high, rng.normal(size=rows), np.nan),
        "one value or none": np.where(high, 1.0, np.nan),
        "infinite": np.where(high, np.inf, rng.normal(size=rows)),
        "boolean": high.astype(bool),
    }


@pytest.mark.parametrize(
    "kind", make_signal_columns(np.random.default_rng(0), np.zeros(1, dtype=int))
)
def test_the_default_model_reads_every_kind_of_column(kind):
    rng = np.random.default_rng(0)
    high = rng.integers(2, size=800)
    assert score_as_given({kind: make_signal_columns(rng, high)[kind]}, high, "binary").value > 0.97


def test_the_default_model_learns_nothing_from_test_rows():
    rng = np.random.default_rng(0)
    features = make_signal_columns(rng, rng.integers(2, size=300))
    features |= {f"noise {number}": rng.normal(size=300) for number in range(2_000)}
    features |= {"empty": np.full(300, np.nan), "no text": np.full(300, None)}
    target = rng.integers(2, size=300)
    step = score_as_given(features, target, "binary")
    assert step.low < 0.5 < step.high
    features["needle"] = target + 0.2 * rng.normal(size=300)
    assert score_as_given(features, target, "binary").value > 0.95


@pytest.mark.parametrize("classes", [3, 10, 60])
def test_many_classes_and_a_class_of_one_row(classes):
    codes = np.r_[np.arange(1_200) % classes, classes]
    target = np.array([f"class {code}" for code in codes], dtype=object)
    step = score_as_given({"x": codes + 0.0}, target, "multiclass")
    assert step.value > 0.9
    assert step.baseline == pytest.approx(1 / classes, abs=0.01)


@pytest.mark.parametrize("task", ["binary", "regression"])
@pytest.mark.parametrize("rows", [2, 3, 4, 7, 12, 30])
def test_a_tiny_table_gets_a_score_or_a_reason(task, rows):
    target = np.arange(rows) % 2
    mitigation = AblationStep("later", groups=np.arange(rows) // 2, time=np.arange(rows))
    scores, reasons = run_ablation({"x": target + 0.0}, target, task, None, [mitigation])
    steps = scores.steps if scores else ()
    assert bool(reasons) == (not steps or any(math.isnan(step.value) for step in steps))
    assert rows < 12 or steps[0].value > 0.95


def test_rows_with_no_time_are_left_out(visits):
    time = visits.day.mask(visits.index < 100).to_numpy()
    log, features = start_recording(), {"row": np.arange(400)}
    mitigation = AblationStep("later", time=time)
    run_ablation(features, visits.amount.to_numpy(), "regression", None, [mitigation], model=Spy())
    assert min(min(train.min(), test.min()) for train, test, _ in log[-5:]) >= 100


def test_r2_is_pooled_when_periods_differ_in_level():
    rng = np.random.default_rng(0)
    day = np.arange(600)
    season = np.cos(day // 100 * np.pi) + 0.1 * rng.normal(size=600)
    y = 3 * season + rng.normal(size=600)
    later = AblationStep("later", time=day)
    scores, _ = run_ablation({"season": season}, y, "regression", None, [later], model=Ridge())
    shuffled, forward = scores.steps
    alone = heldout.evaluate(Ridge(), season[:, None], y, time=day)
    assert alone.value < 0.1
    assert forward.value == pytest.approx(r2_score(y[100:], alone.predictions[100:]))
    assert forward.low < shuffled.value < forward.high
    assert f"together, r2 is {forward.value:.3f}" in alone.notes[-1]
