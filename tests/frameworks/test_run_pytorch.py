"""`heldout run` on manual PyTorch training loops."""

from pathlib import Path

import pytest

pytest.importorskip("torch")

PRELUDE = """
import torch
from torch.utils.data import *
torch.manual_seed(0)
X = torch.randn(400, 4)
y = (X[:, 0] + torch.randn(400) > 0).long()
network = torch.nn.Linear(4, 2)
optimizer = torch.optim.SGD(network.parameters(), 0.1)
def train_epoch(batches):
    for features, labels in batches:
        torch.nn.functional.cross_entropy(network(features), labels).backward()
        optimizer.step(), optimizer.zero_grad()
def compute_accuracy(rows):
    correct_count = 0
    for features, labels in DataLoader(rows, 32):
        correct_count += (network(features).argmax(1) == labels).sum().item()
    return correct_count / len(rows)
"""
SPLIT = "train, test = random_split(TensorDataset(X, y), [300, 100])\n"
EPOCHS = "for epoch in range(30):\n    train_epoch(DataLoader(train, 16, shuffle=True))\n"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (SPLIT + EPOCHS + "compute_accuracy(train), compute_accuracy(test)", []),
        (
            "X -= X.mean(0)\n" + SPLIT + EPOCHS + "compute_accuracy(test)",
            [("fit-before-split", 100)],
        ),
        (
            SPLIT + "train_epoch(DataLoader(train.dataset, 16))\ncompute_accuracy(test)",
            [("scored-on-training-rows", 100)],
        ),
        (
            SPLIT
            + "best = 0\n"
            + EPOCHS
            + "    if (now := compute_accuracy(test)) > best: best = now",
            [("tuned-on-test", 100)],
        ),
        (
            "train_epoch((X[n : n + 50], y[n : n + 50]) for n in range(0, 350, 50))\n"
            "(network(X[300:]).argmax(1) == y[300:]).float().mean()",
            [("scored-on-training-rows", 50)],
        ),
    ],
    ids=["clean", "centred", "all rows", "best epoch", "overlapping slices"],
)
def test_training_loop(trace_findings, code, expected):
    assert trace_findings(PRELUDE + code) == expected


WRAPPER = """
class Augmented(Dataset):
    def __init__(self, rows): self.rows = rows
    def __len__(self): return len(self.rows)
    def __getitem__(self, index): return self.rows[index][0] * 2, self.rows[index][1]
class Indexed(Dataset):
    def __init__(self, indices): self.X, self.y, self.indices = X, y, list(indices)
    def __len__(self): return len(self.indices)
    def __getitem__(self, index): return self.X[self.indices[index]], self.y[self.indices[index]]
data = TensorDataset(X, y)
"""


@pytest.mark.parametrize(
    "loader",
    [
        "DataLoader(Subset(data, range({end})), 16)",
        "DataLoader(Subset(Subset(data, range(390)), torch.arange({end})), 16, shuffle=True)",
        "DataLoader(data, 16, sampler=SubsetRandomSampler(list(range({end}))))",
        "DataLoader(data, 16, sampler=list(range({end})))",
        "DataLoader(data, batch_sampler=BatchSampler(SubsetRandomSampler(range({end})), 8, False))",
        "DataLoader(Subset(data, range(100)) + Subset(data, range(100, {end})), 16)",
        "DataLoader(Augmented(Subset(data, range({end}))), 16)",
        "DataLoader(Indexed(range({end})), 16)",
    ],
)
@pytest.mark.parametrize(("end", "expected"), [(300, []), (320, [("scored-on-training-rows", 20)])])
def test_subsets_and_samplers(trace_findings, loader, end, expected):
    code = f"train_epoch({loader.format(end=end)})\ncompute_accuracy(Subset(data, range(300, 400)))"
    assert trace_findings(PRELUDE + WRAPPER + code) == expected


STEP = """
def train_step(features, labels):
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(network(features), labels)
    loss.backward()
    optimizer.step()
    return loss.item()
def compute_loss(features, labels):
    with torch.no_grad():
        return torch.nn.functional.cross_entropy(network(features), labels).item()
X_train, y_train, X_test, y_test = X[:300], y[:300], X[300:], y[300:]
best = 1e9
"""


@pytest.mark.parametrize(
    ("loop", "expected"),
    [
        ("for step in range(600):\n    train_step(X_train, y_train)", []),
        (
            "for step in range(600):\n"
            "    batch = torch.randint(300, (64,))\n"
            "    train_step(X_train[batch], y_train[batch])",
            [],
        ),
        (
            "for row in range(310):\n    train_step(X[row : row + 1], y[row : row + 1])",
            [("scored-on-training-rows", 10)],
        ),
        (
            "for step in range(600):\n"
            "    features, labels = (X_train, y_train) if step < 500 else (X, y)\n"
            "    train_step(features[:350], labels[:350])",
            [("scored-on-training-rows", 50)],
        ),
        (
            "for epoch in range(100):\n"
            "    rows = TensorDataset(X_train, y_train) if epoch < 90 else TensorDataset(X, y)\n"
            "    for features, labels in DataLoader(rows, 100):\n"
            "        train_step(features, labels)",
            [("scored-on-training-rows", 100)],
        ),
        (
            "step = 0\n"
            "while (step := step + 1) < 1000:\n"
            "    train_step(X_train, y_train)\n"
            "    if step % 400 == 0 and (loss := compute_loss(X_test, y_test)) < best:\n"
            "        best = loss",
            [("tuned-on-test", 100)],
        ),
        (
            "for row in range(300):\n"
            "    train_step(X[row : row + 1], y[row : row + 1])\n"
            "    for parameter in network.parameters():\n"
            "        parameter.data.mul_(0.99)",
            [],
        ),
        (
            "batches = iter(DataLoader(TensorDataset(X, y), 1))\n"
            "for step in range(400):\n"
            "    train_step(*next(batches))",
            [("scored-on-training-rows", 100)],
        ),
    ],
    ids=[
        "full batch",
        "random",
        "late rows",
        "late table",
        "late loader",
        "late branch",
        "decay",
        "next",
    ],
)
def test_long_loop_is_followed(trace_findings, loop, expected):
    code = f"{PRELUDE}{STEP}{loop}\ntest_loss = compute_loss(X_test, y_test)"
    assert trace_findings(code) == expected


BEST_CHECKPOINT = """
from sklearn.metrics import accuracy_score
train, valid, test = random_split(TensorDataset(X, y), [200, 100, 100])
def evaluate(model, rows):
    model.eval()
    predictions, truth = [], []
    with torch.no_grad():
        for features, labels in DataLoader(rows, 8):
            predictions.extend(model(features).argmax(1).tolist())
            truth.extend(labels.tolist())
    return accuracy_score(truth, predictions)
best = 0
for epoch in range(4):
    train_epoch(DataLoader(train, 16))
    if (accuracy := evaluate(network, {monitored})) > best:
        best = accuracy
        torch.save({{"model": network.state_dict()}}, "best.pt")
restored = torch.nn.Linear(4, 2)
restored.load_state_dict(torch.load("best.pt")["model"])
print(evaluate(restored, test))
"""


@pytest.mark.parametrize(("rows", "expected"), [("valid", []), ("test", [("tuned-on-test", 100)])])
def test_best_checkpoint_is_restored_in_a_new_network(trace_findings, rows, expected):
    assert trace_findings(PRELUDE + BEST_CHECKPOINT.format(monitored=rows)) == expected


@pytest.mark.parametrize(("rows", "expected"), [("valid", []), ("test", [("tuned-on-test", 100)])])
def test_role_of_the_rows_travels_through_a_helper(trace_findings, rows, expected):
    code = BEST_CHECKPOINT.format(monitored=rows).partition("restored =")[0]
    assert trace_findings(PRELUDE + code) == expected


def test_metric_object_selects_the_checkpoint(trace_findings):
    pytest.importorskip("torchmetrics")
    code = """
from torchmetrics import Accuracy
metric, best = Accuracy("binary"), 0
for epoch in range(3):
    train_epoch(DataLoader(train, 16))
    metric.reset()
    for features, labels in DataLoader(test, 10):
        metric.update(network(features).argmax(1), labels)
    if (accuracy := metric.compute()) > best:
        best = accuracy
"""
    assert trace_findings(PRELUDE + SPLIT + code) == [("tuned-on-test", 100)]


@pytest.mark.parametrize(
    ("training", "expected"), [(":300", []), (":310", [("scored-on-training-rows", 10)])]
)
def test_features_extracted_through_a_loader_keep_their_rows(trace_findings, training, expected):
    code = f"""
encoder, parts = torch.nn.Linear(4, 4), []
for features, labels in DataLoader(TensorDataset(X, y), 16):
    parts.append(encoder(features).detach())
embeddings = torch.cat(parts)
train_epoch([(embeddings[{training}], y[{training}])])
(network(embeddings[300:]).argmax(1) == y[300:]).float().mean()
"""
    assert trace_findings(PRELUDE + code) == expected


@pytest.mark.parametrize(
    ("reset", "expected"),
    [("pass", [("scored-on-training-rows", None)]), ("network.reset_parameters()", [])],
)
def test_network_that_continues_across_folds(trace_findings, reset, expected):
    code = f"""
from sklearn.model_selection import KFold
for first, second in KFold(3, shuffle=True, random_state=0).split(X):
    {reset}
    for epoch in range(3):
        train_epoch((X[first][n : n + 20], y[first][n : n + 20]) for n in range(0, 260, 20))
    print((network(X[second]).argmax(1) == y[second]).float().mean())
"""
    assert trace_findings(PRELUDE + code) == expected


def test_files_in_two_data_sets_are_the_same_rows(trace_findings):
    for number in range(60):
        Path(f"{number}.txt").write_text(str(number))
    code = """
class Files(Dataset):
    def __init__(self, numbers): self.paths = [f"{number}.txt" for number in numbers]
    def __len__(self): return len(self.paths)
    def __getitem__(self, index): return torch.randn(4), index % 2
train_epoch(DataLoader(Files(range(45)), 8))
compute_accuracy(Files(range(40, 60)))
"""
    assert trace_findings(PRELUDE + code) == [("scored-on-training-rows", 5)]


def test_unknown_loader_blocks_the_pass(run):
    code = """
class Stream(IterableDataset):
    def __iter__(self): return ((torch.randn(4), 0) for _ in range(64))
network.eval()
for features, labels in DataLoader(Stream(), 8):
    network(features)
"""
    report = run(PRELUDE + SPLIT + EPOCHS + "compute_accuracy(test)" + code)
    assert (report["evaluations"]["followed"], report["evaluations"]["total"]) == (1, 2)
    assert "scored-on-training-rows" not in [item["rule"] for item in report["passed"]]
