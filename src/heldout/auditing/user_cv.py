"""Conversion of the `cv` argument to row indices."""

import inspect
import warnings
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.keys.components import link_rows
from heldout.keys.factorize import MISSING
from heldout.profiling.column import ColumnProfile
from heldout.profiling.key_values import encode_columns
from heldout.tables.table import ROW, Table


def is_time_series_splitter(cv: Any) -> bool:
    if not hasattr(cv, "split"):
        return False
    from sklearn.model_selection import TimeSeriesSplit

    return isinstance(cv, TimeSeriesSplit)


def resolve_cv_folds(
    cv: Any, table: Table, target: str | None, groups: Sequence[Sequence[str]]
) -> list[tuple[Any, Any]]:
    """Resolve a fold count, a splitter or pairs of indices as `cross_val_score` does.

    `groups` holds the columns of each group key.
    """
    if not isinstance(cv, int) and not hasattr(cv, "split"):
        try:
            return [(train, test) for train, test in cv]
        except (TypeError, ValueError) as error:
            message = "cv must be a number of folds, a splitter, or (train, test) positions."
            raise HeldoutError(message) from error
    from sklearn.model_selection import check_cv

    from heldout.profiling.task import infer_task
    from heldout.splitting.folds import Folds

    targets = [] if target is None else [target]
    names = table.columns if isinstance(cv, Folds) else dict.fromkeys(chain(targets, *groups))
    labelled = table.frame if target is None else table.frame.filter(~table.col(target).is_null())
    arrays = table.engine.to_numpy(
        labelled.select(ROW, *(table.fields[n] for n in names)).sort(ROW)
    )
    columns = {name: arrays[table.fields[name]] for name in names}
    labels = arrays[ROW] if target is None else columns[target]
    try:
        is_classifier = target is not None and infer_task(labels) != "regression"
        splitter = check_cv(cv, labels, classifier=is_classifier)
        takes_groups = groups and "groups" in inspect.signature(splitter.split).parameters
        ids = (
            encode_columns([ColumnProfile.from_values(n, columns[n]) for n in key])
            for key in groups
        )
        split_params = (
            {"groups": link_rows(*(np.ma.masked_equal(codes, MISSING) for codes in ids))}
            if takes_groups
            else {}
        )
        with warnings.catch_warnings():
            # A splitter that ignores the groups is what the audit is about to report.
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            features = columns if isinstance(cv, Folds) else labels.reshape(-1, 1)
            folds = list(splitter.split(features, labels, **split_params))
    except ValueError as error:
        raise HeldoutError(f"cv could not split the table: {error}") from error
    return [(arrays[ROW][train], arrays[ROW][test]) for train, test in folds]
