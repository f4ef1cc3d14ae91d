"""The cross-validation splitter for scikit-learn."""

import warnings
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from inspect import signature
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary

from sklearn.model_selection import BaseCrossValidator

from heldout.core.errors import HeldoutError
from heldout.core.split_summary import FoldDiagram
from heldout.keys.coordinates import parse_coordinates
from heldout.keys.factorize import Array
from heldout.keys.parsing import to_key_tuple
from heldout.splitting.diagram import build_diagram, make_example_input
from heldout.splitting.in_memory import build_array_input
from heldout.splitting.key_lookup import find_column_values, format_missing_key
from heldout.splitting.planning import SplitPlan, plan_split
from heldout.splitting.request import SplitRequest, SplitWarning

# Stored outside the instances, so that a saved model contains nothing derived from the data.
_last_diagrams: "WeakKeyDictionary[Folds, FoldDiagram]" = WeakKeyDictionary()


class Folds(BaseCrossValidator):
    """Cross-validation splitter that prevents group, temporal and spatial leakage.

    Keys are looked up in the columns of X, the levels of its pandas index, and `groups=`. A key
    that is not found is an error; there is no fallback to shuffled folds.

    Parameters
    ----------
    n_splits : int, default=5
        Number of folds.
    group : str, int or list, optional
        A column, "a+b" for a composite key, or a list of these. Rows that share any of these ids
        stay together. An empty list declares the rows independent.
    time : str or int, optional
        A column of dates or numbers, or calendar parts such as "year+month". Every test row is
        later than all training rows of its fold.
    gap : str, timedelta or number, optional
        Training ends more than this long before the test period, for example "7d". A number if
        `time` is numeric.
    window : str, timedelta or number, optional
        Length of a sliding training period. By default the training period expands.
    label_end : str or int, optional
        The column with the time at which each label became known. A row trains only if that is
        before the test period.
    cutoff : str, date or number, optional
        The time at which the first test period starts, for example "2024-06-01".
    horizon : str, timedelta or number, optional
        Length of each test period, for example "28d". The periods follow one another from
        `cutoff`, or without it end at the last time.
    coordinates : str or pair of str or int, optional
        The latitude and longitude columns in degrees, as "lat,lon" or ("lat", "lon"). Rows stay
        together in spatial blocks, sized by the autocorrelation of y, or without y of X.
    buffer : str, optional
        Training rows within this great-circle distance of a test row are left out of the fold,
        for example "10km".
    stratify : bool or str, default=False
        True to balance the classes or quantiles of y, or the column to balance.
    copies : {"ignore", "exact", "near"}, default="ignore"
        Which duplicate rows of X to keep together.
    random_state : int, RandomState or None, default=0
        The seed.

    Examples
    --------
    >>> from heldout import Folds
    >>> X = {"day": [3, 1, 2, 1, 2, 1]}
    >>> for train, test in Folds(2, time="day").split(X):
    ...     print(train, test)
    [1 3 5] [2 4]
    [1 2 3 4 5] [0]
    """

    __metadata_request__split: ClassVar = {"groups": True}
    _nested = False
    # Instances in saved models can lack these attributes.
    cutoff: Any = None
    horizon: Any = None
    coordinates: Any = None
    buffer: Any = None

    def __init__(
        self,
        n_splits: int = 5,
        *,
        group: Any = None,
        time: Any = None,
        gap: Any = None,
        window: Any = None,
        label_end: Any = None,
        cutoff: Any = None,
        horizon: Any = None,
        coordinates: Any = None,
        buffer: Any = None,
        stratify: bool | str = False,
        copies: str = "ignore",
        random_state: Any = 0,
    ) -> None:
        self.n_splits = n_splits
        self.group = group
        self.time = time
        self.gap = gap
        self.window = window
        self.label_end = label_end
        self.cutoff = cutoff
        self.horizon = horizon
        self.coordinates = coordinates
        self.buffer = buffer
        self.stratify = stratify
        self.copies = copies
        self.random_state = random_state
        self._build_request()

    @property
    def keys(self) -> list[Any]:
        """The keys that determine the folds, and therefore must not be features."""
        return self._build_request().keys

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Compute the folds, and issue each note on them as a `SplitWarning`.

        Parameters
        ----------
        X : table or array-like
            The rows, in memory.
        y : array-like, optional
            The target. Required by `stratify=True`.
        groups : array-like or table, optional
            Group ids, or a table with the keys that X lacks.

        Returns
        -------
        iterator of (ndarray, ndarray)
            The training indices and test indices of each fold.
        """
        plan = self.plan(X, y, groups)
        for note in plan.notes:
            warnings.warn(note, SplitWarning, stacklevel=2)
        return plan.splits()

    def plan(self, X: Any, y: Any = None, groups: Any = None) -> SplitPlan:
        """Like `split`, but return an object with `.splits()`, `.notes` and the `.unused` count."""
        label = self._get_label(X, y)
        request, data = build_array_input(self._build_request(), X, label, groups, y)
        if self.group is None and not request.keys:
            self._check_shuffling_allowed()
        plan = plan_split(request, data)
        _last_diagrams[self] = build_diagram(plan, data)
        return plan

    def show(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Compute the folds of X and return self, which a notebook displays as a diagram."""
        self.plan(X, y, groups)
        return self

    def __sklearn_clone__(self) -> Self:
        """scikit-learn clones the splitter of an estimator that is itself cross-validated."""
        clone = deepcopy(self)
        clone._nested = True
        return clone

    def __repr__(self) -> str:
        arguments = [
            f"{name}={getattr(self, name)!r}"
            for name, parameter in signature(Folds).parameters.items()
            if name == "n_splits" or getattr(self, name) != parameter.default
        ]
        return f"{type(self).__name__}({', '.join(arguments)})"

    def _repr_html_(self) -> str:
        from heldout.render.folds import render_folds

        diagram = _last_diagrams.get(self)
        if is_synthetic := diagram is None:
            groups = to_key_tuple(self.group) or ("block",) * (self.coordinates is not None)
            data = make_example_input(len(groups), self.time is not None)
            request = SplitRequest(min(self.n_splits, 12), groups=groups, time=self.time)
            diagram = replace(build_diagram(plan_split(request, data), data), notes=[])
        return render_folds(diagram, repr(self), str(self.time), is_synthetic)

    def _check_shuffling_allowed(self) -> None:
        if self._nested or not (self.stratify or self.copies != "ignore"):
            raise HeldoutError(
                "Folds has no key, and got no groups=, which scikit-learn does not pass on to a "
                "nested search. Name the key, as in Folds(group='customer'), and keep it in X or "
                "its index. If the rows are independent, say so with group=[]."
            )

    def _get_label(self, X: Any, y: Any) -> Any:
        if isinstance(self.stratify, str):
            if (values := find_column_values(X, self.stratify)) is None:
                raise HeldoutError(format_missing_key(self.stratify, X))
            return values
        if self.stratify and y is None:
            raise HeldoutError("stratify=True needs y. Pass it, or name a column to stratify by.")
        return y if self.stratify else None

    def _build_request(self) -> SplitRequest:
        if self.n_splits is None:
            raise HeldoutError("The number of folds must be 2 or more, not None.")
        if hasattr(self.stratify, "__len__") and not isinstance(self.stratify, str):
            type_name = type(self.stratify).__name__
            raise HeldoutError(f"stratify is True, for y, or a column's name, not a {type_name}.")
        return SplitRequest(
            folds=self.n_splits,
            groups=to_key_tuple(self.group),
            time=self.time,
            label_end=self.label_end,
            gap=self.gap,
            window=self.window,
            copies=self.copies,
            seed=self.random_state,
            cutoff=self.cutoff,
            horizon=self.horizon,
            coordinates=parse_coordinates(self.coordinates),
            buffer=self.buffer,
        )
