"""What `evaluate` returns."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from heldout.core.text import format_number
from heldout.profiling.task import Array, normalize_metric_name

_OMITTED_FIELDS = ("predictions", "probabilities", "fold", "classes", "metrics")


@dataclass(frozen=True, repr=False, eq=False)
class Score:
    """A cross-validated score, with a 95% confidence interval for new groups or a later period.

    Attributes
    ----------
    value : the mean of `fold_scores`.
    low, high : the interval; NaN where too few groups were tested to give one.
    baseline, baseline_name : the score, on the same folds, of a constant prediction or, for a
        series or panel, of a naive or seasonal naive forecast if that is better.
    metrics : a `Score` for each metric name, if there are several. `score[name]` reads it.
    predictions : each row's out-of-fold prediction, in the table's order; missing if never tested.
    probabilities : the same with a column for each of `classes`, if the model gives them.
    fold : the fold that tested each row, from 0; -1 if none did.
    unused_rows : how many rows no fold trained on or tested.
    group, time, gap, label_end, coordinates : the keys that the folds respected.
    """

    metric: str
    value: float
    low: float
    high: float
    baseline: float
    higher_is_better: bool
    fold_scores: Array
    rows: int
    tested_rows: int
    unused_rows: int
    group: tuple[str, ...]
    time: str | None
    notes: tuple[str, ...]
    predictions: Array
    probabilities: Array | None
    classes: Array | None
    fold: Array
    coordinates: tuple[str, ...] = ()
    baseline_name: str = "constant prediction"
    gap: str | float | None = None
    label_end: str | None = None
    metrics: dict[str, Score] = field(default_factory=dict)

    def __getitem__(self, metric: str) -> Score:
        """Return the score for `metric`, which is a name or an alias such as "rmse"."""
        return (self.metrics or {self.metric: self})[self._resolve_name(metric)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.metrics or [self.metric])

    def __contains__(self, metric: str) -> bool:
        return self._resolve_name(metric) in (self.metrics or [self.metric])

    def _resolve_name(self, metric: str) -> str:
        return metric if metric in (self.metric, *self.metrics) else normalize_metric_name(metric)

    def __float__(self) -> float:
        return self.value

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON-compatible attributes, without the per-row arrays."""
        names = (item.name for item in fields(self) if item.name not in _OMITTED_FIELDS)
        values = {name: _to_json_value(getattr(self, name)) for name in names}
        return values | {"metrics": {name: score.to_dict() for name, score in self.metrics.items()}}

    def _format_value(self) -> str:
        interval = (
            f"95% confidence interval {format_number(self.low)} to {format_number(self.high)}"
        )
        interval = "no interval" if math.isnan(self.low) else interval
        return (
            f"{self.metric} {format_number(self.value)} "
            f"({interval}; baseline {format_number(self.baseline)})"
        )

    def __repr__(self) -> str:
        tested_on = [
            *([f"new {' and '.join(self.group)}"] if self.group else []),
            *([f"new spatial blocks of {','.join(self.coordinates)}"] if self.coordinates else []),
            *([f"later {self.time}"] if self.time else []),
        ]
        lines = [
            *(score._format_value() for score in self.metrics.values() or [self]),
            f"Folds: {', '.join(map(format_number, self.fold_scores[:10]))}"
            + ", ..." * (len(self.fold_scores) > 10),
            f"Tested {self.tested_rows:,} of {self.rows:,} rows, "
            + (f"on {' and '.join(tested_on)}." if tested_on else "with no group or time key."),
            *self.notes,
        ]
        return "\n".join(lines)


def _to_json_value(value: Any) -> Any:
    if isinstance(value, tuple) or np.ndim(value):
        return [_to_json_value(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value
