"""The lineage graph: the events of one program, and the effect of each operation on lineage."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from heldout.code.catalogue import CatalogueEntry, Role
from heldout.code.graph.lineage import (
    EMPTY_LINEAGE,
    NO_TAINTS,
    FitKind,
    FitTaint,
    Lineage,
    OriginTaint,
    ResampleEvent,
    RowSet,
    ShiftTaint,
    SplitEvent,
    Taint,
    Taints,
    drop_origins,
    filter_fit_taints,
)
from heldout.code.graph.sites import Site

DataRole = Literal["train", "validation", "test"]
_FIT_KINDS: dict[Role, FitKind] = {
    "unsupervised": "unsupervised",
    "clusterer": "unsupervised",
    "fit-transform": "unsupervised",
    "categories": "categories",
    "labels": "labels",
    "label-statistic": "labels",
    "model": "model",
    "search": "selection",
}


class SplitterSpec(NamedTuple):
    entry: CatalogueEntry
    shuffled: bool = False
    gap: float | None = None


# The splitter for `cv=5`, or for no `cv` argument.
DEFAULT_SPLITTER = SplitterSpec(CatalogueEntry("the default splitter", "folds"))


@dataclass(frozen=True, slots=True, eq=False)
class Fit:
    """A fitted estimator.

    `fit_taints` propagate to its outputs. Fits with the same non-null `model_signature` are of one
    model with the same parameters. `warm_start_rows` were used by earlier fits of a network whose
    weights were not reset.
    """

    site: Site
    entry: CatalogueEntry
    features: Lineage
    target: Lineage
    fit_taints: Taints
    model_signature: object = None
    warm_start_rows: RowSet | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Evaluation(Taint):
    """A prediction or a score of `fit` on `rows` of `data`.

    A score of earlier predictions refers to them in `prediction`. With `folds`, each row was held
    out in turn. `is_eval_set` is true for rows scored during the fit, and `is_inner` for the folds
    of a hyperparameter search. A forecast takes a horizon and no rows, so with `is_forecast` a
    score is on the rows of the labels that it is compared with.
    """

    site: Site
    fit: Fit
    data: Lineage
    rows: RowSet
    scored: bool
    prediction: Evaluation | None = None
    folds: SplitEvent | None = None
    is_eval_set: bool = False
    is_inner: bool = False
    is_forecast: bool = False
    is_rolling: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class ModelSelection:
    """A selection by the scores of `evaluations`; `step` names it, as in "early stopping"."""

    site: Site
    step: str
    evaluations: tuple[Evaluation, ...]


class IgnoredGroups(NamedTuple):
    site: Site
    splitter: str
    is_inner: bool


@dataclass
class LineageGraph:
    """The events of one program in chronological order, recorded by `lint` or `run`.

    `demo_fits` were fitted on example data and then plotted or inspected. `ad_hoc_predictions` have
    an input that is not known to be a table, such as one image. `captions` holds the text that each
    score was printed with, and `roles` the data set that each prediction is presented as.
    `is_searching` is true while an optimiser runs its objective, whose events are `trials`.
    """

    evaluations: list[Evaluation] = field(default_factory=list)
    selections: list[ModelSelection] = field(default_factory=list)
    ignored_groups: list[IgnoredGroups] = field(default_factory=list)
    demo_fits: set[Fit] = field(default_factory=set)
    ad_hoc_predictions: set[Evaluation] = field(default_factory=set)
    captions: dict[Evaluation, str] = field(default_factory=dict)
    roles: dict[Evaluation, DataRole] = field(default_factory=dict)
    is_searching: bool = False
    trials: set[Evaluation | SplitEvent] = field(default_factory=set)

    def record_prediction(self, site: Site, fit: Fit, data: Lineage) -> Lineage:
        """Return the lineage of the predictions. A clusterer's output is not an evaluation."""
        taints = fit.fit_taints | data.fit_taints
        if data.rows is not None and fit.entry.role != "clusterer":
            taints |= {self._add_evaluation(Evaluation(site, fit, data, data.rows, scored=False))}
        return Lineage(data.rows, taints, history=data.history)

    def record_forecast(
        self, site: Site, fit: Fit, future_rows: RowSet, *, is_rolling: bool = False
    ) -> Lineage:
        """Return the lineage of a forecast. `future_rows` stand for rows that are not yet known."""
        data = fit.features._replace(rows=future_rows, history=())
        evaluation = Evaluation(
            site, fit, data, future_rows, scored=False, is_forecast=True, is_rolling=is_rolling
        )
        return Lineage(future_rows, fit.fit_taints | {self._add_evaluation(evaluation)})

    def record_score(
        self, site: Site, fit: Fit, data: Lineage, *, is_eval_set: bool = False
    ) -> Lineage:
        """Record `model.score(X, y)` or an `eval_set`, and return the lineage of the score."""
        if data.rows is None or fit.entry.role == "clusterer":
            return EMPTY_LINEAGE
        evaluation = Evaluation(site, fit, data, data.rows, scored=True, is_eval_set=is_eval_set)
        return Lineage(base_taints=frozenset({self._add_evaluation(evaluation)}))

    def record_metric(self, site: Site, arguments: Sequence[Lineage]) -> Lineage:
        """Record a score of each prediction in `arguments`; return `EMPTY_LINEAGE` if none."""
        scores = []
        for argument in arguments:
            # Taints are hashed by identity, so their order would differ between runs.
            for prediction in sorted(argument.get_taints(Evaluation), key=_get_source_order):
                rows = prediction.rows if argument.rows is None else prediction.rows & argument.rows
                data = prediction.data
                if labels := _find_labels(prediction, arguments):
                    assert labels.rows is not None
                    rows, data = (
                        labels.rows,
                        data._replace(rows=labels.rows, history=labels.history),
                    )
                if rows and not prediction.scored:
                    evaluation = replace(
                        prediction,
                        site=site,
                        data=data,
                        rows=rows,
                        scored=True,
                        prediction=prediction,
                    )
                    scores.append(self._add_evaluation(evaluation))
        return Lineage(base_taints=frozenset(scores)) if scores else EMPTY_LINEAGE

    def record_selection(self, site: Site, step: str, scores: Lineage) -> Taints:
        """Record a comparison of `scores`, and return the taints of the selected value."""
        evaluations = tuple(item for item in scores.get_taints(Evaluation) if item.scored)
        if evaluations:
            self.selections.append(ModelSelection(site, step, evaluations))
        outer = (evaluation for evaluation in evaluations if not evaluation.is_inner)
        return frozenset(FitTaint(site, step, "selection", evaluation.rows) for evaluation in outer)

    def record_search(self, site: Site, step: str, scores: Lineage) -> Taints:
        """Record an optimiser's selection. Its result depends on its inner folds too."""
        self.record_selection(site, step, scores)
        evaluations = (item for item in scores.get_taints(Evaluation) if item.scored)
        return frozenset(FitTaint(site, step, "selection", item.rows) for item in evaluations)

    def record_split(
        self, site: Site, splitter: SplitterSpec, data: Lineage, *, has_groups: bool = False
    ) -> SplitEvent:
        """Return the event to pass to `Lineage.with_rows` for each side of the split."""
        role = splitter.entry.role
        if has_groups and role != "group-folds":
            self.ignored_groups.append(IgnoredGroups(site, splitter.entry.name, is_inner=False))
        shuffled = splitter.shuffled or role == "shuffled-folds"
        split = SplitEvent(
            site, splitter.entry.name, shuffled, role == "group-folds", data.taints, splitter.gap
        )
        if self.is_searching:
            self.trials.add(split)
        return split

    def record_cross_validation(
        self,
        site: Site,
        entry: CatalogueEntry,
        features: Lineage,
        target: Lineage,
        splitter: SplitterSpec = DEFAULT_SPLITTER,
        *,
        has_groups: bool = False,
        parameter_taints: Taints = NO_TAINTS,
        inner_splitter: SplitterSpec | None = None,
        returns_predictions: bool = False,
        is_inner: bool = False,
        model_signature: object = None,
    ) -> Lineage:
        """Return the lineage of the scores or, with `returns_predictions`, of the predictions.

        `inner_splitter` belongs to a search that is itself cross-validated. `is_inner` is true for
        a search's own folds.
        """
        folds = self.record_split(site, splitter, features, has_groups=has_groups)
        if folds.grouped and inner_splitter and inner_splitter.entry.role != "group-folds":
            self.ignored_groups.append(IgnoredGroups(site, inner_splitter.entry.name, True))
        if features.rows is None:
            return EMPTY_LINEAGE
        fit = Fit(site, entry, features, target, parameter_taints, model_signature)
        scored, rows = not returns_predictions, features.rows
        evaluation = Evaluation(
            site, fit, features, rows, scored, folds=folds, is_inner=is_inner or self.is_searching
        )
        taints = frozenset({self._add_evaluation(evaluation)})
        if returns_predictions:
            return Lineage(rows, taints | features.fit_taints, history=features.history)
        return Lineage(base_taints=taints)

    def _add_evaluation(self, evaluation: Evaluation) -> Evaluation:
        self.evaluations.append(evaluation)
        if self.is_searching:
            self.trials.add(evaluation)
        return evaluation


def _get_source_order(prediction: Evaluation) -> list[tuple[int, int]]:
    locations = prediction.site.location, prediction.fit.site.location
    return [(location.cell or 0, location.line or 0) for location in locations]


def _find_labels(prediction: Evaluation, arguments: Sequence[Lineage]) -> Lineage | None:
    """Return the argument of a metric that holds the rows which a forecast is compared with.

    A recursive forecast is a prediction from the last training window, compared with later rows.
    """
    tables = [item for item in arguments if item.rows and not item.rows & prediction.rows]
    if prediction.is_rolling:  # Its labels follow each origin, unless an overlap is proven.
        training_rows = prediction.fit.features.rows
        tables = [
            item for item in tables if item.rows and training_rows and item.rows & training_rows
        ]
    elif not prediction.is_forecast:
        features = prediction.fit.features
        if not tables or features.rows is None or not features.get_taints(ShiftTaint):
            return None
        if not prediction.rows & features.rows:
            return None
        training_rows = features.rows
        tables = [
            item
            for item in tables
            if item.rows
            and item.files & features.files
            and not item.rows & training_rows
            and prediction not in item.taints
        ]
    return min(tables, key=lambda item: prediction in item.taints, default=None)


def create_fit(
    site: Site,
    entry: CatalogueEntry,
    features: Lineage,
    target: Lineage = EMPTY_LINEAGE,
    parameter_taints: Taints = NO_TAINTS,
    model_signature: object = None,
) -> Fit:
    """Return the fit of `entry`. A search also needs `record_cross_validation`."""
    fit_taints: Taints = filter_fit_taints(parameter_taints)
    if features.rows is not None and (kind := _FIT_KINDS.get(entry.role)):
        fit_taints |= features.fit_taints | {FitTaint(site, entry.name, kind, features.rows)}
    return Fit(site, entry, features, target, fit_taints, model_signature)


def apply_transform(fit: Fit, data: Lineage) -> Lineage:
    # Exclude the taints of the fit's input, which are already on that input's columns.
    output = data.add_taints(fit.fit_taints - fit.features.fit_taints)
    return output.with_unknown_columns() if fit.entry.role == "labels" else output


def apply_resampling(site: Site, step: str, data: Sequence[Lineage], rows: RowSet) -> list[Lineage]:
    """Return the lineage of each of `data` after oversampling or augmentation produced `rows`."""
    event = ResampleEvent(site, step, rows)
    return [part.with_rows(rows, event) for part in data]


def apply_statistic(
    site: Site, step: str, data: Lineage, *, spans_all_times: bool = False
) -> Lineage:
    """Return the lineage of an aggregate, such as a mean, over the rows of `data`."""
    if data.rows is None:
        return data
    # A table's statistic is computed per column, so no column depends on another.
    is_one_column = not data.column_taints or (
        len(data.column_taints) == 1 and data.other_columns == "none"
    )
    columns = data.origins if is_one_column else frozenset()
    fit_taint = FitTaint(site, step, "statistic", data.rows, columns, spans_all_times)
    inherited = (taint for taint in data.taints if not isinstance(taint, OriginTaint | ShiftTaint))
    return Lineage(base_taints=frozenset({*inherited, fit_taint}))


def apply_shift(
    site: Site,
    step: str,
    data: Lineage,
    *,
    ahead: bool,
    includes_current_row: bool,
    periods: int | None = None,
) -> Lineage:
    """Return the lineage of a lag, lead or window over `data`."""
    if not includes_current_row:
        column_taints = {name: drop_origins(taints) for name, taints in data.column_taints.items()}
        data = data._replace(
            base_taints=drop_origins(data.base_taints), column_taints=column_taints
        ).with_unknown_columns()
    return data.add_taints(frozenset({ShiftTaint(site, step, ahead, periods, data.rows)}))
