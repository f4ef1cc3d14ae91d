"""The matcher for byte-identical images, embeddings and other binary values."""

from collections.abc import Sequence
from dataclasses import dataclass

import narwhals as nw

from heldout.keys.partitions import KEY
from heldout.similarity.matcher import Matcher, Matches
from heldout.tables.content.column import DIGEST
from heldout.tables.content.streaming import get_digests
from heldout.tables.engines.base import Frame
from heldout.tables.table import ROW, Table

# With fewer distinct values, a content describes a category or an entity, and not one row.
_MIN_DISTINCT_SHARE = 0.2


@dataclass(eq=False)
class DigestMatcher(Matcher):
    """Matches rows with equal content in `name`, and equal values in `other_columns`."""

    table: Table
    name: str
    other_columns: Sequence[str] = ()

    returns_clusters = True

    def find_candidate_pairs(self) -> Frame:
        table, fields = self.table, [self.table.fields[name] for name in self.other_columns]
        rows = get_digests(table, self.name).join(table.frame.select(ROW, *fields), on=ROW)
        hashes = table.engine.with_hashes(rows, {"hash": [DIGEST, *fields]}).select(ROW, "hash")
        clusters = hashes.group_by("hash").agg(nw.col(ROW).min().alias(KEY), size=nw.len())
        return hashes.join(clusters.filter(nw.col("size") > 1), on="hash").select(ROW, KEY)

    def verify_pairs(self, candidates: Frame) -> Matches | None:
        pairs = self.table.engine.cache(candidates)
        return Matches(pairs, True) if self.table.engine.count_rows(pairs) else None


def build_digest_matchers(
    table: Table, names: Sequence[str], other_columns: Sequence[str]
) -> list[DigestMatcher]:
    """Return a matcher for each of the digest columns `names`."""
    matchers = []
    for name in names:
        counts = get_digests(table, name).select(nw.len(), nw.col(DIGEST).n_unique())
        ((row_count, distinct_count),) = table.engine.fetch_rows(counts)
        is_distinctive = distinct_count >= _MIN_DISTINCT_SHARE * row_count
        matchers.append(DigestMatcher(table, name, () if is_distinctive else other_columns))
    return matchers
