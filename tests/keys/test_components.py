import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from heldout.keys.components import find_frame_components, link_rows
from tests.splitting.oracle import find_groups, generate_sparse_tables


@given(generate_sparse_tables())
def test_link_rows_equals_transitive_closure(table):
    codes = link_rows(table["a"].to_numpy(), table["b"].to_numpy(), table["end"].to_numpy())
    components = [set(np.flatnonzero(codes == code)) for code in range(codes.max() + 1)]
    assert sorted(components, key=min) == sorted(find_groups(table, ["a", "b", "end"]), key=min)


def test_long_chain_is_one_component():
    steps = np.random.default_rng(0).permutation(100_000)
    names = np.random.default_rng(1).permutation(50_001)
    assert not link_rows(names[steps // 2], names[(steps + 1) // 2]).any()


@pytest.mark.parametrize(
    "ids",
    [
        np.array([-128, 127, -128, 0] * 20, dtype=np.int8),
        np.array([2**63 - 1, 2**63 + 1, 2**63 - 1, 2**63], dtype=np.uint64),
        np.array([-(2**62), 2**62, -(2**62), 7]),
        np.array([-0.0, np.inf, 0.0, 0.5]),
        np.array(["a", "é", "a", "ab"]),
        np.array([b"a", b"c", b"a", b"ab"]),
        np.array([7, "x", "7", "8"], dtype=object),
        np.array(["2020", "2022", "2020", "2021"], dtype="M8[D]"),
    ],
    ids=lambda ids: str(ids.dtype),
)
def test_ids_of_any_dtype_get_sorted_codes(ids):
    assert link_rows(ids)[:4].tolist() == [0, 2, 0, 1]


def test_null_values_link_no_rows():
    assert link_rows([None, None, np.nan, np.nan, pd.NA, pd.NA, pd.NaT, "a", "a"]).max() + 1 == 8


@pytest.mark.parametrize("edge_count", [0, 300, 3000])
def test_frame_components_match_scipy(engine, edge_count):
    rng = np.random.default_rng(0)
    chain = rng.permutation(500) + 1000
    sources = np.append(
        rng.integers(1000, size=edge_count), chain[:-1] if edge_count else chain[:0]
    )
    targets = np.append(rng.integers(1000, size=edge_count), chain[1:] if edge_count else chain[:0])
    edges = engine.from_numpy({"a": sources, "b": targets})
    actual = engine.fetch_rows(find_frame_components(engine, edges, "a", "b"))
    graph = coo_array((np.ones(len(sources)), (sources, targets)), shape=(1500, 1500))
    labels = connected_components(graph, directed=False)[1]
    nodes = np.union1d(sources, targets)
    assert sorted(actual) == [(node, np.argmax(labels == labels[node])) for node in nodes]
