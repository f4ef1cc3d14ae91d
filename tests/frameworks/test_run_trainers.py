"""`heldout run` on Lightning, Hugging Face and Keras programs, with tiny models."""

import pytest

pytestmark = pytest.mark.slow

LIGHTNING = """
import lightning, torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from torch.utils.data import DataLoader, TensorDataset, random_split
class Data(lightning.LightningDataModule):
    def setup(self, stage):
        if stage != "fit":
            return
        X, y = torch.randn(200, 4), torch.randint(2, (200,))
        {preprocessing}
        self.all = TensorDataset(X, y)
        self.train, self.valid, self.test = random_split(self.all, [120, 50, 30])
    def train_dataloader(self): return DataLoader(self.{train}, 40)
    def val_dataloader(self): return DataLoader(self.{valid}, 25)
    def test_dataloader(self): return DataLoader(self.test, 25)
class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 2)
    def forward(self, rows): return self.layer(rows)
    def _shared_step(self, batch):
        return torch.nn.functional.cross_entropy(self(batch[0]), batch[1])
    def training_step(self, batch, index): return self._shared_step(batch)
    def validation_step(self, batch, index): self.log("val_loss", self._shared_step(batch))
    def test_step(self, batch, index): self.log("test_loss", self._shared_step(batch))
    def configure_optimizers(self): return torch.optim.SGD(self.parameters(), 0.1)
checkpoint, data = ModelCheckpoint("checkpoints", monitor="val_loss"), Data()
trainer = lightning.Trainer(
    max_epochs=2, logger=False, enable_progress_bar=False, callbacks=[checkpoint]
)
trainer.fit(Model(), datamodule=data)
trainer.test(Model.load_from_checkpoint(checkpoint.best_model_path), datamodule=data)
"""


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, []),
        ({"train": "all"}, [("scored-on-training-rows", 50)]),
        ({"valid": "test"}, [("tuned-on-test", 30)]),
        ({"preprocessing": "X = X - X.mean(0)"}, [("fit-before-split", 50)]),
    ],
    ids=str,
)
def test_lightning(trace_findings, changes, expected):
    pytest.importorskip("lightning")
    parts = {"preprocessing": "", "train": "train", "valid": "valid"} | changes
    assert trace_findings(LIGHTNING.format(**parts)) == expected


TRANSFORMERS = """
import numpy as np, pandas as pd
from datasets import Dataset, concatenate_datasets, load_dataset
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments
rng = np.random.default_rng(0)
table = pd.DataFrame({{"token": rng.integers(0, 999, 100), "label": rng.integers(0, 2, 100)}})
table.to_csv("items.csv", index=False)
def load_split(split):
    return load_dataset("csv", data_files="items.csv", split=split, cache_dir="cache")
data = Dataset.from_pandas(table)
{split}
def encode(rows):
    return rows.map(lambda row: {{"input_ids": [row["token"]]}}, remove_columns=["token"])
config = BertConfig(
    vocab_size=999, hidden_size=4, num_hidden_layers=1, num_attention_heads=1, intermediate_size=4
)
options = TrainingArguments(
    "output", num_train_epochs=1, per_device_train_batch_size=50, report_to=[], disable_tqdm=True,
    {options}
)
trainer = Trainer(
    BertForSequenceClassification(config), options,
    train_dataset=encode(train), eval_dataset=encode(test),
)
trainer.train()
print(trainer.evaluate())
"""
RANDOM_SPLIT = "train, test = data.train_test_split(test_size=20, seed=0).values()"
BEST_MODEL = "eval_strategy='epoch', save_strategy='epoch', load_best_model_at_end=True"


@pytest.mark.parametrize(
    ("split", "options", "expected"),
    [
        (RANDOM_SPLIT, "", []),
        (RANDOM_SPLIT, BEST_MODEL, [("tuned-on-test", 20)]),
        ("train, test = data.select(range(80)), data.select(range(80, 100))", "", []),
        (
            "data = data.shuffle(seed=0)\ntrain, test = data.take(85), data.skip(80)",
            "",
            [("scored-on-training-rows", 5)],
        ),
        (
            f"{RANDOM_SPLIT}\ntrain = concatenate_datasets([train, test.select(range(7))])",
            "",
            [("scored-on-training-rows", 7)],
        ),
        ("train, test = load_split('train[:80]'), load_split('train[80:]')", "", []),
        (
            "train, test = load_split('train[:90]'), load_split('train[80:]')",
            "",
            [("scored-on-training-rows", 10)],
        ),
    ],
    ids=["random", "best model", "ranges", "shuffled", "concatenated", "slices", "overlap"],
)
def test_transformers(trace_findings, split, options, expected):
    pytest.importorskip("transformers")
    assert trace_findings(TRANSFORMERS.format(split=split, options=options)) == expected


KERAS = """
import keras, numpy as np
from keras.callbacks import EarlyStopping, ModelCheckpoint
from sklearn.metrics import mean_absolute_error
rng = np.random.default_rng(0)
X, y = rng.normal(size=(200, 3)), rng.normal(size=200)
X_train, y_train, X_test, y_test = X[:160], y[:160], X[160:], y[160:]
normalizer = keras.layers.Normalization()
normalizer.adapt({adapted})
model = keras.Sequential([normalizer, keras.layers.Dense(1)])
model.compile(loss="mse")
{training}
print(mean_absolute_error(y_test, model.predict(X_test)))
"""
VALIDATION = "model.fit(X_train, y_train, validation_data=(X_test, y_test), callbacks=[{}])"


@pytest.mark.parametrize(
    ("adapted", "training", "expected"),
    [
        ("X_train", "model.fit(X_train, y_train)", []),
        ("X", "model.fit(X_train, y_train)", [("fit-before-split", 40)]),
        ("X_train", "model.fit(X, y, validation_split=0.2)", []),
        ("X_train", "model.fit(X, y, validation_split=0.1)", [("scored-on-training-rows", 20)]),
        ("X_train", VALIDATION.format("EarlyStopping()"), [("tuned-on-test", 40)]),
        ("X_train", VALIDATION.format("ModelCheckpoint('last.keras')"), []),
        (
            "X_train",
            VALIDATION.format("ModelCheckpoint('best.keras', save_best_only=True)")
            + "\nmodel = keras.models.load_model('best.keras')",
            [("tuned-on-test", 40)],
        ),
        (
            "X_train",
            "model.fit(X, y)\nmodel.fit(X_train, y_train)",
            [("scored-on-training-rows", None)],
        ),
    ],
)
def test_keras(trace_findings, monkeypatch, adapted, training, expected):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    pytest.importorskip("keras")
    assert trace_findings(KERAS.format(adapted=adapted, training=training)) == expected
