"""Decoding of stored values into texts, image sources and vectors."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.tables.engines.base import Array

_MESSAGE_KEYS = ("content", "value", "text", "parts")
_ROLE_KEYS = {"role", "from", "speaker", "author", "type"}
_DATA_URL = re.compile(r"data:image/[\w.+-]+;base64,")


def parse_nested(value: Any) -> Any:
    """Parse a JSON or Python array or object that a text format stores as a string."""
    if not (isinstance(value, str) and value[:1] in ("[", "{") and value[-1] in "]}"):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        pass
    if value[0] == "[" and re.fullmatch(r"[-+.\deE\s]+", value[1:-1]):
        # NumPy prints an array without commas.
        return _parse_numbers(value)
    import ast

    try:
        return ast.literal_eval(value)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return value


def _parse_numbers(text: str) -> Any:
    try:
        return [float(token) for token in text[1:-1].split()]
    except ValueError:
        return text


def is_message(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and not _ROLE_KEYS.isdisjoint(value)
        and any(key in value for key in _MESSAGE_KEYS)
    )


def flatten_text(value: Any) -> str | None:
    """Join the strings in `value` by line breaks. A chat message contributes its content only."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, dict):
        keys = [key for key in _MESSAGE_KEYS if key in value] if is_message(value) else value
        value = [value[key] for key in keys if key not in _ROLE_KEYS]
    if isinstance(value, list | tuple):
        return "\n".join(filter(None, map(flatten_text, value))) or None
    # JSON can encode a lone surrogate, which UTF-8 cannot.
    return value.encode(errors="replace").decode() if isinstance(value, str) else None


def decode_source(value: Any) -> str | bytes | None:
    """Return the bytes or the path in `value`, which may be a struct of "bytes" and "path"."""
    value = parse_nested(value)
    if isinstance(value, dict):
        value = value.get("bytes") or value.get("path")
    if isinstance(value, str) and (prefix := _DATA_URL.match(value)):
        import binascii

        try:
            return binascii.a2b_base64(value[prefix.end() :])
        except ValueError:
            return value.encode()
    if isinstance(value, str):
        return value.strip() or None
    return value if isinstance(value, bytes) else None


def resolve_source(value: Any, directory: Path) -> Path | bytes | None:
    source = decode_source(value)
    return directory / source if isinstance(source, str) else source


def decode_vectors(values: Any, dimension: int, name: str) -> tuple[Array, Array]:
    """Return the indices of the non-empty vectors in a PyArrow array, and their float32 matrix."""
    import pyarrow as pa
    import pyarrow.compute as pc

    try:
        if not pa.types.is_nested(values.type):
            parsed = [parse_nested(v and v.strip()) or None for v in values.to_pylist()]
            values = pa.array(parsed, pa.list_(pa.float64()))
        lengths = pc.list_value_length(values).fill_null(0).to_numpy()
        numbers = values.flatten().to_numpy(zero_copy_only=False).astype(np.float32)
    except (pa.ArrowException, ValueError, TypeError, AttributeError) as error:
        raise HeldoutError(
            f"The embedding column {name!r} holds a value that is not a list of numbers."
        ) from error
    indices = np.flatnonzero(lengths)
    if len(other := lengths[indices][lengths[indices] != dimension]):
        raise HeldoutError(
            f"The embedding column {name!r} holds vectors of {dimension} and of {other[0]} "
            "numbers: give them one length, or leave the column out with --drop."
        )
    return indices, numbers.reshape(len(indices), dimension)
