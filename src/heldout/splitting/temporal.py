"""Temporal splits. A group that spans a cutoff loses either its training rows or its test rows."""

from dataclasses import dataclass

import numpy as np

from heldout.keys.factorize import MISSING, Array, factorize_sorted
from heldout.splitting.balancing import UnitCounts, assign_balanced_parts
from heldout.splitting.inputs import Cells

TrainTestMasks = tuple[Array, Array]

# Cutoffs whose test share error is within this of the minimum are ranked by the rows they use.
_TEST_SHARE_TOLERANCE = 0.005
_MAX_SAMPLED_GROUPS = 20_000


@dataclass(frozen=True)
class TemporalCut:
    """The cells eligible for training and testing at one cutoff, and their row counts by group.

    The last element of each array by group stands for the cells without a group (MISSING).
    """

    cells: Cells
    group: Array
    can_train: Array
    can_test: Array
    train_counts: Array
    test_counts: Array
    is_spanning: Array

    @classmethod
    def from_cutoff(cls, index: int, cells: Cells, group: Array, is_holdout: bool) -> "TemporalCut":
        assert cells.period is not None
        assert cells.first_train_cutoff is not None
        can_train = (cells.first_train_cutoff != MISSING) & (cells.first_train_cutoff <= index)
        if cells.expiry_cutoff is not None:
            can_train &= cells.expiry_cutoff > index
        can_test = cells.period > index if is_holdout else cells.period == index + 1
        length = int(group.max()) + 2
        train_counts, test_counts = (
            np.roll(np.bincount(group[mask] + 1, cells.get_weights(mask), length), -1)
            for mask in (can_train, can_test)
        )
        is_spanning = (train_counts > 0) & (test_counts > 0)
        is_spanning[MISSING] = False
        return cls(cells, group, can_train, can_test, train_counts, test_counts, is_spanning)

    @property
    def new_group_rows(self) -> float:
        """The number of test rows whose group has no training rows."""
        return float(self.test_counts[~self.is_spanning].sum())

    def make_masks(self, is_test_group: Array) -> TrainTestMasks:
        """Assign the spanning groups in `is_test_group` to testing, and the rest to training."""
        is_train_group = self.is_spanning & ~is_test_group
        return (
            self.can_train & ~is_test_group[self.group],
            self.can_test & ~is_train_group[self.group],
        )

    def sample_test_groups(
        self, is_candidate: Array, row_count: float, rng: np.random.RandomState
    ) -> Array:
        """Return a mask of random candidate groups with about `row_count` test rows.

        Preferring groups with many rows after the cutoff would discard fewer rows, but would bias
        the test set by later events, which often are the outcome.
        """
        is_selected, sizes = np.zeros_like(is_candidate), self.test_counts[is_candidate]
        available = sizes.sum()
        if row_count <= 0 or not available or (self.new_group_rows and 2 * row_count < sizes.min()):
            return is_selected
        has_other_training_rows = self.train_counts[~is_candidate].any()
        if len(sizes) == 1 or (row_count >= available and has_other_training_rows):
            return is_candidate if has_other_training_rows else is_selected
        share = min(row_count / available, 0.99)
        mask = self.can_test & is_candidate[self.group]
        stratum = None if self.cells.stratum is None else self.cells.stratum[mask]
        unit = factorize_sorted(self.group[mask])
        counts = UnitCounts.from_codes(unit, stratum, self.cells.get_weights(mask))
        is_selected[is_candidate] = assign_balanced_parts(counts, np.array([1 - share, share]), rng)
        return is_selected

    def estimate_holdout(self, test_size: float) -> tuple[float, float, float]:
        """Return the test rows needed from spanning groups, the rows used, and the share error."""
        gained = self.test_counts[self.is_spanning].sum()
        lost = self.train_counts[self.is_spanning].sum()
        train, test = self.train_counts.sum(), self.new_group_rows
        if gained:
            shortfall = test_size * train - (1 - test_size) * test
            share = np.clip(shortfall / (test_size * lost + (1 - test_size) * gained), 0, 1)
            # Groups are indivisible, which matters when there are few.
            if (group_count := self.is_spanning.sum()) < 10:
                share = max(round(share * group_count), 0 if test else 1) / group_count
            train, test = train - share * lost, test + share * gained
        error = abs(test / (train + test) - test_size) if train and test else 1.0
        return test - self.new_group_rows, train + test, error


def make_temporal_folds(
    cells: Cells, group: Array, fold_count: int, part_count: float, rng: np.random.RandomState
) -> list[TrainTestMasks]:
    """Test each period's new groups, plus spanning groups up to 1/`part_count` of its rows."""
    masks, was_tested = [], np.zeros(int(group.max()) + 2, dtype=bool)
    for index in range(fold_count):
        cut = TemporalCut.from_cutoff(index, cells, group, is_holdout=False)
        required_rows = cut.test_counts.sum() / part_count - cut.new_group_rows
        is_candidate = cut.is_spanning & ~was_tested
        if 2 * cut.test_counts[is_candidate].sum() < required_rows:
            is_candidate = cut.is_spanning
        is_test_group = cut.sample_test_groups(is_candidate, required_rows, rng)
        was_tested |= is_test_group
        masks.append(cut.make_masks(is_test_group))
    return masks


def make_temporal_holdout(
    cells: Cells, group: Array, cutoff_count: int, test_size: float, rng: np.random.RandomState
) -> TrainTestMasks:
    """Split at the cutoff that uses the most rows, with `test_size` of them in the test set."""
    sample = _subsample_groups(cells, group)
    cuts = (TemporalCut.from_cutoff(i, *sample, is_holdout=True) for i in range(cutoff_count))
    _, used_rows, errors = np.array([cut.estimate_holdout(test_size) for cut in cuts]).T
    best = int(np.argmax(np.where(errors <= errors.min() + _TEST_SHARE_TOLERANCE, used_rows, -1)))
    cut = TemporalCut.from_cutoff(best, cells, group, is_holdout=True)
    required_rows = cut.estimate_holdout(test_size)[0]
    return cut.make_masks(cut.sample_test_groups(cut.is_spanning, required_rows, rng))


def _subsample_groups(cells: Cells, group: Array) -> tuple[Cells, Array]:
    """Keep every n-th group, which is enough to compare cutoffs."""
    step = int(group.max()) // _MAX_SAMPLED_GROUPS + 1
    if step == 1 or group.min() == MISSING:
        return cells, group
    kept = np.flatnonzero(group % step == 0)
    fields = {name: v[kept] for name, v in vars(cells).items() if isinstance(v, np.ndarray)}
    return Cells([], **fields), group[kept] // step
