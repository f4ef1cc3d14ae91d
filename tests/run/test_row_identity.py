"""Each row holds its own index as a value, so the program can compute the expected row count."""

from pathlib import Path

import pytest

PROGRAM = """
import copy, random
import numpy as np, pandas as pd, polars as pl, scipy.sparse as sp, sklearn.utils
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import KFold, ShuffleSplit, train_test_split
from sklearn.preprocessing import MaxAbsScaler

rng = np.random.default_rng(0)
A = np.column_stack([np.arange(300.0), rng.normal(size=300), rng.integers(0, 7, 300)])
D = pd.DataFrame(A, columns=["n", "v", "k"])
P = pl.DataFrame(A, schema=["n", "v", "k"], orient="row")
S = sp.csr_matrix(A)
L = A.tolist()
K = pd.DataFrame({{"k": [0.0, 1, 2, 3, 4], "w": [5.0, 4, 3, 2, 1]}})
scaler = MaxAbsScaler().fit(A[A[:, 0] % 3 == 0])

{operation}

out = out.toarray() if sp.issparse(out) else np.asarray(out)
out = out[:, :3].astype(float)
half = len(out) // 2
model = DummyRegressor().fit(scaler.transform(out[:half]), out[:half, 1])
model.score(scaler.transform(out[half:]), out[half:, 1])
with open("expected_count", "w") as file:
    file.write(str(sum(n % 3 == 0 for n in out[half:, 0].tolist())))
"""

ROW_OPERATIONS = """
out = A[rng.permutation(300)[:211]]
out = A[::-2]
out = A[A[:, 1] > -0.5]
out = A[np.where(A[:, 1] > 0)]
out = A[np.argsort(A[:, 1])]
out = A[[i for i in range(300) if i % 7 < 4]]
out = A[np.ix_(rng.permutation(300), [0, 1, 2])]
out = A.copy(); rng.shuffle(out)
out = A.copy(); np.random.shuffle(out)
out = rng.permutation(A)
out = rng.choice(A, 150, replace=False)
out = np.take(A, rng.permutation(300), axis=0)
out = np.delete(A, rng.permutation(300)[:70], axis=0)
out = np.roll(A, 31, axis=0)[:200]
out = np.flip(A, axis=0)[:211]
out = np.vstack([A[200:], A[:53]])
out = np.r_[A[200:], A[:53]]
out = np.c_[A[17:, :2], A[17:, 2]]
out = np.concatenate(np.array_split(A, 7)[::-2])
out = A.T[:, rng.permutation(300)].T
out = np.array([A[:, 0], A[:, 1], A[:, 2]]).T[40:]
out = np.array([A[i] for i in rng.permutation(120)])
out = copy.deepcopy(A[55:]).reshape(245, 3, 1).reshape(245, 3)
out = sklearn.utils.shuffle(A)
out, _ = sklearn.utils.shuffle(A, A[:, 1])
out = sklearn.utils.resample(A, replace=False, n_samples=140)
out, _ = train_test_split(A, stratify=A[:, 2])
_, out, _, _ = train_test_split(D, D.v, test_size=0.6)
out = train_test_split(P)[0]
out = train_test_split(S)[0]
out = train_test_split(L)[0]
out = A[next(ShuffleSplit().split(A))[0]]
out = A[list(KFold(3, shuffle=True).split(A))[1][0]]
out = L[31:250]
out = L[:]; random.shuffle(out)
out = sorted(L, key=lambda row: row[1])
out = [row for row in L if row[1] > 0]
out = D.sample(frac=1).reset_index(drop=True)
out = D.sample(frac=0.7, ignore_index=True)
out = D.drop(D.sample(90).index)
out = D.sort_values("v").iloc[20:]
out = D.copy(); out.sort_values("v", inplace=True)
out = D.copy(); out.sort_values("v", inplace=True, ignore_index=True)
out = D[:]; out.drop(index=range(50, 121), inplace=True); out.reset_index(drop=True, inplace=True)
limit = 0.4; out = D.query("v < @limit")
out = D.loc[D.v > -1, ["n", "v", "k"]]
out = D.loc[40:250]
out = D.set_index("n", drop=False).loc[rng.permutation(300)[:200]]
out = D.where(D.v > -1).dropna()
out = D.nlargest(171, "v")
out = D.groupby("k").head(20)
out = D.groupby("k").sample(frac=0.5)
out = pd.concat([group for _, group in D.groupby("k")])
out = pd.concat([D[200:], D[:77]], ignore_index=True)
out = pd.concat([D[200:].reset_index(drop=True), D[:150]]).sample(frac=0.8)
out = pd.concat([D[200:].reset_index(drop=True), D[:150]]).sort_values("v")[30:]
out = pd.concat([D[["n"]], D[["v", "k"]]], axis=1).tail(211)
out = D.sample(frac=1).merge(K, on="k")
out = D.sample(frac=1).merge(K, on="k", how="left")
out = pd.merge(K, D, on="k")[["n", "v", "k"]]
out = D.sample(frac=1).join(K.set_index("k"), on="k")
out = D.pipe(lambda frame: frame.sample(200))
out = D.assign(u=lambda d: d.v * 2).sample(200).values
out = P.sample(fraction=0.8, shuffle=True)
out = P.filter(pl.col("v") > -0.4)
out = P.filter(P["v"] > -0.4)
out = P.sort("v").slice(30, 200)
out = P.sort("v", descending=True).tail(201)
out = P[rng.permutation(300)]
out = P.unique()
out = pl.concat([P[200:], P.head(77)])
out = P.join(pl.from_pandas(K), on="k")
out = P.join(P.sample(100), on="n", how="anti")
out = pl.concat(P.partition_by("k"))
out = P.lazy().filter(pl.col("v") > -1).sort("v").collect()
out = P.with_columns(u=pl.col("v") * 2).reverse().head(200).to_pandas()
out = pl.from_pandas(D.sample(200)).to_numpy()
out = S[rng.permutation(300)[:200]]
out = sp.vstack([S[200:], S[:77]])
out = sp.hstack([S, S]).tocsr()[S[:, 1].toarray().ravel() > 0]
""".strip().splitlines()


@pytest.mark.parametrize("operation", ROW_OPERATIONS)
def test_row_count_is_exact_after_operation(run, operation):
    report = run(PROGRAM.format(operation=operation), "--select", "fit-before-split")
    assert [finding["rows"] for finding in report["findings"]] == [
        int(Path("expected_count").read_text())
    ]
    assert report["unchecked"] == []


@pytest.mark.parametrize(
    "operation",
    [
        "import pickle; out = pickle.loads(pickle.dumps(A))",
        "out = np.array([[v for v in row] for row in zip(*D.T.values)])",
        "out = A.ravel().reshape(300, 3)",
        "out = np.array([A[i % 300] + 0 for i in range(2000)][:300])",
    ],
)
def test_untracked_rows_are_reported_as_unchecked(run, operation):
    report = run(PROGRAM.format(operation=operation), "--select", "fit-before-split")
    assert report["passed"] == []
    assert {finding["rows"] for finding in report["findings"]} <= {
        int(Path("expected_count").read_text())
    }
    assert [item["rule"] for item in report["unchecked"]][:1] == ["fit-before-split"]
