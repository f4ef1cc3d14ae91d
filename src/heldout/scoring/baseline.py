"""The baseline score: the best of a constant and, for a series or panel, naive forecasts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from heldout.profiling.task import Array
from heldout.scoring.cross_validation import CrossValidationResult
from heldout.scoring.inputs import MAX_INSPECTED_COLUMNS, take_numeric_columns
from heldout.scoring.naive_forecast import ForecastSeries, find_panel, format_forecast_name
from heldout.scoring.outputs import ModelOutputs
from heldout.splitting.key_lookup import find_column_values, get_column_names

CONSTANT_BASELINE = "constant prediction"


@dataclass(frozen=True)
class Baseline:
    """`value` is greater for better predictions."""

    name: str
    value: float


def compute_baseline(
    result: CrossValidationResult, time: Array | None, panel: ForecastSeries | None = None
) -> Baseline:
    """Score each baseline on the folds of `result`, and return the best.

    `panel` is needed only if the rows of `result` are a sample of it.
    """
    constant = result.spec.cross_validate_baseline(result.folds)
    best = Baseline(CONSTANT_BASELINE, constant.value)
    target = result.spec.target
    if time is None or target.task != "regression" or target.is_multioutput:
        return best
    panel = panel or find_panel(time, target.truth, _list_columns(result))
    for name, predicted in _iter_forecasts(result, panel) if panel else ():
        if np.isnan(predicted).mean() < 0.5:
            predicted = np.where(np.isnan(predicted), constant.outputs.predicted, predicted)
            if (value := replace(constant, outputs=ModelOutputs(predicted)).value) > best.value:
                best = Baseline(name, value)
    return best


def _iter_forecasts(
    result: CrossValidationResult, panel: ForecastSeries
) -> Iterator[tuple[str, Array]]:
    """Yield each forecast's name and its value per entry, NaN where the series has no history.

    If a feature is the target at some lag, the model forecasts that many steps ahead, and so does
    the baseline. Otherwise the baseline uses only the training rows of each fold.
    """
    model_rows = np.arange(len(result.spec.target.truth))
    horizon = panel.find_horizon(take_numeric_columns(result.spec.X, model_rows))
    folds = [
        (panel.find_known_rows(train), panel.get_indices(test)) for train, test in result.folds
    ]
    if horizon is None and any(
        panel.steps[known].max() >= panel.steps[test].min() for known, test in folds
    ):
        return

    def forecast_entries(period: int) -> Array:
        if horizon:
            all_rows = np.arange(len(panel.values))
            return panel.forecast(panel.get_indices(result.rows), all_rows, period, horizon)
        return np.concatenate([panel.forecast(test, known, period, 1) for known, test in folds])

    naive = forecast_entries(1)
    yield format_forecast_name(1, horizon), naive
    if period := panel.select_period(max((known for known, _ in folds), key=len)):
        seasonal = forecast_entries(period)
        yield format_forecast_name(period, horizon), np.where(np.isnan(seasonal), naive, seasonal)


def _list_columns(result: CrossValidationResult) -> list[Array]:
    """Return the candidates for the series id: the group key, and the columns of the data."""
    data, groups = result.spec.data, result.spec.keys.groups
    names = get_column_names(data) or range(data.shape[1] if isinstance(data, np.ndarray) else 0)
    columns = [groups, *(find_column_values(data, n) for n in names[:MAX_INSPECTED_COLUMNS])]
    return [values for values in columns if values is not None and values.ndim == 1]
