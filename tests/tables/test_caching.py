"""Results are the same on either side of the size limits of DuckDB's caches."""

import narwhals as nw
import numpy as np
import pytest

from heldout.tables.engines.duckdb_engine import DuckDBEngine


@pytest.mark.parametrize("row_count", [0, 3, 2_001, 20_001, 250_001])
def test_cache_keeps_every_row_in_order(row_count):
    values = np.arange(row_count)[::-1] - 2**62
    with DuckDBEngine() as engine:
        cached = engine.cache(engine.from_numpy({"value": values}))
        assert cached.collect_schema() == {"value": nw.Int64}
        assert engine.to_numpy(cached)["value"].tolist() == values.tolist()
        engine.uncache(cached)
