"""Resolve `--model MODULE:NAME` to an estimator."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from heldout.core.errors import HeldoutError


def import_model(reference: str) -> Any:
    """NAME is an estimator, or a class or function that returns one when called with no arguments.

    MODULE is a module name, also of the working directory, or the path of a Python file.
    """
    module, _, name = reference.rpartition(":")
    if not (module and name):
        raise HeldoutError(f"--model must be MODULE:NAME, such as train:model, not {reference!r}.")
    directory = Path.cwd()
    if module.endswith(".py"):
        directory, module = Path(module).resolve().parent, Path(module).stem
    sys.path.insert(0, str(directory))
    try:
        # Standard output is reserved for the report.
        with redirect_stdout(sys.stderr):
            model = resolve_name(f"{module}:{name}")
            is_factory = isinstance(model, type) or (callable(model) and not hasattr(model, "fit"))
            return model() if is_factory else model
    except (Exception, SystemExit) as error:
        raise HeldoutError(
            f"--model {reference} could not be loaded ({type(error).__name__}: {error})."
        ) from error
    finally:
        sys.path.remove(str(directory))
