"""Read stored JSON reports back into `Report` objects."""

import json
import math
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from heldout.core.atomic import StrPath
from heldout.core.errors import HeldoutError
from heldout.core.report import SCHEMA_VERSION, Report

_get_field_types = cache(get_type_hints)


def load_report(path: StrPath) -> Report:
    try:
        document = json.loads(Path(path).read_bytes())
        schema = document["schema"]
        if schema == SCHEMA_VERSION:
            return deserialize(Report, document)
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise HeldoutError(
            f"{path} is not a heldout report. Write one with --format json (for run, add --output)."
        ) from error
    raise HeldoutError(f"{path} has report schema {schema!r}: upgrade heldout to read it.")


def deserialize(annotation: Any, value: Any) -> Any:
    """Convert JSON `value` to type `annotation`, or raise `TypeError`. Extra keys are ignored."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        if value is None and NoneType in arguments:
            return None
        for option in arguments:
            try:
                return deserialize(option, value)
            except TypeError:
                continue
    elif origin is tuple and isinstance(value, list):
        types = [arguments[0]] * len(value) if arguments[-1] is Ellipsis else arguments
        return tuple(deserialize(*pair) for pair in zip(types, value, strict=True))
    elif origin is Literal:
        if value in arguments:
            return value
    elif isinstance(annotation, type) and is_dataclass(annotation) and isinstance(value, dict):
        hints = _get_field_types(annotation)
        stored = [field for field in fields(annotation) if field.name in value]
        # Fields outside `__init__` are converted too, because `kind` selects among evidence types.
        values = {field: deserialize(hints[field.name], value[field.name]) for field in stored}
        return annotation(**{field.name: item for field, item in values.items() if field.init})
    elif annotation is float and isinstance(value, int | float | None):
        return math.nan if value is None else value
    elif origin is None and isinstance(value, annotation):
        return value
    raise TypeError(f"expected {annotation}")
