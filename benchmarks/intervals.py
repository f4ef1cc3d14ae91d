"""Coverage of the confidence interval of `evaluate`, and false positives of the overlap curve.

The true score is that of the model fitted on all rows, on thousands of fresh groups, or on the
next period. The needed width is that of the narrowest fixed band around `value` that holds the
true score in 95% of runs.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.metrics import get_scorer
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import heldout
from benchmarks.timing import print_table
from heldout.scoring.overlap_curve import compute_overlap_curve

FEATURES, GROUP_FEATURES = 4, 3
CHANGES = ("autocorrelation", "drift", "weight_drift", "trend")
WEIGHTS = np.array([0.8, 0.5, 0.3, 0.0])


class Ridge(RegressorMixin, BaseEstimator):
    """With `fourier_features`, the model is flexible enough to memorise groups."""

    def __init__(self, fourier_features=0):
        self.fourier_features = fourier_features

    def _expand_features(self, X):
        projection = np.random.default_rng(0).normal(size=(X.shape[1] + 1, self.fourier_features))
        projection[:FEATURES] = 0
        X = np.c_[X, np.ones(len(X))]
        return np.c_[X, np.cos((X @ projection).astype(np.float32))]

    def fit(self, X, y):
        X = self._expand_features(X)
        self.weights_ = np.linalg.solve(X.T @ X + 10 * np.eye(X.shape[1]), X.T @ y)
        return self

    def predict(self, X):
        return self._expand_features(X) @ self.weights_


class RidgeClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, fourier_features=0):
        self.fourier_features = fourier_features

    def fit(self, X, y):
        self.classes_, self.ridge_ = np.arange(2), Ridge(self.fourier_features).fit(X, 4 * y - 2)
        return self

    def predict_proba(self, X):
        positive = expit(self.ridge_.predict(X))
        return np.c_[1 - positive, positive]

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


@dataclass(frozen=True)
class Scenario:
    """`effect` is the deviation of the groups' own levels, beside noise of deviation 1.

    `autocorrelation` is that of the noise from day to day. `drift` is the random-walk deviation of
    the level and one weight over the whole span, `weight_drift` that of every weight, and `trend`
    the level's total rise. A "blind" model lacks the groups' constant features, a "flexible" one
    can memorise groups by them, and "tree" is a decision tree.
    """

    metric: str
    groups: int = 0
    effect: float = 0.0
    kind: str = "linear"
    days: int = 0
    autocorrelation: float = 0.0
    drift: float = 0.0
    trend: float = 0.0
    weight_drift: float = 0.0
    rows: int = 900
    folds: int = 5

    def __str__(self) -> str:
        parts = [f"{self.groups} groups, effect {self.effect}"] if self.groups else []
        changes = [f"{name} {by}" for name in CHANGES if (by := getattr(self, name))]
        parts += [", ".join([f"{self.days} days", *changes])] * bool(self.days)
        size = [f"{self.rows} rows, {self.folds} folds"] * (not self.groups)
        return "; ".join([*(parts or ["independent rows"]), *size, self.kind])

    @property
    def is_classification(self) -> bool:
        return self.metric in ("roc_auc", "accuracy", "neg_log_loss", "f1", "average_precision")

    @property
    def period_days(self) -> int:
        return self.days // (self.folds + 1)

    def draw_sample(self, seed: int):
        """The arguments of `evaluate`, and the fresh rows that give the true score."""
        rng = np.random.default_rng(seed)
        sizes = rng.integers(5, 26, self.groups) if self.groups else np.ones(self.rows, dtype=int)
        seen = np.repeat(np.arange(len(sizes)), sizes)
        unseen = max(8_000, (2 if self.days else 8) * len(seen))
        group = np.r_[seen, len(sizes) + np.arange(unseen)]
        group_features = rng.normal(size=(group[-1] + 1, GROUP_FEATURES)) * (self.kind != "blind")
        level = self.effect * rng.normal(size=len(group_features)) + 0.3 * group_features[:, 0]
        X = np.c_[rng.normal(size=(len(group), FEATURES)), group_features[group]]
        y = X[:, :FEATURES] @ WEIGHTS + level[group] + rng.normal(size=len(group))
        day = None
        if self.days:
            later = self.days + rng.integers(self.period_days, size=unseen)
            day = np.r_[rng.integers(self.days, size=len(seen)), later]
            noise, random_walk = self._simulate_history(rng)
            y += (
                np.r_[noise[day[: len(seen)]], rng.normal(size=unseen)]
                * 0.7
                * bool(self.autocorrelation)
            )
            y += self.drift * (random_walk[day, 0] + random_walk[day, 1] * X[:, 0])
            y += self.weight_drift * (random_walk[day, 1:] * X[:, :FEATURES]).sum(axis=1)
            y += self.trend * (day / self.days - 0.5)
        y = (y > 0).astype(int) if self.is_classification else y
        known = len(seen)
        keys = {"group": seen if self.groups else None, "time": day[:known] if self.days else None}
        return (X[:known], y[:known]), keys, (X[known:], y[known:])

    def _simulate_history(self, rng):
        days = self.days + self.period_days
        lags = self.autocorrelation ** np.arange(100) * np.sqrt(1 - self.autocorrelation**2)
        noise = np.convolve(rng.normal(size=days + 99), lags, "valid")
        return noise, rng.normal(size=(days, 1 + FEATURES)).cumsum(axis=0) / np.sqrt(self.days)

    def make_model(self):
        if self.kind == "tree":
            tree = DecisionTreeClassifier if self.is_classification else DecisionTreeRegressor
            return tree(max_depth=5, min_samples_leaf=15, random_state=0)
        return (RidgeClassifier if self.is_classification else Ridge)(
            40 if self.kind == "flexible" else 0
        )

    def run_once(self, seed: int) -> tuple[float, float, float, float]:
        known, keys, unseen = self.draw_sample(seed)
        score = heldout.evaluate(
            self.make_model(), *known, **keys, scoring=self.metric, cv=self.folds
        )
        truth = get_scorer(self.metric)(clone(self.make_model()).fit(*known), *unseen)
        return score.low, score.value, score.high, truth


def iter_scenarios() -> Iterator[Scenario]:
    for metric in ("roc_auc", "accuracy", "r2", "neg_root_mean_squared_error"):
        yield Scenario(metric)
        yield Scenario(metric, kind="flexible")
        for groups in (15, 60, 300):
            yield Scenario(metric, groups, 0.3)
            for kind in ("blind", "linear", "flexible"):
                yield Scenario(metric, groups, 1.5, kind)
        for change in (
            {},
            {"autocorrelation": 0.5},
            {"autocorrelation": 0.9},
            {"drift": 0.3},
            {"autocorrelation": 0.5, "drift": 1.0},
            {"trend": 1.0},
            {"trend": 3.0},
            {"weight_drift": 0.6},
        ):
            yield Scenario(metric, days=300, **change)
        yield Scenario(metric, 100, 1.0, days=300)
        yield Scenario(metric, 300, 1.0, days=300, autocorrelation=0.5, drift=0.7)
        # The interval's constants were not calibrated on these models, sizes or fold counts.
        yield Scenario(metric, kind="tree", days=300, rows=2_000, weight_drift=0.8)
        yield Scenario(metric, kind="flexible", days=300, rows=400, drift=0.5, weight_drift=0.5)
        yield Scenario(metric, days=300, rows=2_000, folds=8, drift=0.4, weight_drift=0.2)


def measure_coverage(scenario: Scenario, seeds: range) -> list[object]:
    low, value, high, truth = np.array([scenario.run_once(seed) for seed in seeds]).T
    covered = ((low <= truth) & (truth <= high)).mean()
    width = np.mean(high - low) / (2 * np.quantile(abs(value - truth), 0.95))
    if scenario.days:
        is_stationary = not (scenario.drift or scenario.weight_drift or scenario.trend)
        met = covered >= 0.9 and (width <= 2 or not is_stationary)
    else:
        met = 0.92 <= covered <= 0.99 and width <= 1.5
    return [scenario.metric, scenario, f"{covered:.1%}", width, "met" if met else "missed"]


def measure_overlap_curve(groups: int, effect: float, seeds: range) -> list[object]:
    """How often the curve's last band lies wholly under, or over, its first point."""
    under = over = 0
    for seed in seeds:
        (X, y), keys, _ = Scenario("r2", groups, effect).draw_sample(seed)
        if not effect:
            y = y - 0.3 * X[:, FEATURES]
        features = {f"x{index}": values for index, values in enumerate(X.T)}
        features["group"] = keys["group"]
        first, *_, last = compute_overlap_curve(
            features, y, "regression", keys["group"], "group"
        ).points
        under += last.high < first.error
        over += last.low > first.error
    return [groups, effect, f"{under / len(seeds):.0%}", f"{over / len(seeds):.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="few runs: too noisy to judge by")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--time-only", action="store_true", help="only scenarios with a time key")
    arguments = parser.parse_args()
    runs = 12 if arguments.quick else arguments.runs
    scenarios = [s for s in iter_scenarios() if s.days or not arguments.time_only]
    print(
        f"Coverage over {runs} runs. Target: 92% to 99%, at most 1.5 times the needed width; "
        "with a time key, at least 90%, at most twice the needed width on stationary data.\n"
    )
    print_table(
        ["Metric", "Data", "Coverage", "Width / needed", "Target"],
        (measure_coverage(scenario, range(runs)) for scenario in scenarios),
    )
    if arguments.time_only:
        return
    print(f"The overlap curve over {runs // 4} runs (with no effect, any verdict is false)\n")
    print_table(
        ["Groups", "Effect", "Overlap helps", "Overlap harms"],
        (measure_overlap_curve(*case, range(runs // 4)) for case in product((20, 60), (0.0, 1.0))),
    )


if __name__ == "__main__":
    main()
