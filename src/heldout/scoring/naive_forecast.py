"""Naive and seasonal naive forecasts: the baselines of a time series or a panel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from heldout.core.text import format_count
from heldout.keys.factorize import MISSING, factorize_sorted
from heldout.profiling.task import Array

# In time steps: quarters, weekdays, days, months, hours, half hours, weeks, and so on.
_SEASONAL_PERIODS = (4, 5, 7, 12, 24, 48, 52, 96, 144, 168, 288, 336, 364, 365)
_MAX_HORIZON = 28
MAX_PAIRED_COLUMNS = 8
_MIN_STEPS = 8
_MIN_LAG_AGREEMENT = 0.9
_PROBE_ROWS = 500


@dataclass(frozen=True)
class ForecastSeries:
    """Each row's series code, time step and target. A (series, step) pair identifies a row.

    `sampled_rows` are the indices of the rows that the model sees, if those are a sample.
    """

    series: Array
    steps: Array
    values: Array
    sampled_rows: Array | None = None

    @cached_property
    def step_count(self) -> int:
        return int(self.steps.max()) + 1

    def get_indices(self, rows: Array) -> Array:
        """Convert indices of the model's rows to indices of the panel."""
        return rows if self.sampled_rows is None else self.sampled_rows[rows]

    def find_known_rows(self, train: Array) -> Array:
        """Return the model's rows `train` or, for a sample, the rows that they were drawn from."""
        train = self.get_indices(train)
        if self.sampled_rows is None:
            return train
        is_earlier = self.steps <= self.steps[train].max()
        return np.flatnonzero(is_earlier & np.isin(self.series, self.series[train]))

    def forecast(self, rows: Array, known: Array, period: int, horizon: int) -> Array:
        """Return the latest value among the rows `known` in the same series and seasonal phase.

        It is at least `horizon` steps earlier. The result is NaN where there is none.
        """
        phases = self.series * period + self.steps % period
        positions = phases * self.step_count + self.steps
        known = known[np.argsort(positions[known], kind="stable")]
        indices = np.searchsorted(positions[known], positions[rows] - horizon, "right") - 1
        sources = known[indices]
        is_found = (indices >= 0) & (phases[sources] == phases[rows])
        return np.where(is_found, self.values[sources], np.nan)

    def _iter_lagged_values(self, rows: Array, lags: Sequence[int]) -> Iterator[Array]:
        """Yield the target of `rows` at exactly each lag, with NaN where that row is absent."""
        positions = self.series * self.step_count + self.steps
        order = np.argsort(positions)
        ordered = positions[order]
        for lag in lags:
            sources = order[np.searchsorted(ordered, positions[rows] - lag)]
            is_found = (positions[sources] == positions[rows] - lag) & (self.steps[rows] >= lag)
            yield np.where(is_found, self.values[sources], np.nan)

    def select_period(self, train: Array) -> int | None:
        """Return the seasonal period with the lowest mean absolute error on the rows `train`."""
        panel = ForecastSeries(self.series[train], self.steps[train], self.values[train])
        rows = _sample_evenly(len(train), 10 * _PROBE_ROWS)
        periods = [p for p in _SEASONAL_PERIODS if 2 * p <= np.ptp(panel.steps) + 1]
        errors = {
            period: np.nanmean(abs(panel.values[rows] - lagged))
            for period, lagged in zip(
                periods, panel._iter_lagged_values(rows, periods), strict=True
            )
            if np.isfinite(lagged).any()
        }
        return min(errors, key=errors.__getitem__, default=None)

    def find_horizon(self, features: Array) -> int | None:
        """Return the smallest lag of the target that a column of `features` holds, if any."""
        probes = _sample_evenly(len(features), _PROBE_ROWS)
        rows, features = self.get_indices(probes), features[probes]
        lags = sorted({*range(1, _MAX_HORIZON + 1), *_SEASONAL_PERIODS})
        # On a mostly constant target, such as intermittent demand, any column could match.
        mode = np.median(self.values)
        for lag, lagged in zip(lags, self._iter_lagged_values(rows, lags), strict=True):
            is_informative = np.isfinite(lagged) & (lagged != mode) & (lagged != self.values[rows])
            if is_informative.sum() >= _MIN_STEPS:
                matches = np.isclose(features[is_informative].T, lagged[is_informative], 1e-3)
                if (matches.mean(axis=1) >= _MIN_LAG_AGREEMENT).any():
                    return lag
        return None


def _sample_evenly(row_count: int, max_rows: int) -> Array:
    return np.linspace(0, row_count - 1, min(row_count, max_rows)).astype(int)


def format_forecast_name(period: int, horizon: int | None) -> str:
    origin = f"{format_count(horizon, 'step')} ahead" if horizon else "from the last training rows"
    if period == 1:
        return f"naive forecast, {origin}"
    return f"seasonal naive forecast with period {period}, {origin}"


def find_panel(time: Array, values: Array, columns: Sequence[Array]) -> ForecastSeries | None:
    """Find the series id among `columns`: none, one or two that are unique within each time."""
    steps = factorize_sorted(time)
    if steps.min() == MISSING or steps.max() + 1 < _MIN_STEPS:
        return None
    for series in _iter_series_candidates(steps, columns):
        positions = np.sort(series * (2 * steps.max() + 2) + steps)
        increments = np.diff(positions)
        if increments.min() > 0 and np.median(increments) == 1:
            return ForecastSeries(series, steps, values)
    return None


def _iter_series_candidates(steps: Array, columns: Sequence[Array]) -> Iterator[Array]:
    counts = np.bincount(steps)
    if counts.max() == 1:
        yield np.zeros_like(steps)
        return
    # Screen on two consecutive steps, which share most of their series.
    first = int(np.argmax(np.minimum(counts[:-1], counts[1:])))
    rows = np.flatnonzero((steps == first) | (steps == first + 1))
    is_first = steps[rows] == first
    screened = {}
    for index, column in enumerate(columns):
        codes = factorize_sorted(column[rows]) + 1
        if np.ptp(codes) and np.isin(codes[is_first], codes[~is_first]).mean() >= 0.5:
            screened[index] = codes
    pairs = combinations(list(screened)[:MAX_PAIRED_COLUMNS], 2)
    for indices in (*((index,) for index in screened), *pairs):
        codes = _combine_codes([screened[index] for index in indices])
        if len(np.unique(2 * codes + is_first)) == len(rows):
            yield _combine_codes([factorize_sorted(columns[index]) + 1 for index in indices])


def _combine_codes(parts: Sequence[Array]) -> Array:
    return factorize_sorted(np.ravel_multi_index(tuple(parts), [part.max() + 1 for part in parts]))
