"""XGBoost's and LightGBM's estimators, which their own parsers restore from the native model."""

import io
import json
from collections.abc import Iterator
from typing import Any
from zipfile import ZipFile

import numpy as np

from heldout.store.serialization import get_children, walk_objects

_TYPES_BY_MODULE = {
    "xgboost.core": "Booster",
    "xgboost.sklearn": "XGBClassifier XGBRanker XGBRegressor XGBRFClassifier XGBRFRegressor",
    "lightgbm.basic": "Booster",
    "lightgbm.sklearn": "LGBMClassifier LGBMModel LGBMRanker LGBMRegressor",
}
BOOSTER_TYPES = frozenset(
    f"{module}.{name}" for module, names in _TYPES_BY_MODULE.items() for name in names.split()
)
_PACKAGES = {module.partition(".")[0] for module in _TYPES_BY_MODULE}
_IO_METHODS = {"dump_model", "load_model", "save_model", "set_network"}


def has_only_booster_instances(content: bytes) -> bool:
    """Return whether a skops file has no class, function or bound method of these libraries.

    Those could be called with the file's arguments, and some of them write files.
    """
    with ZipFile(io.BytesIO(content)) as archive:
        schema = json.loads(archive.read("schema.json"))
    return all(
        node.get("__loader__") == "ObjectNode"
        for node in _iter_nodes(schema)
        if any(isinstance(v, str) and v.partition(".")[0] in _PACKAGES for v in node.values())
    )


def names_io_method(model: Any) -> bool:
    """Return whether a string in `model` names a booster's I/O method.

    Some meta-estimators of scikit-learn call the method that an attribute names.
    """
    return any(
        isinstance(child, str) and child in _IO_METHODS
        for item, _ in walk_objects(model)
        for child in (item.flat if _is_text_array(item) else get_children(item))
    )


def _is_text_array(item: Any) -> bool:
    return isinstance(item, np.ndarray) and item.dtype.kind == "U"


def _iter_nodes(schema: Any) -> Iterator[dict[str, Any]]:
    pending = [schema]
    while pending:
        if isinstance(item := pending.pop(), dict):
            yield item
            pending += item.values()
        elif isinstance(item, list):
            pending += item
