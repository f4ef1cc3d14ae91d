"""The groups and times of a table's rows, and the folds that respect them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.keys.factorize import MISSING, factorize_sorted
from heldout.keys.parsing import to_key_tuple
from heldout.profiling.task import Array
from heldout.scoring.spatial_keys import SpatialKeys
from heldout.splitting.cross_fitting import make_cross_fitting_folds
from heldout.splitting.in_memory import build_array_input
from heldout.splitting.planning import plan_split
from heldout.splitting.request import SplitRequest

Fold = tuple[Array, Array]
DEFAULT_FOLD_COUNT = 5


@dataclass(frozen=True)
class FoldKeys:
    """`Folds` parameters, as arrays. `groups` are integer codes that include spatial blocks."""

    groups: Array | None = None
    time: Array | None = None
    label_end: Array | None = None
    gap: Any = None
    window: Any = None
    cutoff: Any = None
    horizon: Any = None
    spatial: SpatialKeys | None = None

    def _get_columns(self) -> dict[str, Any]:
        columns = {"groups": self.groups, "time": self.time, "label_end": self.label_end}
        return {name: values for name, values in columns.items() if values is not None}

    def __getitem__(self, rows: Array) -> FoldKeys:
        columns = {name: values[rows] for name, values in self._get_columns().items()}
        return replace(self, spatial=self.spatial and self.spatial[rows], **columns)

    def with_blocks(self, blocks: SpatialKeys | None) -> FoldKeys:
        """Merge the spatial `blocks` into the groups."""
        if blocks is None:
            return self
        spatial = blocks.merge_groups(self.groups, DEFAULT_FOLD_COUNT)
        return replace(self, groups=spatial.unit_codes, spatial=spatial)

    def make_folds(self, max_folds: int, row_count: int, classes: Array | None) -> list[Fold]:
        """Make up to `max_folds` folds, stratified by `classes` if given."""
        for count in range(max_folds, 2, -1):
            try:
                return self._plan_folds(count, row_count, classes)
            except HeldoutError:
                continue
        return self._plan_folds(2, row_count, classes)

    def make_cross_fitting_folds(self, max_folds: int, row_count: int) -> list[Fold]:
        """Make folds for an encoder, which test as many rows as the keys allow."""
        folds = make_cross_fitting_folds(
            *build_array_input(
                self._build_request(max_folds), self._build_table(row_count), None, None
            )
        )
        return self.spatial.keep_test_rows().separate_folds(folds) if self.spatial else folds

    def _plan_folds(self, count: int, row_count: int, classes: Array | None) -> list[Fold]:
        folds = list(
            plan_split(
                *build_array_input(
                    self._build_request(count), self._build_table(row_count), classes, None
                )
            ).splits()
        )
        if self.spatial and len(folds := self.spatial.separate_folds(folds)) < count:
            raise HeldoutError("The spatial blocks and the buffer leave a fold without rows.")
        return folds

    def _build_table(self, row_count: int) -> dict[str, Array]:
        return {"row": np.arange(row_count), **self._get_columns()}

    def _build_request(self, count: int) -> SplitRequest:
        names = {name: name for name in self._get_columns()}
        return SplitRequest(
            count,
            groups=to_key_tuple(names.get("groups")),
            time=names.get("time"),
            label_end=names.get("label_end"),
            gap=self.gap,
            window=self.window,
            cutoff=self.cutoff,
            horizon=self.horizon,
        )


def rank_times(time: Array) -> Array:
    """Return each row's rank among the distinct times; NaN for a missing time."""
    order = factorize_sorted(time)
    return np.where(order == MISSING, np.nan, order)
