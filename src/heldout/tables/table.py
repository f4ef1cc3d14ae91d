"""The `Table` type, its read options and column lookup."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import narwhals as nw

from heldout.core.errors import HeldoutError, suggest_name
from heldout.tables.content.column import ContentColumn, Modality
from heldout.tables.engines.base import Engine, Frame
from heldout.tables.limits import check_column_count

if TYPE_CHECKING:
    from heldout.tables.inference.value_formats import ValueFormat
    from heldout.tables.io.layout import TableLayout

ROW = "row"
PART = "part"
InputFormat = Literal[
    "delimited", "excel", "json", "parquet", "arrow", "dataset", "numpy", "images", "memory"
]


class ReadWarning(UserWarning):
    """Rows of a file were skipped or padded, or the file has no header."""


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None
    header: bool | None = None
    date_format: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        codes = re.findall("%(.?)", self.date_format or "%Y")
        if not codes or not set(codes) <= set("YymdjbBaAHIMSfpz"):
            raise HeldoutError(
                f"--date-format takes codes such as '%d/%m/%Y %H:%M', not {self.date_format!r}."
            )


def _raise_not_read() -> Frame:
    raise AssertionError("The source has not been read yet.")


@dataclass(frozen=True)
class TableSource:
    """The origin of a table. `get_stored_frame` returns `ROW` and all columns, unconverted.

    The frame has only a text form of `nested_fields`, such as lists, structs and bytes;
    `parquet_paths` or `arrow_table` have their values. File paths in the table are relative to
    `directory`. `root` is set if the input is a directory or a pattern. `split_column`,
    `default_target` and `modalities` are what the input's own structure says.
    """

    input_format: InputFormat
    names: Sequence[str]
    options: ReadOptions
    path: Path | None = None
    layout: "TableLayout | None" = None
    get_stored_frame: Callable[[], Frame] = _raise_not_read
    value_formats: "Mapping[str, ValueFormat]" = field(default_factory=dict)
    nested_fields: frozenset[str] = frozenset()
    parquet_paths: Sequence[Path] = ()
    arrow_table: Any = None
    directory: Path | None = None
    root: Path | None = None
    split_column: str | None = None
    default_target: str | None = None
    modalities: Mapping[str, Modality] = field(default_factory=dict)


@dataclass(frozen=True)
class Table:
    """A table on some engine. `frame` holds the zero-based `ROW` and the columns as c0, c1, ...

    `fields` maps column names to those of `frame`, so user input never reaches a query. Columns
    are Int64, Float64, Boolean, String or naive Datetime (UTC if a zone was given), and NaN is
    null. `read_notes` describe what the reader inferred or skipped. `ambiguous_dates` names the
    columns that stayed text because their day and month order, or century, is ambiguous.

    `open_contents` fills `contents`, and `unopened` with what each column that it could not read
    holds. `exclusive_columns` are in only one of two concatenated tables.
    """

    frame: Frame
    fields: Mapping[str, str]
    engine: Engine
    source_name: str
    read_notes: tuple[str, ...] = ()
    ambiguous_dates: tuple[str, ...] = ()
    source: TableSource | None = None
    files: tuple[Path, ...] = ()
    contents: Mapping[str, ContentColumn] = field(default_factory=dict)
    unopened: Mapping[str, str] = field(default_factory=dict)
    exclusive_columns: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        return list(self.fields)

    def get_modality(self, name: str) -> Modality | None:
        return self.contents[name].modality if name in self.contents else None

    def get_columns(self, modality: Modality) -> list[str]:
        return [name for name in self.fields if self.get_modality(name) == modality]

    def has_digests(self, name: str) -> bool:
        """Return whether the column holds images, embeddings or other bytes."""
        return self.get_modality(name) not in (None, "text")

    def col(self, name: str) -> nw.Expr:
        return nw.col(self.fields[name])

    def find_column(self, requested: str | int) -> str:
        return find_column(requested, self.fields, self.source_name)


def find_column(requested: str | int, columns: Iterable[str], source_name: str) -> str:
    """The column that the user means, whatever the letter case and stray spaces."""
    requested, columns = str(requested), list(columns)
    if requested in columns:
        return requested
    matches = [name for name in columns if normalise_name(name) == normalise_name(requested)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise HeldoutError(
            f"{requested!r} could be {matches[0]!r} or {matches[1]!r}: type it exactly."
        )
    raise HeldoutError(
        f"{source_name} has no column {requested!r}.{suggest_name(requested, columns)}"
    )


def normalise_name(name: str) -> str:
    return " ".join(name.split()).casefold()


def assign_fields(
    names: Sequence[str], source_name: str, requested: Iterable[str | int] | None = None
) -> dict[str, str]:
    """Map each requested column name to its field in the frame, in table order."""
    check_column_count(len(names), source_name)
    if not names:
        raise HeldoutError(f"{source_name} has no columns.")
    selected = (
        set(names)
        if requested is None
        else {find_column(name, names, source_name) for name in requested}
    )
    return {name: f"c{index}" for index, name in enumerate(names) if name in selected}


def deduplicate_names(names: Iterable[object]) -> list[str]:
    """Convert names to strings, and number repeated ones as pandas does: a, a.1, a.2."""
    original = list(map(str, names))
    reserved, distinct = set(original), dict[str, None]()
    suffix_by_name: dict[str, int] = {}
    for name in original:
        candidate = name
        while candidate in distinct or (candidate != name and candidate in reserved):
            suffix_by_name[name] = suffix_by_name.get(name, 0) + 1
            candidate = f"{name}.{suffix_by_name[name]}"
        distinct[candidate] = None
    return list(distinct)
