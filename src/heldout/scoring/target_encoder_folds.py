"""Inner folds for the `TargetEncoder` of scikit-learn before 1.9, which takes no splitter."""

from typing import Any, Self

import numpy as np
import sklearn
from sklearn.preprocessing import TargetEncoder

from heldout.profiling.task import Array
from heldout.scoring.rows import take_rows

_ACCEPTS_SPLITTER = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 9)


def enable_splitter(step: Any) -> None:
    """Let `step`, a clone that heldout owns, accept a splitter as `cv`."""
    if type(step) is TargetEncoder and not _ACCEPTS_SPLITTER:
        step.__class__ = SplitterTargetEncoder


class SplitterTargetEncoder(TargetEncoder):
    def fit(self, X: Any, y: Any) -> Self:
        self.encoder_ = self._make_encoder().fit(X, y)
        return self

    def transform(self, X: Any) -> Array:
        return np.asarray(self.encoder_.transform(X))

    def fit_transform(self, X: Any, y: Any) -> Array:
        encoded, y = self.fit(X, y).transform(X).copy(), np.asarray(y)
        for train, test in self.cv.split(X, y):
            encoder = self._make_encoder(target_type=self.encoder_.target_type_)
            encoded[test] = encoder.fit(take_rows(X, train), y[train]).transform(take_rows(X, test))
        return encoded

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return self.encoder_.get_feature_names_out(input_features)

    def _make_encoder(self, **overrides: Any) -> TargetEncoder:
        return TargetEncoder(**self.get_params(deep=False) | {"cv": 2} | overrides)
