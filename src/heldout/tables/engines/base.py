"""The engine interface: the few operations that Narwhals lacks."""

import sys
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from types import TracebackType
from typing import Any, Literal, Self, TypeVar, cast
from uuid import uuid4

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from heldout.tables.inference.date_formats import CENTURY_START, build_parsable_sql

Frame = nw.LazyFrame[Any]
Array = NDArray[Any]
ColumnKind = Literal["integer", "float", "boolean", "text", "time"]
GroupKernel = Callable[[dict[str, Array]], dict[str, Array]]
BatchKernel = Callable[[dict[str, Any]], Iterable[Mapping[str, Array]]]

MINHASH_WORDS = 200


_CASTS = {
    "integer": "CAST({} AS BIGINT)",
    "float": "nullif(CAST({} AS DOUBLE), CAST('NaN' AS DOUBLE))",
    "text": "CAST({} AS STRING)",
}
Method = TypeVar("Method", bound=Callable[..., Any])


class MalformedTextError(Exception):
    """The engine's CSV reader rejected a file, which Python's reader may still accept."""


def translate_errors(method: Method) -> Method:
    """Decorate an engine method so that its exceptions go through `Engine.translate_error`."""

    @wraps(method)
    def run(engine: "Engine", *args: Any, **kwargs: Any) -> Any:
        try:
            return method(engine, *args, **kwargs)
        except Exception as error:
            if translated := engine.translate_error(error):
                raise translated from error
            raise

    return cast(Method, run)


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


class Engine(ABC):
    """A query engine. As a context manager, it frees its resources and translates its errors."""

    # The most rows that independent aggregations should combine into one query.
    max_aggregation_rows = sys.maxsize

    def __init__(self) -> None:
        directory = TemporaryDirectory(prefix="heldout-", ignore_cleanup_errors=True)
        self.temporary_directory = Path(directory.name)
        # An engine that `open_table` created is never closed, so it needs a silent finalizer.
        self._remove_directory = weakref.finalize(self, directory.cleanup)
        self._borrow_count = 0

    def borrow(self) -> Self:
        """Return this engine for a nested `with` block, whose exit leaves it open."""
        self._borrow_count += 1
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._borrow_count:
            self._borrow_count -= 1
        else:
            self.close()
        if error and (translated := self.translate_error(error)):
            raise translated from error

    def close(self) -> None:
        self._remove_directory()

    def new_temporary_path(self, suffix: str = "") -> Path:
        return self.temporary_directory / f"{uuid4().hex}{suffix}"

    @abstractmethod
    def translate_error(self, error: BaseException) -> BaseException | None:
        """Return the exception to raise instead of `error`, or None if it is not the engine's."""

    # For checks, splits and features.

    @abstractmethod
    def with_hashes(self, frame: Frame, hashes: Mapping[str, Sequence[str]]) -> Frame:
        """Add one 64-bit hash column per entry of `hashes`, over the columns that it lists.

        Nulls hash equally. Hash values differ between engines, so use them only for comparison.
        """

    @abstractmethod
    def cache(self, frame: Frame) -> Frame:
        """Materialise the frame for repeated use."""

    @abstractmethod
    def fetch_rows(self, frame: Frame) -> list[tuple[Any, ...]]:
        """Collect a small frame as tuples of Python values."""

    def count_rows(self, frame: Frame) -> int:
        return self.fetch_rows(self.select(frame, ["count(*)"]))[0][0]

    @abstractmethod
    def to_numpy(self, frame: Frame) -> dict[str, Array]:
        """Collect a frame of bounded size as arrays.

        Numbers and booleans with nulls become floats with NaN, times become `datetime64[us]` with
        NaT, and text becomes objects with None.
        """

    def from_numpy(self, columns: Mapping[str, Array]) -> Frame:
        """Return the arrays as a frame that can be joined to this engine's other frames."""
        return self.read_native({name: np.ascontiguousarray(v) for name, v in columns.items()})

    @abstractmethod
    def with_minhashes(self, frame: Frame, column: str, aliases: Sequence[str]) -> Frame:
        """Add one MinHash of the text's word bigrams per alias.

        Only the first `MINHASH_WORDS` words count, in lower case. Fewer than two words give null.
        """

    @abstractmethod
    def map_groups(
        self, frame: Frame, by: Sequence[str], function: GroupKernel, floats: Sequence[str]
    ) -> Frame:
        """Return `ROW` and the `floats` columns that `function` computes from numeric arrays.

        One call receives one or more complete groups of `by`. NaN becomes null.
        """

    @abstractmethod
    def map_batches(
        self, frame: Frame, function: BatchKernel, integers: Sequence[str], task: str
    ) -> Frame:
        """Stream `frame` through `function`, and materialise the `integers` columns that it yields.

        `function` receives a bounded batch of rows as lists. `task` is the progress message.
        """

    @abstractmethod
    def cast_to_microseconds(self, frame: Frame, fields: Sequence[str]) -> Frame:
        """Convert these Datetime columns to integer microseconds since the Unix epoch."""

    # For reading and writing, in this package alone. Frames name their columns c0, c1, ...
    # Conversions are SQL that both engines share: Narwhals has no cast that may fail.

    @abstractmethod
    def select(self, frame: Frame, columns: Sequence[str], where: str | None = None) -> Frame:
        """Project SQL expressions, which must be all aggregates or all scalar."""

    def replace_columns(self, frame: Frame, values: Mapping[str, str]) -> Frame:
        """Replace each field in `values` by its SQL expression."""
        if not values:
            return frame
        quoted = {name: self.quote_identifier(name) for name in frame.collect_schema().names()}
        return self.select(frame, [f"{values.get(n, sql)} AS {sql}" for n, sql in quoted.items()])

    @abstractmethod
    def build_explode_sql(self, values: Sequence[str]) -> str:
        """Return SQL for a column that repeats each row once per SQL expression in `values`."""

    @abstractmethod
    def quote_identifier(self, name: str) -> str:
        """SQL for a column name, which may be a keyword."""

    @abstractmethod
    def quote_literal(self, text: str) -> str:
        """Return `text` as a SQL string literal."""

    @abstractmethod
    def build_trim_sql(self, sql: str) -> str:
        """Return SQL that strips Unicode spaces from both ends."""

    @abstractmethod
    def build_match_sql(self, sql: str, pattern: str) -> str:
        """Return SQL for whether the whole string matches the regular expression."""

    @abstractmethod
    def build_strptime_sql(self, sql: str, date_format: str) -> str:
        """Return SQL that parses a time by a `strptime` format or "ISO", or gives null."""

    def build_time_sql(self, sql: str, formats: Sequence[str]) -> str:
        """Return SQL that parses a time by the first format that fits, or gives null."""
        candidates = []
        for date_format in formats:
            time = self.build_strptime_sql(
                *build_parsable_sql(sql, CENTURY_START.sub("", date_format), self.build_match_sql)
            )
            if start := CENTURY_START.search(date_format):
                centuries = f"CAST(ceil(({start[1]} - year({time})) / 100) AS INT)"
                time = f"{time} + INTERVAL '100' YEAR * {centuries}"
            candidates.append(time)
        return f"coalesce({', '.join(candidates)})"

    @abstractmethod
    def get_stored_kinds(self, frame: Frame) -> dict[str, tuple[ColumnKind | Literal["long"], str]]:
        """Return each column's kind and SQL castable to it. A "long" may exceed 64 bits."""

    @abstractmethod
    def find_nested_fields(self, frame: Frame) -> frozenset[str]:
        """Return the columns that hold lists, structs, maps or bytes."""

    def build_normalisation_sql(
        self, frame: Frame, fields: Sequence[str]
    ) -> dict[str, tuple[ColumnKind, str]]:
        """Return each field's kind in a `Table`, and the SQL that casts it to that kind."""
        stored = self.get_stored_kinds(frame)
        normalised: dict[str, tuple[ColumnKind, str]] = {}
        for field in fields:
            kind, sql = stored[field]
            if kind == "long":
                fits_int64 = self.select(
                    frame, [f"count({sql}) = count(try_cast({sql} AS BIGINT))"]
                )
                kind = "integer" if self.fetch_rows(fits_int64)[0][0] else "text"
            normalised[field] = kind, _CASTS.get(kind, "{}").format(sql)
        return normalised

    @abstractmethod
    def with_row_index(self, frame: Frame) -> Frame:
        """Materialise a frame that was just read, adding each row's index as `ROW`."""

    @abstractmethod
    def read_delimited(self, path: Path, width: int, delimiter: str, header: bool) -> Frame:
        """Scan a standard UTF-8 CSV file as text. Collecting may raise `MalformedTextError`."""

    @abstractmethod
    def read_json(self, path: Path) -> tuple[list[str], Frame]:
        """Return the keys, and a frame of their values as text with each object in "line"."""

    @abstractmethod
    def read_parquet(self, paths: Sequence[Path], root: Path | None) -> tuple[list[str], Frame]:
        """Return the column names, and the stored values with `ROW`. `root` enables Hive keys."""

    @abstractmethod
    def read_native(self, data: Any) -> Frame:
        """Wrap an in-memory table that already has `ROW` and safe column names."""

    @abstractmethod
    def read_query(self, data: Any) -> Frame:
        """Execute a DuckDB relation or Spark DataFrame once, and add `ROW`."""

    @abstractmethod
    def detach_frame(self, frame: Frame, names: Sequence[str], like: Any) -> Any:
        """Return the frame as a native table that remains valid after the engine closes."""

    @abstractmethod
    def uncache(self, frame: Frame) -> None:
        """Free a result of `cache` or `with_row_index`."""

    @abstractmethod
    def write_delimited(
        self, frame: Frame, directory: Path, delimiter: str | None, newline: str = "\n"
    ) -> list[Path]:
        """Write headerless UTF-8 files, as raw lines if `delimiter` is None, and list them."""

    @abstractmethod
    def write_parquet(self, frame: Frame, directory: Path) -> list[Path]:
        """Create `directory`, write the frame there, and return the files in row order."""

    @abstractmethod
    def write_json(self, frame: Frame, names: Sequence[str], path: Path) -> None:
        """Write the frame as JSON Lines, with `names` as the keys."""
