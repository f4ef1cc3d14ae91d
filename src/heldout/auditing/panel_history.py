"""The whole history of a series or panel, for the naive baselines of a sample of its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from heldout.checks.context import CheckContext, CheckResult
from heldout.keys.factorize import factorize_sorted
from heldout.keys.hashing import hash_codes
from heldout.keys.partitions import KEY
from heldout.profiling.sample import Sample
from heldout.scoring.naive_forecast import MAX_PAIRED_COLUMNS, ForecastSeries, find_panel
from heldout.tables.engines.base import Array
from heldout.tables.table import ROW

_MAX_HISTORY_ROWS = 2_000_000


def load_panel_history(
    context: CheckContext,
    sample: Sample,
    results: Sequence[CheckResult],
    sample_times: Array | None,
) -> ForecastSeries | None:
    """Return the table as a panel, or None if it is not one or `sample` holds all of its rows."""
    if context.task != "regression" or not len(sample) < context.row_count <= _MAX_HISTORY_ROWS:
        return None
    mitigations = (result.mitigation for result in results if result.mitigation)
    times = next((m.times for m in mitigations if m.times is not None), None)
    if times is None or sample_times is None:
        return None
    names = next(_iter_series_keys(context, sample, factorize_sorted(sample_times)), None)
    if names is None:
        return None
    table = context.table
    target, *fields = (table.fields[name] for name in (context.required_target, *names))
    labelled = table.frame.filter(~table.col(context.required_target).is_null())
    frame = labelled.select(ROW, target, *fields).join(times.select(ROW, KEY), on=ROW)
    arrays = table.engine.to_numpy(frame.sort(ROW))
    if not np.isin(sample.rows, arrays[ROW]).all():
        return None
    panel = find_panel(arrays[KEY], arrays[target].astype(float), [arrays[f] for f in fields])
    return panel and replace(panel, sampled_rows=np.searchsorted(arrays[ROW], sample.rows))


def _iter_series_keys(
    context: CheckContext, sample: Sample, steps: Array
) -> Iterator[tuple[str, ...]]:
    """Yield the sets of up to two repeating columns that are unique within each sampled time."""
    columns = sample.get_columns(context.columns)
    repeating = sorted(
        (column for column in columns if 1 < column.distinct_count <= len(sample) / 4),
        key=lambda column: column.distinct_count,
    )
    pairs = combinations(repeating[:MAX_PAIRED_COLUMNS], 2)
    for key in ((), *((column,) for column in repeating), *pairs):
        hashes = hash_codes([steps, *(column.codes for column in key)], len(sample))
        if len(np.unique(hashes)) == len(sample):
            yield tuple(column.name for column in key)
