"""Traversal of a fitted model's object graph, and its serialization with skops."""

import copy
from collections.abc import Iterator
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any
from zipfile import ZIP_DEFLATED

import numpy as np
import skops.io
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer

from heldout.core.errors import HeldoutError

Owners = tuple[Any, ...]


def walk_objects(model: Any) -> Iterator[tuple[Any, Owners]]:
    """Yield every object in `model` with its two nearest enclosing estimators, nearest first."""
    seen: set[tuple[int, ...]] = set()
    pending: list[tuple[Any, Owners]] = [(model, ())]
    while pending:
        item, owners = pending.pop()
        key = (id(item), *map(id, owners))
        if isinstance(item, str | int | float | None) or key in seen:
            continue
        seen.add(key)
        yield item, owners
        if isinstance(item, BaseEstimator):
            owners = (item, *owners[:1])
        pending.extend((child, owners) for child in get_children(item))


def get_module_names(model: Any) -> set[str]:
    return {str(_get_definition(item).__module__) for item, _ in walk_objects(model)}


def _get_definition(item: Any) -> Any:
    return item if isinstance(item, type | FunctionType) else type(item)


def serialize_model(model: Any) -> bytes:
    replacements: dict[int, Any] = {}
    for item, owners in walk_objects(model):
        _check_importable(item)
        replacements |= _get_replacements(item, owners)
    portable = copy.deepcopy(model, replacements) if replacements else model
    return skops.io.dumps(portable, compression=ZIP_DEFLATED, compresslevel=1)


def get_children(item: Any) -> list[Any]:
    if isinstance(item, type | ModuleType | FunctionType):
        return []
    if isinstance(item, np.ndarray):
        return list(item.flat) if item.dtype == object else []
    if isinstance(item, partial):
        return [item.func, item.args, item.keywords]
    if isinstance(item, MethodType):
        return [item.__self__]
    children = list(item.values() if isinstance(item, dict) else ())
    children += item if isinstance(item, list | tuple | set) else ()
    return [*children, *getattr(item, "__dict__", {}).values()]


def _check_importable(item: Any) -> None:
    definition = _get_definition(item)
    if "<" in definition.__qualname__ and not definition.__module__.startswith(("scipy", "pandas")):
        raise HeldoutError(
            f"The model holds {definition.__qualname__}, which cannot be imported by name. "
            "Define it with def or class at the top level of a module."
        )


def _get_replacements(item: Any, owners: Owners) -> dict[int, Any]:
    """Return a deepcopy memo with equivalents of common parameters that skops cannot store."""
    is_column_spec = bool(owners) and isinstance(owners[0], ColumnTransformer)
    if is_column_spec and type(item).__module__.startswith("pandas") and hasattr(item, "tolist"):
        return {id(item): item.tolist()}
    if hasattr(item, "param_distributions") and hasattr(item, "cv_results_"):
        distributions = (
            child for child, _ in walk_objects(item.param_distributions) if hasattr(child, "rvs")
        )
        if next(distributions, None):
            candidates = item.cv_results_["params"]
            return {
                id(item.param_distributions): [{k: [v] for k, v in p.items()} for p in candidates]
            }
    return {}
