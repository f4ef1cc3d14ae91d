"""The matcher interface, and the clustering and counting that all matchers share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import narwhals as nw

from heldout.keys.components import find_frame_components
from heldout.keys.partitions import KEY, PartitionFolds
from heldout.tables.engines.base import Frame
from heldout.tables.table import PART, ROW, Table


@dataclass(frozen=True)
class Significance:
    """The estimated number of duplicate rows that coincidence does not explain."""

    row_count: int
    is_conclusive: bool = False


@dataclass(frozen=True)
class Matches:
    """Verified `pairs` of row indices, in ROW and KEY."""

    pairs: Frame
    is_conclusive: bool = False


class Matcher(ABC):
    """One definition of a duplicate. `find_duplicates` clusters and counts its pairs."""

    # The one column that is compared, such as a text. None if whole rows are compared.
    column: str | None = None
    # True if the pairs already map every row of a cluster, the first included, to the first.
    returns_clusters = False
    # True if each pair is a test ROW inside a training KEY. That relation is not transitive.
    is_directional = False

    @abstractmethod
    def find_candidate_pairs(self) -> Frame:
        """Return ROW and KEY of the pairs that may match, in near-linear time."""

    @abstractmethod
    def verify_pairs(self, candidates: Frame) -> Matches | None:
        """Return the `candidates` that match, or None if none does."""

    def assess_overlap(self, overlap: Frame, row_count: int) -> Significance | None:
        """Test `Duplicates.overlap` against coincidence. None if `verify_pairs` has done so."""
        return None


@dataclass(frozen=True)
class Duplicates:
    """`clusters` has ROW, and in KEY the first row of its cluster.

    `overlap` holds the `row_count` test rows whose cluster is also in training; without folds,
    the rows after the first of each cluster. `matchers` are those that found a pair, and
    `pairs` has their pairs in ROW and KEY.
    """

    matchers: Sequence[Matcher]
    clusters: Frame
    overlap: Frame
    row_count: int
    significance: Significance
    pairs: Frame | None = field(default=None, kw_only=True)


def find_duplicates(
    table: Table,
    matchers: Sequence[Matcher],
    folds: PartitionFolds | None = None,
    exact: Duplicates | None = None,
) -> Duplicates:
    """Cluster the pairs of all `matchers`, and count the rows that `folds` exposes.

    Matchers may skip the repeats in `exact`: these join the cluster of their first occurrence.
    Rows that `exact` has counted are not counted again.
    """
    engine = table.engine
    verified = ((item, item.verify_pairs(item.find_candidate_pairs())) for item in matchers)
    matches = {matcher: result for matcher, result in verified if result}
    if not matches:
        empty = table.frame.select(ROW, nw.col(ROW).alias(KEY)).filter(nw.col(ROW) < 0)
        return Duplicates((), empty, empty, 0, Significance(0))

    pairs = clusters = nw.concat([result.pairs.select(ROW, KEY) for result in matches.values()])
    if len(matches) > 1 or not all(matcher.returns_clusters for matcher in matches):
        clusters = find_frame_components(engine, clusters, ROW, KEY)
    if exact:
        roots = clusters.rename({ROW: KEY, KEY: "root"})
        repeats = select_repeats(exact.clusters).join(roots, on=KEY)
        clusters = nw.concat([clusters, repeats.select(ROW, nw.col("root").alias(KEY))]).unique()

    overlap = select_repeats(clusters)
    if folds and all(matcher.is_directional for matcher in matches):
        overlap = pairs.group_by(ROW).agg(nw.col(KEY).min())
    elif folds:
        parted = engine.cache(clusters.join(table.frame.select(ROW, PART), on=ROW))
        overlap = folds.find_key_overlap(parted)
    if exact:
        overlap = overlap.join(exact.overlap.select(ROW), on=ROW, how="anti")
    overlap = engine.cache(overlap)
    row_count = engine.count_rows(overlap)
    estimates = [
        (matcher.assess_overlap(overlap, row_count) if row_count else None)
        or Significance(row_count, result.is_conclusive)
        for matcher, result in matches.items()
    ]
    significance = Significance(
        max(estimate.row_count for estimate in estimates),
        any(estimate.is_conclusive for estimate in estimates),
    )
    return Duplicates(list(matches), clusters, overlap, row_count, significance, pairs=pairs)


def select_repeats(clusters: Frame) -> Frame:
    """Return the rows of `clusters` that are not the first of their cluster."""
    return clusters.filter(nw.col(ROW) != nw.col(KEY))
