"""Validate and clone the user's estimator."""

from typing import Any

from sklearn.base import clone

from heldout.core.errors import HeldoutError
from heldout.scoring.early_stopping import wrap_boosters
from heldout.scoring.steps import iter_estimators


def clone_with_seed(model: Any, seed: int) -> Any:
    """Clone `model` with its boosters wrapped, and set every unset `random_state` to `seed`."""
    methods = ("get_params", "fit", "predict")
    if not all(hasattr(type(model), method) for method in methods):
        description = (
            f"the class {model.__name__}" if isinstance(model, type) else type(model).__name__
        )
        raise HeldoutError(
            f"The model must be a scikit-learn estimator that predicts, like Ridge(), "
            f"not {description}."
        )
    model = clone(wrap_boosters(model))
    for step in iter_estimators(model):
        if step.get_params(deep=False).get("random_state", seed) is None:
            step.set_params(random_state=seed)
    return model
