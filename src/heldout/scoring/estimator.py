"""The estimator that an audit scores: the default model or the user's own."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import cpu_count
from sklearn.pipeline import Pipeline

from heldout.core.errors import HeldoutError
from heldout.profiling.task import Array
from heldout.scoring.cloning import clone_with_seed
from heldout.scoring.cross_validation import CrossValidationResult, CrossValidationSpec
from heldout.scoring.dataset import select_features
from heldout.scoring.default_model import get_default_model_name, make_default_model
from heldout.scoring.encoding import EncodedRows, encode_columns
from heldout.scoring.inputs import fit_without_columns
from heldout.scoring.keys import Fold, FoldKeys
from heldout.scoring.metrics import Metric
from heldout.scoring.outputs import Target

# Trees are grown from Python, so more threads only contend for the GIL.
_MAX_THREADS = 3


class AuditEstimator:
    """`keys` are withheld from the user's `model`. `ids` are numeric identifier columns."""

    def __init__(
        self,
        model: Any,
        features: Mapping[str, Array],
        target: Target,
        metric: Metric,
        keys: Collection[str] = (),
        ids: Collection[str] = (),
    ) -> None:
        self.features = features
        self.is_user_model = model is not None
        self.keys = [name for name in keys if name in features and self.is_user_model]
        if self.is_user_model:
            self.name = type(model[-1] if isinstance(model, Pipeline) else model).__name__
            self.spec = CrossValidationSpec(
                clone_with_seed(model, 0), None, target, metric, FoldKeys()
            )
        else:
            self.name = get_default_model_name(target)
            self.columns = encode_columns(features, ids)
            threads = min(cpu_count(), _MAX_THREADS)
            self.spec = CrossValidationSpec(
                make_default_model(target),
                None,
                target.encode_classes(),
                metric,
                FoldKeys(),
                threads,
            )

    def cross_validate(
        self,
        folds: Sequence[Fold],
        keys: FoldKeys,
        dropped: Collection[str] = (),
        pools_r2: bool = False,
    ) -> CrossValidationResult:
        spec = replace(self.spec, keys=keys, pools_r2=pools_r2)
        feature_names = [
            name for name in self.features if name not in dropped and name not in self.keys
        ]
        if not feature_names:
            return spec.cross_validate_baseline(folds)
        if not self.is_user_model:
            rows = np.arange(len(spec.target.values))
            units = rows if keys.groups is None else keys.groups
            return replace(
                spec,
                X=EncodedRows.from_columns([self.columns[n] for n in feature_names], units),
                data=self.features,
            ).cross_validate(folds)

        def fit(removed: set[str], masked: set[str]) -> CrossValidationResult:
            X = select_features(self.features, removed, masked)
            return replace(spec, X=X, data=self.features).cross_validate(folds)

        try:
            # Masked columns would trigger warnings about constant features.
            with warnings.catch_warnings(action="ignore" if dropped else None):
                return fit_without_columns(set(self.features) - set(feature_names), spec.model, fit)
        except HeldoutError:
            raise
        except Exception as error:
            reason = next(iter(str(error).strip().splitlines()), "").rstrip(".")
            raise HeldoutError(f"{self.name} failed ({type(error).__name__}: {reason}).") from error
