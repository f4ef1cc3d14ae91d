"""The matcher for identical rows."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import narwhals as nw
import numpy as np

from heldout.keys.factorize import factorize_sorted
from heldout.keys.partitions import KEY, PartitionFolds
from heldout.profiling import significance, thresholds
from heldout.profiling.column import ColumnProfile
from heldout.profiling.column_names import is_id_name
from heldout.profiling.sample import Sample, get_sample_size, hash_row_contents, hash_to_uniform
from heldout.similarity.coincidence import MAX_TESTED_ROWS, CoincidenceModel
from heldout.similarity.digests import build_digest_matchers
from heldout.similarity.matcher import Duplicates, Matcher, Matches, Significance, find_duplicates
from heldout.tables.engines.base import Frame
from heldout.tables.table import ROW, Table


@dataclass(frozen=True)
class ExactDuplicates(Duplicates):
    """Rows that are identical in `columns`."""

    columns: tuple[str, ...]


def find_exact_duplicates(
    table: Table,
    sample: Sample,
    columns: Sequence[str],
    row_count: int,
    *,
    keys: Collection[str] = (),
    folds: PartitionFolds | None = None,
    target: str | None = None,
) -> ExactDuplicates:
    """Compare rows without their ids and `keys`, or with them if the rest match by coincidence."""

    def compare_columns(names: Sequence[str]) -> ExactDuplicates:
        matcher = ExactMatcher(table, sample, names, row_count, target)
        return ExactDuplicates(**vars(find_duplicates(table, [matcher], folds)), columns=(*names,))

    features = [n for n in columns if n not in keys and not _is_row_id(sample[n], sample)]
    if not columns:
        return ExactDuplicates(**vars(find_duplicates(table, [], folds)), columns=())
    if digested := [name for name in columns if table.has_digests(name)]:
        matchers = build_digest_matchers(
            table, digested, [n for n in features if n not in digested]
        )
        compared = dict.fromkeys(name for m in matchers for name in (m.name, *m.other_columns))
        return ExactDuplicates(
            **vars(find_duplicates(table, matchers, folds)), columns=(*compared,)
        )
    duplicates = compare_columns(features or columns)
    is_coincidence = duplicates.row_count and not duplicates.significance.row_count
    if is_coincidence and len(duplicates.columns) < len(columns):
        return compare_columns(columns)
    return duplicates


@dataclass(eq=False)
class ExactMatcher(Matcher):
    """Matches rows by a 64-bit hash of `columns`. An equal `target` is further evidence."""

    table: Table
    sample: Sample
    columns: Sequence[str]
    row_count: int
    target: str | None = None

    returns_clusters = True

    def find_candidate_pairs(self) -> Frame:
        return self._clusters

    def verify_pairs(self, candidates: Frame) -> Matches | None:
        return Matches(candidates) if self.table.engine.count_rows(candidates) else None

    def assess_overlap(self, overlap: Frame, row_count: int) -> Significance:
        table, engine = self.table, self.table.engine
        clusters = overlap.group_by(KEY).agg(size=nw.len())
        fraction = min(1.0, get_sample_size(table, MAX_TESTED_ROWS) / engine.count_rows(clusters))
        tested = engine.to_numpy(clusters.filter(hash_to_uniform(nw.col(KEY)) < fraction))
        model = CoincidenceModel(table, self.sample, self.columns, tested[KEY])
        probabilities, pair_count = model.estimate_probabilities(), self.row_count**2 / 2
        size_counts = self._count_clusters_by_size()
        if self.target is not None and self._is_constant_within_clusters(self.target):
            limit = thresholds.SATURATION_SINGLETON_SHARE
            has_few_singletons = size_counts.get(1, 0) < limit * self.row_count
            is_resampled = has_few_singletons and probabilities.sum() / fraction < 5 * limit
            if is_resampled or _has_size_spike(size_counts):
                return Significance(row_count)
            target_collision = self.sample[self.target].collision_probability
            probabilities *= max(target_collision, 1 / thresholds.MAX_TARGET_LIKELIHOOD_RATIO)
        distinct_pair_count = sum(size_counts.values()) ** 2 / 2
        deduplicated = model.estimate_after_deduplication(pair_count, distinct_pair_count)
        probabilities = np.minimum(probabilities, deduplicated)

        selected = significance.select_significant_matches(probabilities, pair_count * fraction)
        significant_count = round(row_count * tested["size"][selected].sum() / tested["size"].sum())
        is_conclusive = significance.are_matches_conclusive(probabilities[selected], self.row_count)
        min_count = min(row_count / 2, thresholds.MIN_DUPLICATE_SHARE_AMONG_TIES * self.row_count)
        if significant_count < min_count and not is_conclusive:
            return Significance(0)
        return Significance(significant_count, is_conclusive)

    @cached_property
    def _hashes(self) -> Frame:
        table, fields = self.table, [self.table.fields[name] for name in self.columns]
        hashed = table.engine.with_hashes(table.frame, {"hash": fields})
        return table.engine.cache(hashed.select(ROW, "hash"))

    @cached_property
    def _clusters(self) -> Frame:
        """ROW and KEY of the rows whose hash is repeated."""
        distinct = self._hashes.group_by("hash").agg(nw.col(ROW).min().alias(KEY), size=nw.len())
        pairs = self._hashes.join(distinct.filter(nw.col("size") > 1), on="hash")
        return self.table.engine.cache(pairs.select(ROW, KEY))

    def _count_clusters_by_size(self) -> dict[int, int]:
        engine, sizes = self.table.engine, self._clusters.group_by(KEY).agg(size=nw.len())
        counts = dict(engine.fetch_rows(sizes.group_by("size").agg(n=nw.len())))
        clustered_count = sum(size * count for size, count in counts.items())
        return {1: engine.count_rows(self._hashes) - clustered_count, **counts}

    def _is_constant_within_clusters(self, name: str) -> bool:
        hashes = hash_row_contents(self.sample.get_columns(self.columns), len(self.sample))
        pairs = significance.pair_within_groups(hashes)
        kappa = significance.compute_kappa(self.sample[name], pairs)
        return kappa >= thresholds.MIN_CONSTANT_KAPPA - 0.1


def _is_row_id(column: ColumnProfile, sample: Sample) -> bool:
    if column.is_identifier or is_id_name(column.name):
        return True
    if not column.is_integer or column.missing.any() or len(sample) < 8:
        return False
    span = np.ptp(column.finite_values) + 1
    is_random = span > 1e9 and column.distinct_count == len(sample)
    is_contiguous = span == column.distinct_count > len(sample) / 3
    codes_by_part = significance.combine_codes(column.codes, factorize_sorted(sample.parts))
    return bool(is_random or (is_contiguous and codes_by_part.max() + 1 == len(sample)))


def _has_size_spike(size_counts: Mapping[int, int]) -> bool:
    """Return whether one cluster size, such as 2, is more frequent than random sampling allows.

    However the columns depend on each other, the number n(k) of clusters of size k among
    independent rows obeys k n(k)^2 <= (k + 1) n(k - 1) n(k + 1).
    """

    def compute_bound(size: int, standard_errors: int) -> float:
        return max(math.sqrt(size_counts.get(size, 0) + 1) + standard_errors / 2, 0) ** 2

    return any(
        k * compute_bound(k, -3) ** 2 > (k + 1) * compute_bound(k - 1, 3) * compute_bound(k + 1, 3)
        for k in size_counts
        if k > 1
    )
