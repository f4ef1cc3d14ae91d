"""Assignment of indivisible units (groups or rows) to parts, balanced by size and by stratum."""

from dataclasses import dataclass

import numpy as np

from heldout.keys.factorize import Array, factorize_sorted, get_unique_values

# The weight of a size error relative to a class distribution error; 1 gives Pearson's chi-square.
_SIZE_WEIGHT = 0.9
_SWAP_SAMPLE_SIZE = 128
_MAX_ITERATIONS = 300
_MAX_STALLED_ITERATIONS = 4
_MAX_UNITS_FOR_RESTARTS = 48
_RESTART_COUNT = 8


@dataclass(frozen=True)
class UnitCounts:
    """Row counts by unit and stratum, as a CSR matrix. The first three arrays hold its entries."""

    unit: Array
    stratum: Array
    row_counts: Array
    offsets: Array
    unit_sizes: Array
    stratum_sizes: Array

    @classmethod
    def from_codes(cls, unit: Array, stratum: Array | None, weights: Array | None) -> "UnitCounts":
        """`unit` must contain every integer from 0 to its maximum."""
        if stratum is None:
            counts = np.bincount(unit, weights).astype(float)
            units, strata = np.arange(len(counts)), np.zeros(len(counts), dtype=np.intp)
        else:
            stratum = factorize_sorted(stratum)
            stratum_count = int(stratum.max()) + 1
            flat_index = unit * stratum_count + stratum
            entry = factorize_sorted(flat_index)
            counts = np.bincount(entry, weights).astype(float)
            units, strata = np.divmod(get_unique_values(flat_index, entry), stratum_count)
        offsets = np.append(0, np.cumsum(np.bincount(units)))
        unit_sizes, stratum_sizes = np.bincount(units, counts), np.bincount(strata, counts)
        return cls(units, strata, counts, offsets, unit_sizes, stratum_sizes)

    def sum_by_bin(self, units: Array, bins: Array, bin_count: int) -> Array:
        """Return dense row counts by bin and stratum, with `units[i]` added to `bins[i]`."""
        lengths = self.offsets[units + 1] - self.offsets[units]
        unit_index = np.repeat(np.arange(len(units)), lengths)
        shifts = self.offsets[units] - (np.cumsum(lengths) - lengths)
        entries = np.arange(len(unit_index)) + shifts[unit_index]
        width = len(self.stratum_sizes)
        flat_index = bins[unit_index] * width + self.stratum[entries]
        sums = np.bincount(flat_index, self.row_counts[entries], bin_count * width)
        return sums.reshape(bin_count, width)

    def scale_counts(self, counts: Array) -> Array:
        """Map row counts by stratum to vectors whose squared norm measures imbalance."""
        total = self.stratum_sizes.sum()
        size = counts.sum(axis=1, keepdims=True)
        residuals = (counts - size * self.stratum_sizes / total) / np.sqrt(self.stratum_sizes)
        # The rounding errors of many tiny classes must not outweigh the size error.
        weight = _SIZE_WEIGHT * max(1, len(self.stratum_sizes) / 10)
        return np.hstack([residuals, size * np.sqrt(weight / total)])


def assign_balanced_parts(counts: UnitCounts, shares: Array, rng: np.random.RandomState) -> Array:
    """Return each unit's part. No part is empty if there are at least as many units as parts."""
    best_part, best_imbalance = np.empty(0), np.inf
    restart = len(counts.unit_sizes) <= _MAX_UNITS_FOR_RESTARTS and len(counts.stratum_sizes) > 1
    for _ in range(_RESTART_COUNT if restart else 1):
        part = _assign_randomly(counts, shares, rng)
        _fill_empty_parts(part, counts.unit_sizes, len(shares))
        imbalance = _run_local_search(part, counts, shares, rng)
        if imbalance < best_imbalance - 1e-9:
            best_part, best_imbalance = part, imbalance
    return best_part


def _assign_randomly(counts: UnitCounts, shares: Array, rng: np.random.RandomState) -> Array:
    """Assign batches of similar units, largest first, so that small units correct the error.

    Every part gets units of every size. A greedy assignment would keep large groups out of the
    test set.
    """
    part = np.empty(len(counts.unit_sizes), dtype=np.intp)
    deficits = np.outer(shares, counts.stratum_sizes)
    min_part_size = shares.min() * counts.stratum_sizes.sum()
    for stratum, units in _make_batches(counts, rng):
        sizes = counts.unit_sizes[units]
        order = rng.permutation(len(shares))
        bounds = np.cumsum(np.maximum(deficits[order, stratum], 1e-9))
        # A random offset lets a small part receive any unit that cannot overfill it.
        offset = rng.uniform() if sizes[0] < min_part_size / 4 else 0.5
        position = (np.cumsum(sizes) - sizes * offset) / sizes.sum()
        part[units] = order[np.searchsorted(bounds[:-1] / bounds[-1], position)]
        deficits -= counts.sum_by_bin(units, part[units], len(shares))
    return part


def _make_batches(counts: UnitCounts, rng: np.random.RandomState) -> list[tuple[int, Array]]:
    """Group shuffled units by their dominant stratum and the binary exponent of their size."""
    stratum_shares = counts.row_counts / counts.stratum_sizes[counts.stratum]
    starts = counts.offsets[:-1]
    is_largest = stratum_shares == np.maximum.reduceat(stratum_shares, starts)[counts.unit]
    dominant = np.maximum.reduceat(np.where(is_largest, counts.stratum, 0), starts)
    exponent = np.frexp(counts.unit_sizes)[1]
    batch = (exponent.max() - exponent) * len(counts.stratum_sizes) + dominant
    shuffled = rng.permutation(len(batch))
    sort_key = batch.astype(np.min_scalar_type(batch.max()))  # Narrow integers use radix sort.
    order = shuffled[np.argsort(sort_key[shuffled], kind="stable")]
    batches = np.split(order, np.flatnonzero(np.diff(batch[order])) + 1)
    return [(int(dominant[units[0]]), units) for units in batches]


def _fill_empty_parts(part: Array, unit_sizes: Array, part_count: int) -> None:
    unit_counts = np.bincount(part, minlength=part_count)
    for empty_part in np.flatnonzero(unit_counts == 0):
        unit = np.argmin(np.where(unit_counts[part] > 1, unit_sizes, np.inf))
        unit_counts[part[unit]] -= 1
        part[unit] = empty_part


def _run_local_search(
    part: Array, counts: UnitCounts, shares: Array, rng: np.random.RandomState
) -> float:
    """Move and swap units in `part` while the imbalance falls; return the final imbalance."""
    all_units = np.arange(len(part))
    part_counts = counts.sum_by_bin(all_units, part, len(shares))
    excess = counts.scale_counts(part_counts - np.outer(shares, counts.stratum_sizes))
    unit_counts = np.bincount(part)
    is_sampled, stalled_iterations = len(part) > _SWAP_SAMPLE_SIZE, 0
    for _ in range(_MAX_ITERATIONS):
        units = all_units
        if is_sampled:
            units = np.unique(rng.randint(len(part), size=_SWAP_SAMPLE_SIZE))
        # Each part adds an empty dummy unit: a swap with it is a move.
        parts = np.append(part[units], np.unique(part[units]))
        vectors = counts.scale_counts(counts.sum_by_bin(units, all_units[: len(units)], len(parts)))
        gains = _compute_swap_gains(vectors, excess[parts], shares[parts])
        gains[parts[:, None] == parts] = 0
        gains[unit_counts[parts] == 1, len(units) :] = 0
        gains[len(units) :] = 0
        stalled_iterations += 1
        # Differences within rounding error count as ties, so every platform picks the same swap.
        while (gain := gains.max()) > 1e-9:
            first, second = divmod(int(np.argmax(gains >= gain * (1 - 1e-6))), len(parts))
            for source, target in ((first, second), (second, first)):
                if source < len(units):
                    part[units[source]] = parts[target]
                    unit_counts[parts[[source, target]]] += (-1, 1)
                    excess[parts[source]] -= vectors[source]
                    excess[parts[target]] += vectors[source]
            is_stale = (parts == parts[first]) | (parts == parts[second])
            gains[is_stale] = gains[:, is_stale] = stalled_iterations = 0
        if stalled_iterations >= (_MAX_STALLED_ITERATIONS if is_sampled else 1):
            break
    return float((excess**2 / shares[:, None]).sum())


def _compute_swap_gains(vectors: Array, excess: Array, shares: Array) -> Array:
    """Return, for each pair of units, how much their swap lowers sum(excess² / share)."""
    projections = vectors @ (excess / shares[:, None]).T
    linear_terms = np.diag(projections)[:, None] - projections
    gram = vectors @ vectors.T
    distances = np.diag(gram)[:, None] + np.diag(gram) - 2 * gram
    return 2 * (linear_terms + linear_terms.T) - distances * (1 / shares[:, None] + 1 / shares)
