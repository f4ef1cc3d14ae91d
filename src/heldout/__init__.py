"""Find data leakage in tables, scripts and notebooks, and get the honest validation score."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from heldout import features
    from heldout.auditing.api import audit
    from heldout.auditing.decontamination import decontaminate
    from heldout.code.static.api import lint
    from heldout.core.errors import HeldoutError, LeakError
    from heldout.core.report import Finding, Report
    from heldout.features.encoder import TargetEncoder
    from heldout.features.lookahead.api import check_lookahead
    from heldout.integrations.ipython_extension import (
        load_ipython_extension,
        unload_ipython_extension,
    )
    from heldout.scoring.evaluation import evaluate
    from heldout.splitting.drop_keys import DropKeys
    from heldout.splitting.folds import Folds
    from heldout.splitting.holdout import split
    from heldout.store.checklist import check
    from heldout.store.loading import load
    from heldout.store.saving import save
    from heldout.tables.api import read

__all__ = [
    "DropKeys",
    "Finding",
    "Folds",
    "HeldoutError",
    "LeakError",
    "Report",
    "TargetEncoder",
    "audit",
    "check",
    "check_lookahead",
    "decontaminate",
    "evaluate",
    "features",
    "lint",
    "load",
    "load_ipython_extension",
    "read",
    "save",
    "split",
    "unload_ipython_extension",
]
__version__ = "0.1.0"

# Names load on first use, so that `--help` and `lint` never pay for scikit-learn or DuckDB.
_MODULES_BY_NAME = {
    "DropKeys": "splitting.drop_keys",
    "Finding": "core.report",
    "Folds": "splitting.folds",
    "HeldoutError": "core.errors",
    "LeakError": "core.errors",
    "Report": "core.report",
    "TargetEncoder": "features.encoder",
    "audit": "auditing.api",
    "check": "store.checklist",
    "check_lookahead": "features.lookahead.api",
    "decontaminate": "auditing.decontamination",
    "evaluate": "scoring.evaluation",
    "lint": "code.static.api",
    "load": "store.loading",
    "load_ipython_extension": "integrations.ipython_extension",
    "read": "tables.api",
    "save": "store.saving",
    "split": "splitting.holdout",
    "unload_ipython_extension": "integrations.ipython_extension",
}


def __getattr__(name: str) -> Any:
    if name == "features":
        return import_module("heldout.features")
    if name in _MODULES_BY_NAME:
        return getattr(import_module(f"heldout.{_MODULES_BY_NAME[name]}"), name)
    raise AttributeError(f"module 'heldout' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
