import subprocess
import sys

import numpy as np
import pytest

from heldout import HeldoutError
from heldout.profiling.task import infer_task
from heldout.scoring.ablation import check_metric

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("values", "task"),
    [
        ([True, False], "binary"),
        ([2.0, 4.0, 2.0], "binary"),
        (np.array(["no", "yes"], dtype=object), "binary"),
        (np.array(["1", "2", "3"], dtype=object), "multiclass"),
        (np.arange(300) % 10, "multiclass"),
        (np.arange(300) % 3 - 1.0, "multiclass"),
        (np.arange(520) % 26, "multiclass"),
        (np.repeat(np.arange(1, 8), [360, 490, 60, 5, 16, 30, 35]), "multiclass"),
        (np.repeat(np.arange(3, 10), [2, 16, 140, 220, 88, 17, 1]), "regression"),
        (RANDOM.poisson(2, 1_000), "regression"),
        (RANDOM.poisson(9, 1_000), "regression"),
        (np.arange(300) % 100, "regression"),
        ([0, 1, 2, 3, 4, 5], "regression"),
        ([0.5, 1.0, 1.5] * 10, "regression"),
    ],
)
def test_what_a_target_looks_like(values, task):
    assert infer_task(np.asarray(values)) == task


def test_a_metric_settles_whole_numbers():
    assert (
        infer_task(np.arange(300) % 10, "RMSE")
        == infer_task(np.arange(9) % 2, "r2")
        == "regression"
    )
    assert infer_task(np.arange(300) % 100, "accuracy") == "multiclass"


def test_dates_are_no_target():
    with pytest.raises(HeldoutError, match="holds dates"):
        infer_task(np.arange(5).astype("M8[us]"))


@pytest.mark.parametrize(
    ("typed", "task", "name", "sign"),
    [
        ("AUC", "binary", "roc_auc", 1),
        ("auc", "multiclass", "roc_auc_ovr", 1),
        ("f1", "multiclass", "f1_macro", 1),
        ("log-loss", "binary", "log-loss", -1),
        ("neg_log_loss", "binary", "neg_log_loss", 1),
        ("mae", "regression", "mae", -1),
        ("mean_squared_error", "regression", "mean_squared_error", -1),
        (None, "multiclass", "accuracy", 1),
    ],
)
def test_metric_names(typed, task, name, sign):
    metric = check_metric(typed, task)
    assert (metric.name, metric.sign) == (name, sign)


def test_telling_the_task_needs_no_scikit_learn():
    code = "import sys, heldout.profiling.task; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
