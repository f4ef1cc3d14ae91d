"""The syntax of keys: a column name, or several joined by "+" that form one composite key.

A column whose name contains "+" takes precedence over the composite reading. Names match
regardless of letter case and surrounding whitespace, unless that is ambiguous.
"""

from collections.abc import Collection, Iterable
from numbers import Integral
from typing import Any

from heldout.core.errors import HeldoutError
from heldout.tables.table import Table, find_column

_SEPARATOR = "+"


def format_key(columns: Iterable[str]) -> str:
    return _SEPARATOR.join(columns)


def split_key(key: Any) -> list[Any]:
    """Split `key` by syntax alone. Prefer `parse_key` wherever the column names are known."""
    return [*key.split(_SEPARATOR)] if isinstance(key, str) else [key]


def parse_key(key: Any, columns: Collection[Any], source_name: str) -> tuple[Any, ...]:
    """Return the members of `columns` that `key` names, or raise a `HeldoutError`."""
    if key in columns:
        return (key,)
    by_text = {str(name): name for name in columns}
    try:
        return (by_text[find_column(key, by_text, source_name)],)
    except HeldoutError:
        if "," in str(key) and {name.strip() for name in key.split(",")} <= by_text.keys():
            raise HeldoutError(
                f"{key!r} is several columns. Join them with + if they are one key together; "
                "for separate keys, name each on its own."
            ) from None
        if len(parts := split_key(key)) == 1:
            raise
    return tuple(by_text[find_column(part, by_text, source_name)] for part in parts)


def match_key(key: Any, columns: Collection[Any]) -> tuple[Any, ...]:
    """Like `parse_key`, but return an empty tuple if `key` does not resolve."""
    try:
        return parse_key(key, columns, "")
    except HeldoutError:
        return ()


def resolve_key_columns(table: Table, key: str) -> tuple[str, ...]:
    return parse_key(key, table.fields, table.source_name)


def get_columns_to_read(keys: Collection[Any]) -> list[Any] | None:
    """Return the `columns` for `open_table`: None (all) if only the header can resolve a key."""
    return None if any(len(split_key(key)) > 1 for key in keys) else list(keys) or None


def to_key_tuple(keys: Any) -> tuple[Any, ...]:
    """Normalize None, one key or a list of keys to a tuple without duplicates."""
    if keys is None:
        return ()
    keys = keys if isinstance(keys, list | tuple) else (keys,)
    for key in keys:
        if not isinstance(key, str | Integral):
            raise HeldoutError(
                f"A key is a column's name or position, not a {type(key).__name__}. "
                "Pass an array of ids as groups= where you split or fit."
            )
    return tuple(dict.fromkeys(keys))
