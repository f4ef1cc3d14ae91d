"""Folds over the partitions of a table, and the overlap of their training and test rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import narwhals as nw
import numpy as np

from heldout.tables.engines.base import Array, Engine, Frame
from heldout.tables.table import PART, ROW

KEY = "key"
_FOLD = "fold"
_LATEST = "latest"
_TRAIN_PART = "train_part"


@dataclass(frozen=True, eq=False)
class PartitionFolds:
    """Each row has one PART, and each fold is a pair of training parts and test parts.

    This represents a pair of files, a fold column and any `cv`.
    """

    folds: Sequence[tuple[Array, Array]]
    engine: Engine

    @property
    def test_parts(self) -> Array:
        return np.unique(np.concatenate([test for _, test in self.folds]))

    def get_fold_indices(self, parts: Array) -> list[tuple[Array, Array]]:
        """Return each fold's training and test indices into `parts`."""
        return [
            (np.flatnonzero(np.isin(parts, train)), np.flatnonzero(np.isin(parts, test)))
            for train, test in self.folds
        ]

    def find_key_overlap(self, frame: Frame) -> Frame:
        """Return ROW and KEY of the test rows whose KEY is in their fold's training rows."""
        if len(self.folds) == 1:
            # One join instead of four. Each costs planning time, and a stage on Spark.
            train, test = (frame.filter(nw.col(PART).is_in(p.tolist())) for p in self.folds[0])
            return test.join(train.select(KEY).unique(), on=KEY, how="semi").select(ROW, KEY)
        keys = frame.select(KEY, PART).unique()
        train_keys = keys.join(self._list_parts_by_fold(0), on=PART).select(KEY, _FOLD)
        overlap = keys.join(self._list_parts_by_fold(1), on=PART).join(
            train_keys, on=[KEY, _FOLD], how="semi"
        )
        return frame.join(overlap.select(KEY, PART), on=[KEY, PART], how="semi").select(ROW, KEY)

    def find_time_overlap(self, frame: Frame, train_key: str = KEY) -> Frame:
        """Return ROW and KEY of the test rows whose KEY is not after every training `train_key`."""
        latest = nw.col(_LATEST).max()
        by_part = frame.group_by(PART).agg(nw.col(train_key).max().alias(_LATEST))
        by_fold = by_part.join(self._list_parts_by_fold(0), on=PART).group_by(_FOLD).agg(latest)
        cutoffs = by_fold.join(self._list_parts_by_fold(1), on=_FOLD).group_by(PART).agg(latest)
        return frame.join(cutoffs, on=PART).filter(nw.col(KEY) <= nw.col(_LATEST)).select(ROW, KEY)

    def select_separated_pairs(self, pairs: Frame, frame: Frame) -> Frame:
        """Keep the `pairs` whose ROW is a test row, and KEY a training row, of the same fold."""
        train_parts = self._list_parts_by_fold(0).rename({PART: _TRAIN_PART})
        separated = self._list_parts_by_fold(1).join(train_parts, on=_FOLD).drop(_FOLD)
        parts = frame.select(ROW, PART)
        parted = pairs.join(parts, on=ROW).join(parts.rename({ROW: KEY, PART: _TRAIN_PART}), on=KEY)
        return parted.join(separated, on=[PART, _TRAIN_PART], how="semi").drop(PART, _TRAIN_PART)

    def _list_parts_by_fold(self, side: int) -> Frame:
        parts = [fold[side] for fold in self.folds]
        folds = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        return self.engine.from_numpy({PART: np.concatenate(parts).astype(np.int64), _FOLD: folds})
