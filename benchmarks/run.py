"""`heldout run` against plain Python, as whole processes."""

import argparse
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from benchmarks.timing import print_table, time_command

TABLE = """
import sys, numpy as np, pandas as pd
rng, n = np.random.default_rng(0), int(sys.argv[2])
table = pd.DataFrame(rng.normal(size=(n, 16)).round(4), columns=[f"x{i}" for i in range(16)])
table["customer"], table["region"] = rng.integers(0, n // 5, n), rng.choice(list("NESW"), n)
table["x3"] = table.x3.where(rng.random(n) > 0.05)
table["y"] = (table.x0 + table.x1 * table.x2 + rng.normal(size=n) > 0).astype(int)
table.to_csv(sys.argv[1], index=False)
"""

FRAME = """
import sys, pandas as pd
from sklearn.ensemble import {model}
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
table = pd.read_csv(sys.argv[1])
X = pd.get_dummies(table.drop(columns=["customer", "y"]))
X_train, X_test, y_train, y_test = train_test_split(X, table.y, random_state=0)
means, scaler = X_train.mean(), StandardScaler()
model = {model}(random_state=0).fit(scaler.fit_transform(X_train.fillna(means)), y_train)
print(roc_auc_score(y_test, model.predict_proba(scaler.transform(X_test.fillna(means)))[:, 1]))
"""

POLARS = """
import sys, polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
table = pl.read_csv(sys.argv[1]).drop("customer").to_dummies("region")
table = table.sample(fraction=1, shuffle=True, seed=0)
train, test = table.head(4000), table.tail(1000)
mean = train["x3"].mean()
train, test = (part.with_columns(pl.col("x3").fill_null(mean)) for part in (train, test))
model = LogisticRegression().fit(train.drop("y"), train["y"])
print(roc_auc_score(test["y"], model.predict_proba(test.drop("y"))[:, 1]))
"""

SEARCH = """
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.svm import SVC
X_train, X_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
search = GridSearchCV(SVC(), {"C": [0.1, 1, 10], "gamma": [1e-4, 1e-3]}).fit(X_train, y_train)
print(search.score(X_test, y_test))
"""

TINY = """
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
print(cross_val_score(GaussianNB(), *load_wine(return_X_y=True)).mean())
"""

LOOP = """
import numpy
def step(n):
    return n // 2 if n % 2 == 0 else 3 * n + 1
counts, total = {}, 0
for i in range(1, 4_000_000):
    total += step(i) % 7
    counts[i & 255] = counts.get(i & 255, 0) + 1
print(total, sum([k * k for k in range(3_000_000)]))
"""

TRAINING = """
import numpy as np, torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split
torch.manual_seed(0)
X = torch.randn(5000, 32)
y = (X[:, 0] * X[:, 1] + X[:, 2] > 0).long()
train, valid, test = random_split(TensorDataset(X, y), [4000, 500, 500])
model = nn.Sequential(nn.Linear(32, 128), nn.ReLU(), nn.Linear(128, 2))
optimizer, criterion = torch.optim.Adam(model.parameters()), nn.CrossEntropyLoss()
def evaluate(rows):
    model.eval()
    correct = 0
    with torch.no_grad():
        for features, labels in DataLoader(rows, 100):
            correct += (model(features).argmax(1) == labels).sum().item()
    return correct / len(rows)
best, loader = 0, DataLoader(train, 32, shuffle=True)
for epoch in range(30):
    model.train()
    total = 0
    for features, labels in loader:
        optimizer.zero_grad()
        loss = criterion(model(features), labels)
        loss.backward()
        optimizer.step()
        total += loss.item() * len(labels)
    if (accuracy := evaluate(valid)) > best:
        best, weights = accuracy, {k: v.clone() for k, v in model.state_dict().items()}
model.load_state_dict(weights)
print(evaluate(test))
"""


def measure_concurrently(*commands: list[object]) -> list[tuple[float, int]]:
    """Return the CPU seconds and peak memory of each command.

    The commands share one core at the same time, so that other load slows them equally.
    """
    core = {max(os.sched_getaffinity(0))}
    processes = [subprocess.Popen(list(map(str, c)), stdout=subprocess.DEVNULL) for c in commands]
    for process in processes:
        os.sched_setaffinity(process.pid, core)
    results = [os.wait4(process.pid, 0)[1:] for process in processes]
    if any(os.waitstatus_to_exitcode(status) not in (0, 1) for status, _ in results):
        raise RuntimeError(f"One of {commands} failed.")
    return [(usage.ru_utime + usage.ru_stime, usage.ru_maxrss) for _, usage in results]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    large = 100_000 if quick else 1_000_000
    forest, boosting = "RandomForestClassifier", "HistGradientBoostingClassifier"
    scripts = [
        ("Forest, 5,000 rows of CSV", FRAME.format(model=forest), 5_000, "1.2x time"),
        ("Polars and a linear model, 5,000 rows", POLARS, 5_000, "1.2x time"),
        ("Grid search on digits", SEARCH, 0, "1.2x time"),
        ("Next to no training", TINY, 0, ""),
        ("Hot pure-Python loop", LOOP, 0, "1.5x time"),
        (
            f"Boosting, {large:,} rows",
            FRAME.format(model=boosting),
            large,
            "1.2x time, 1.3x memory",
        ),
    ]
    if find_spec("torch"):
        scripts.append(("PyTorch loop, 3,750 steps", TRAINING, 0, "1.2x time"))
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        script, data = Path(directory, "script.py"), Path(directory, "data.csv")
        for name, code, size, target in scripts:
            script.write_text(code)
            if size:
                time_command(sys.executable, "-c", TABLE, data, size)()
            plain, traced = measure_concurrently(
                [sys.executable, script, data],
                [sys.executable, "-m", "heldout", "run", script, data],
            )
            rows.append((name, plain[0], traced[0] / plain[0], traced[1] / plain[1], target))
    print_table(("Script", "Plain CPU, s", "CPU time", "Peak memory", "Target"), rows)


if __name__ == "__main__":
    main()
