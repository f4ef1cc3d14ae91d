import os

import joblib
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV

from heldout import evaluate

pytestmark = pytest.mark.slow


def test_fits_run_on_a_dask_cluster_and_give_the_same_score(amounts):
    distributed = pytest.importorskip("distributed")
    model = GridSearchCV(Ridge(), {"alpha": [1, 100]}, cv=2)
    call = {"data": amounts, "target": "amount", "group": "customer", "drop": "day", "n_jobs": -1}
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        score = evaluate(model, **call)
        processes = evaluate(Ridge(), **call, scoring=lambda *_: os.getpid()).fold_scores
        workers = client.run(os.getpid).values()
    assert set(processes) <= set(workers)
    assert score.to_dict() == evaluate(model, **call | {"n_jobs": 1}).to_dict()
