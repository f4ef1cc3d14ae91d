"""The public `heldout.read`."""

import os
from importlib.util import find_spec
from typing import Any

from heldout.core.errors import HeldoutError
from heldout.tables.engines.duckdb_engine import DuckDBEngine
from heldout.tables.loading import open_table
from heldout.tables.table import ReadOptions
from heldout.tables.to_native import read_pandas


def read(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    header: bool | None = None,
    date_format: str | None = None,
    sheet: str | None = None,
) -> Any:
    """Read a file into a pandas DataFrame, with the rows and column names that `audit` uses.

    Parameters
    ----------
    path : str or path-like
        A delimited text, JSON Lines, Excel or Parquet file, or a Parquet directory or glob.
    encoding : str, optional
        The encoding of a text file. The default is UTF-8.
    header : bool, optional
        Whether the file has a header row. By default this is detected.
    date_format : str, optional
        The `strptime` format of ambiguous dates. ``%y{1930}`` reads two-digit years as 1930
        to 2029.
    sheet : str, optional
        The name or one-based number of a workbook's sheet.

    Returns
    -------
    pandas.DataFrame
        Parquet columns have their stored types. Other columns have inferred types.

    Warns
    -----
    UserWarning
        If rows such as a title or a total were skipped.

    Examples
    --------
    >>> import pathlib, tempfile, heldout
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "sales.csv")
    ...     _ = path.write_text("shop;amount\\n007;1.234,50\\n")
    ...     heldout.read(path).to_dict("list")
    {'shop': ['007'], 'amount': [1234.5]}
    """
    if not find_spec("pandas"):
        raise HeldoutError("heldout.read needs pandas: run `pip install pandas`.")
    with DuckDBEngine() as engine:
        table = open_table(path, ReadOptions(encoding, header, date_format, sheet), engine)
        return read_pandas(table)
