"""An estimator that tells which rows it learned from and which it was asked about."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin


class Spy(RegressorMixin, BaseEstimator):
    """The first column of X must hold each row's number."""

    log = None

    def __init__(self, setting=0):
        self.setting = setting

    def fit(self, X, y):
        self.rows_, self.columns_ = _get_row_ids(X), list(getattr(X, "columns", ()))
        return self

    def predict(self, X):
        Spy.log.append((self.rows_, _get_row_ids(X), self.columns_))
        return _get_row_ids(X).astype(float)


def _get_row_ids(X):
    return np.asarray(X)[:, 0].astype(int)


def start_recording():
    Spy.log = []
    return Spy.log
