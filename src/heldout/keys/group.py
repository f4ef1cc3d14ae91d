"""Group keys, which identify the entity that a row belongs to."""

import re
from dataclasses import dataclass, replace

import narwhals as nw

from heldout.core.text import format_names
from heldout.keys.frames import select_key_columns
from heldout.keys.parsing import format_key
from heldout.keys.partitions import KEY
from heldout.tables.engines.base import Frame
from heldout.tables.table import PART, ROW, Table


@dataclass(frozen=True)
class GroupKey:
    """One column, a combination of columns, or a string with `strip_patterns` removed."""

    columns: tuple[str, ...]
    strip_patterns: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """The key in the syntax of `--group`."""
        return format_key(self.columns)

    @property
    def description(self) -> str:
        if len(self.columns) > 1:
            return f"combination of {format_names(self.columns)}"
        return f"id inside {self.columns[0]}" if self.strip_patterns else self.columns[0]

    def extract_id(self, text: str) -> str:
        for pattern in self.strip_patterns:
            text = re.sub(pattern, "", text)
        return text

    def to_frame(self, table: Table) -> Frame:
        """Return ROW, PART and KEY of the rows that have an id."""
        table = select_key_columns(table, self.columns)
        is_null = (table.col(name).is_null() for name in self.columns)
        frame = table.frame.filter(~nw.all_horizontal(is_null, ignore_nulls=False))
        if len(self.columns) > 1:
            fields = [table.fields[name] for name in self.columns]
            return table.engine.with_hashes(frame, {KEY: fields}).select(ROW, PART, KEY)
        if not self.strip_patterns:
            return frame.select(ROW, PART, table.col(self.columns[0]).alias(KEY))
        return frame.select(ROW, PART, self.to_text_expression(table).alias(KEY)).drop_nulls(KEY)

    def to_text_expression(self, table: Table) -> nw.Expr:
        """Return the id as a string, or null where it is missing."""
        parts = (table.col(name).cast(nw.String).fill_null("") for name in self.columns)
        text = nw.concat_str(parts, separator="|")
        for pattern in self.strip_patterns:
            text = text.str.replace_all(pattern, "")
        return nw.when(text != "|" * (len(self.columns) - 1)).then(text)


def add_group_column(table: Table, key: GroupKey) -> tuple[Table, str]:
    """Return a table that has the ids of `key` in one column, and that column's name."""
    if not key.strip_patterns and len(key.columns) == 1:
        return table, key.name
    name, field = key.description if key.strip_patterns else key.name, f"derived{len(table.fields)}"
    frame = table.frame.with_columns(key.to_text_expression(table).alias(field))
    return replace(table, frame=frame, fields={**table.fields, name: field}), name
