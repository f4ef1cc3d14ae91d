"""The significance of a close pair, relative to the next nearest neighbours of its first row."""

import numpy as np

from heldout.keys.factorize import factorize_sorted
from heldout.keys.partitions import KEY
from heldout.profiling.sample import fetch_rows
from heldout.similarity.view import REFERENCE_ROW_COUNT, ComparedField, ComparisonView
from heldout.tables.engines.base import Array
from heldout.tables.table import ROW


def estimate_pair_probabilities(view: ComparisonView, pairs: dict[str, Array]) -> Array:
    """Return the probability that a random row is as close to each ROW as its KEY is.

    Closeness is the surprisal summed over the fields. Each row's own neighbours set the scale, so
    dense regions and correlated columns cause no false positives.
    """
    names = [field.column.name for field in view.fields]
    values = fetch_rows(view.table, np.concatenate([pairs[ROW], pairs[KEY]]), names)
    to_partner, to_reference = np.ones(1), np.ones((1, 1))
    for field in view.fields:
        partner, reference = _estimate_field_probabilities(field, values[field.column.name])
        to_partner, to_reference = to_partner * partner, to_reference * reference
    reference_count = to_reference.shape[1]
    # The nearest neighbours may be the row itself and its other duplicates.
    skipped_count = min(max(reference_count // 50, 6), 20)
    if reference_count < 3 * skipped_count:
        return np.ones(len(to_partner))
    background = np.sort(-np.log(to_reference), axis=1)[:, :-skipped_count] + 1e-3
    surprisal = np.maximum(-np.log(to_partner), background[:, -1])
    log_decay = _extrapolate_gamma_tail(background, surprisal)
    if not view.text_column and background.shape[1] > 4 * skipped_count:
        local_decay = _extrapolate_exponential_tail(background, surprisal, skipped_count)
        log_decay = np.maximum(log_decay, local_decay)
    return skipped_count / reference_count * np.exp(-log_decay)


def _extrapolate_gamma_tail(background: Array, surprisal: Array) -> Array:
    """Return the drop in log probability from the maximum of `background` to `surprisal`."""
    maximum, mean = background[:, -1], background.mean(axis=1)
    scale = np.maximum(background.var(axis=1) / mean, 1)
    shape_term = np.maximum(mean / scale - 1, 0) * np.log(surprisal / maximum)
    return (surprisal - maximum) / scale - shape_term


def _extrapolate_exponential_tail(background: Array, surprisal: Array, skipped_count: int) -> Array:
    """Return that drop at the nearest neighbours' rate, which fits single-factor data better."""
    slopes = (background[:, -1] - background[:, -4 * skipped_count]) / np.log(5)
    return (surprisal - background[:, -1]) / np.maximum(slopes, max(np.median(slopes), 1))


def _estimate_field_probabilities(field: ComparedField, values: Array) -> tuple[Array, Array]:
    """Return how often random values are as close as each row is to its partner and to a reference.

    `values` holds the first rows of all pairs, then their partners.
    """
    reference = field.column.values[:REFERENCE_ROW_COUNT]
    pair_count, all_values = len(values) // 2, np.concatenate([values, reference])
    codes = factorize_sorted(all_values) + 1
    counts = np.bincount(codes[len(values) :], minlength=codes.max() + 1)
    floor = np.clip(field.column.collision_probability, 1e-5, 1e-3)
    frequency = (counts[codes[:pair_count, None]] - 2) / len(reference)
    frequency = np.maximum(frequency, floor).astype(np.float32)
    positions = codes if field.scale is None else _interpolate_quantiles(field, all_values, codes)

    def compare_with(others: Array) -> Array:
        if field.scale is None:
            return np.where(positions[:pair_count, None] == others, frequency, np.float32(1))
        return np.minimum(frequency + 2 * np.abs(positions[:pair_count, None] - others), 1)

    to_partner = compare_with(positions[pair_count : len(values), None])[:, 0]
    return to_partner, compare_with(positions[len(values) :])


def _interpolate_quantiles(field: ComparedField, values: Array, codes: Array) -> Array:
    """Return smoothed quantiles of `values`. A missing value, code 0, lies far from all others."""
    grid, known = np.linspace(0, 1, 41), field.column.finite_values
    knots, first = np.unique(np.quantile(known if len(known) else 0, grid), return_index=True)
    midpoints = (grid[first] + grid[np.append(first[1:] - 1, -1)]) / 2
    quantiles = np.interp(values.astype(float), knots, midpoints)
    return np.where(codes == 0, 2, quantiles).astype(np.float32)
