"""Removal of the test rows that overlap a saved model's training rows."""

import os
from dataclasses import replace
from typing import Any


def unseen_rows(
    model: str | os.PathLike[str],
    test: Any,
    *,
    gap: Any = None,
    fingerprints: str | os.PathLike[str] | None = None,
    **read_options: Any,
) -> Any:
    """Return `test` without the rows that `heldout.check` reports as overlapping training.

    Parameters
    ----------
    model : path
        A file that `heldout.save` wrote with `train`.
    test : path or table
        The rows to filter by group, by exact duplicate and by time.
    gap : str, timedelta or float, optional
        Replaces the saved gap, as in `heldout.check`.
    fingerprints : path, optional
        The model's fingerprint file, by default `<model>.fingerprints`. It must exist.
    **read_options
        `encoding`, `header`, `date_format` and `sheet`, for a `test` file.

    Returns
    -------
    table
        Of the same type as `test`.

    Examples
    --------
    >>> import heldout
    >>> from heldout.store import unseen_rows
    >>> from sklearn.dummy import DummyRegressor
    >>> model = DummyRegressor().fit([[0], [0]], [3, 5])
    >>> heldout.save(model, "model.heldout", {"customer": [1, 2]}, group="customer")
    >>> unseen_rows("model.heldout", {"customer": [2, 3]})["customer"].tolist()
    [3]
    """
    from heldout.store.archive import read_archive
    from heldout.store.horizon import override_horizon
    from heldout.store.overlap_checks import open_comparison
    from heldout.tables.table import ReadWarning
    from heldout.tables.to_native import take_rows

    archive = read_archive(model)
    archive = replace(archive, record=override_horizon(archive.record, gap, None))
    with open_comparison(archive, test, fingerprints, read_options, ReadWarning) as comparison:
        return take_rows(test, comparison.test, comparison.find_unseen_rows())
