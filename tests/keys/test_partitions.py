import numpy as np
import pytest

from heldout.keys.partitions import KEY, PartitionFolds
from heldout.tables.engines.duckdb_engine import DuckDBEngine
from heldout.tables.table import PART, ROW


@pytest.mark.parametrize("fold_count", [1, 2])
@pytest.mark.parametrize(("train", "test"), [([0], [1]), ([0, 2], [1, 2]), ([], [1]), ([0], [])])
def test_key_overlap_matches_a_set_intersection(train, test, fold_count):
    random = np.random.default_rng(0)
    parts, keys = random.integers(4, size=60), random.integers(25, size=60).astype(float)
    keys[::7] = np.nan
    expected = np.flatnonzero(np.isin(parts, test) & np.isin(keys, keys[np.isin(parts, train)]))
    with DuckDBEngine() as engine:
        frame = engine.from_numpy({ROW: np.arange(60), PART: parts, KEY: keys})
        folds = PartitionFolds([(np.array(train, int), np.array(test, int))] * fold_count, engine)
        assert sorted(engine.to_numpy(folds.find_key_overlap(frame))[ROW]) == expected.tolist()
