"""The train-test split of any supported table."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

from heldout.core.errors import HeldoutError
from heldout.keys.coordinates import parse_coordinates
from heldout.keys.parsing import to_key_tuple
from heldout.splitting.partitioning import get_required_columns, partition_table
from heldout.splitting.request import SplitRequest, SplitWarning
from heldout.tables.content.pairing import DeclaredColumns
from heldout.tables.loading import create_engine, open_table
from heldout.tables.table import ReadOptions
from heldout.tables.to_native import take_rows


def split(
    data: Any,
    group: str | Sequence[str] | None = None,
    time: str | None = None,
    test_size: float = 0.2,
    *,
    gap: Any = None,
    window: Any = None,
    label_end: str | None = None,
    cutoff: Any = None,
    horizon: Any = None,
    coordinates: str | Sequence[str] | None = None,
    buffer: str | None = None,
    text: str | Sequence[str] = (),
    image: str | Sequence[str] = (),
    embedding: str | Sequence[str] = (),
    semantic: bool = False,
    semantic_model: str | os.PathLike[str] | None = None,
    stratify: Any = None,
    copies: str = "exact",
    random_state: int | None = 0,
    encoding: str | None = None,
    header: bool | None = None,
    date_format: str | None = None,
    sheet: str | None = None,
) -> tuple[Any, Any]:
    """Split a table into training and test sets, without group, temporal or spatial leakage.

    Unused rows, missing keys and similar conditions are reported as a `SplitWarning`.

    Parameters
    ----------
    data : path or table
        A file, or a pandas, Polars, PyArrow, DuckDB or Spark table.
    group : str or list of str, optional
        Rows that share any of these ids stay together. "a+b" is one composite key.
    time : str, optional
        Every test row is later in this column than all training rows.
    test_size : float, default=0.2
        The test set's share of the rows that are used. With `cutoff` or `horizon`, the share
        of the test period's rows to test, if groups or spatial blocks span the cutoff.
    gap, window, label_end : optional
        As in `Folds`.
    cutoff : str, date or number, optional
        The time at which the test period starts, for example "2024-06-01".
    horizon : str, timedelta or number, optional
        Length of the test period, for example "28d". Without `cutoff`, it ends at the last time.
    coordinates : str or pair of str, optional
        The latitude and longitude columns in degrees, as "lat,lon" or ("lat", "lon"). Rows stay
        together in spatial blocks, sized by the autocorrelation of the numeric columns.
    buffer : str, optional
        Training rows within this great-circle distance of a test row are left out, as in "10km".
    text, image, embedding : str or list of str
        Columns of that modality, as in `audit`. Naming a text column implies ``copies="near"``.
    semantic, semantic_model : optional
        As in `audit`: paraphrases stay together too.
    stratify : str, optional
        The column whose classes or quantiles are balanced.
    copies : {"exact", "near", "ignore"}, default="exact"
        Which duplicate rows to keep together.
    random_state : int or None, default=0
        The seed.
    encoding, header, date_format, sheet : optional
        As in `read`.

    Returns
    -------
    train, test : table
        The rows in their original order, in the type of table given.

    Examples
    --------
    >>> import numpy as np
    >>> import heldout
    >>> train, test = heldout.split({"day": np.arange(10)}, time="day")
    >>> test["day"].tolist()
    [8, 9]
    """
    if hasattr(group, "shape"):
        raise HeldoutError(
            "split takes one table that also holds the target and the keys, and their names, as "
            "in split(data, group='customer', stratify='churned')."
        )
    if stratify is True or not isinstance(stratify, str | int | None):
        raise HeldoutError("stratify takes the name of a column, as in stratify='churned'.")
    label = None if stratify is False or stratify is None else str(stratify)
    request = SplitRequest(
        test_size=test_size,
        groups=to_key_tuple(group),
        time=time,
        label_end=label_end,
        gap=gap,
        window=window,
        copies=copies,
        seed=random_state,
        cutoff=cutoff,
        horizon=horizon,
        coordinates=parse_coordinates(coordinates),
        buffer=buffer,
        declared=DeclaredColumns.from_options(text, image, embedding),
        semantic=semantic or semantic_model is not None,
        semantic_model=None if semantic_model is None else os.fspath(semantic_model),
    )
    options = ReadOptions(encoding, header, date_format, sheet)
    columns = get_required_columns(request, label)
    with create_engine(data) as engine:
        table = open_table(data, options, engine, columns=columns, warning_category=SplitWarning)
        partitioning = partition_table(table, request, label, options)
        selections = map(partitioning.select_rows, partitioning.folds[0])
        train, test = (take_rows(data, table, selection) for selection in selections)
    for note in partitioning.plan.notes:
        warnings.warn(note, SplitWarning, stacklevel=2)
    return train, test
