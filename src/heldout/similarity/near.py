"""The matcher for near-duplicate rows and texts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property

import narwhals as nw
import numpy as np

from heldout.keys.frames import select_key_columns
from heldout.keys.partitions import KEY
from heldout.profiling.sample import Sample, hash_to_uniform
from heldout.profiling.significance import are_matches_conclusive, select_significant_matches
from heldout.profiling.thresholds import NEAR_DUPLICATE_TOLERANCE
from heldout.similarity.exact import ExactDuplicates
from heldout.similarity.isolation import estimate_pair_probabilities
from heldout.similarity.lsh import find_bucket_pairs
from heldout.similarity.matcher import Matcher, Matches, select_repeats
from heldout.similarity.view import (
    ComparedField,
    ComparisonView,
    build_row_view,
    build_text_view,
    collapse_large_clusters,
)
from heldout.tables.engines.base import Array, Frame
from heldout.tables.table import ROW, Table

_DISTANCE = "distance"
_MAX_TESTED_PAIRS = 400
_MAX_TEXT_COLUMNS = 3


@dataclass(frozen=True)
class PairExclusion:
    """Rows whose KEY in `frame` is equal, or within `max_distance`, are expected to be similar."""

    frame: Frame
    max_distance: float | timedelta | None = None

    def filter_pairs(self, pairs: Frame) -> Frame:
        left = self.frame.select(ROW, first_key=nw.col(KEY))
        right = self.frame.select(nw.col(ROW).alias(KEY), second_key=nw.col(KEY))
        keyed = pairs.join(left, on=ROW, how="left").join(right, on=KEY, how="left")
        first, second = nw.col("first_key"), nw.col("second_key")
        is_excluded = first == second
        if self.max_distance is not None:
            distance = nw.lit(self.max_distance)
            is_excluded = first.is_between(second - distance, second + distance)
        return keyed.filter(~is_excluded.fill_null(False)).drop("first_key", "second_key")


def build_near_matchers(
    table: Table,
    sample: Sample,
    exact: ExactDuplicates,
    row_count: int,
    exclusions: Sequence[PairExclusion] = (),
    skipped_texts: Collection[str] = (),
) -> list[Matcher]:
    """Return a matcher for whole rows, if there are enough columns, and one per text column."""
    names = [name for name in exact.columns if not table.has_digests(name)]
    columns = sample.drop_duplicates(exact.columns).get_columns(names)
    texts = sorted(column.name for column in columns if column.is_free_text)[:_MAX_TEXT_COLUMNS]
    views = [build_text_view(table, name, row_count) for name in texts if name not in skipped_texts]
    if view := build_row_view(table, [column for column in columns if column.is_measurement]):
        compared = select_key_columns(table, (field.column.name for field in view.fields))
        views.insert(0, replace(view, table=compared))
    repeats = select_repeats(exact.clusters)
    return [NearMatcher(view, row_count, repeats, exclusions) for view in views]


class NearMatcher(Matcher):
    """Matches rows that differ in few fields of `view`, and are far closer than neighbours."""

    def __init__(
        self,
        view: ComparisonView,
        row_count: int,
        skipped_rows: Frame,
        exclusions: Sequence[PairExclusion],
    ) -> None:
        self.column = view.text_column
        self._view, self._row_count = view, row_count
        self._skipped_rows, self._exclusions = skipped_rows, exclusions

    def find_candidate_pairs(self) -> Frame:
        frame = self._view.table.frame.join(self._skipped_rows, on=ROW, how="anti")
        return find_bucket_pairs(self._view, frame, self._row_count)

    def verify_pairs(self, candidates: Frame) -> Matches | None:
        pairs = self._filter_by_changed_fields(candidates)
        for exclusion in self._exclusions:
            pairs = exclusion.filter_pairs(pairs)
        return self._filter_by_significance(self._view.table.engine.cache(pairs))

    def _filter_by_changed_fields(self, pairs: Frame) -> Frame:
        table = self._view.table
        fields = {table.fields[field.column.name]: field for field in self._view.fields}
        left = table.frame.select(ROW, *fields)
        right = left.rename({ROW: KEY} | {name: f"other_{name}" for name in fields})
        differences = {
            f"difference_{name}": _compute_difference(field, nw.col(name), nw.col(f"other_{name}"))
            for name, field in fields.items()
        }
        compared = right.join(left.join(pairs, on=ROW), on=KEY).select(ROW, KEY, **differences)
        changed_count = nw.sum_horizontal(
            (nw.col(name) > NEAR_DUPLICATE_TOLERANCE).cast(nw.Int32) for name in differences
        )
        similar = compared.filter(changed_count <= self._view.max_changed_fields)
        return similar.select(ROW, KEY, nw.sum_horizontal(*differences).alias(_DISTANCE))

    def _filter_by_significance(self, pairs: Frame) -> Matches | None:
        """Test the closest pairs individually. A sample of all sets a distance for the rest."""
        view, engine = self._view, self._view.table.engine
        if not (pair_count := engine.count_rows(pairs)):
            return None
        comparison_count = self._row_count**2 / 2
        closest = engine.to_numpy(pairs.sort(_DISTANCE, ROW, KEY).head(_MAX_TESTED_PAIRS))
        probabilities = self._estimate_probabilities(closest, pair_count)
        selected = select_significant_matches(probabilities, comparison_count)
        is_conclusive = are_matches_conclusive(probabilities[selected], self._row_count)
        accepted = []
        if selected.any():
            accepted.append(engine.from_numpy({key: closest[key][selected] for key in (ROW, KEY)}))
        if (fraction := _MAX_TESTED_PAIRS / pair_count) < 1:
            drawn = pairs.filter(hash_to_uniform(nw.col(ROW) + nw.col(KEY) * 7) < fraction)
            tested = engine.to_numpy(drawn.sort(_DISTANCE, ROW, KEY).head(2 * _MAX_TESTED_PAIRS))
            probabilities = self._estimate_probabilities(tested, pair_count)
            selected = select_significant_matches(probabilities, comparison_count * fraction)
            # The threshold is where significant pairs outnumber the others by the most.
            margin = np.cumsum(selected - 0.5)
            if margin.max(initial=0) >= 2:
                threshold = np.append(tested[_DISTANCE][:-1], len(view.fields))[margin.argmax()]
                accepted.append(pairs.filter(nw.col(_DISTANCE) <= float(threshold)).drop(_DISTANCE))
        return Matches(nw.concat(accepted), is_conclusive) if accepted else None

    def _estimate_probabilities(self, pairs: dict[str, Array], total_pair_count: int) -> Array:
        probabilities = estimate_pair_probabilities(self._view, pairs)
        is_significant = select_significant_matches(probabilities, self._row_count**2 / 2)
        # Fewer pairs than this cannot form a cluster that crowds the reference rows.
        if is_significant.all() or total_pair_count < self._row_count / 200:
            return probabilities
        view, fraction = self._collapsed_view
        if fraction == 1:
            return probabilities
        return np.minimum(probabilities, estimate_pair_probabilities(view, pairs) * fraction**2)

    @cached_property
    def _collapsed_view(self) -> tuple[ComparisonView, float]:
        return collapse_large_clusters(self._view)


def _compute_difference(field: ComparedField, first: nw.Expr, second: nw.Expr) -> nw.Expr:
    """Return the difference in units of `field.scale`, at most 1."""
    if field.scale is None:
        difference = (first != second).cast(nw.Float64)
    else:
        difference = (first.cast(nw.Float64) - second).abs() * (1 / field.scale)
    one_is_missing = (first.is_null() != second.is_null()).cast(nw.Float64)
    return nw.min_horizontal(nw.coalesce(difference, one_is_missing), nw.lit(1.0))
