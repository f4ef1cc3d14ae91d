"""The steps of a fitted model, and which input columns reach its final estimator."""

import warnings
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from heldout.features.lookahead.columns import to_comparable_columns
from heldout.profiling.column_names import is_id_name
from heldout.splitting.drop_keys import DropKeys
from heldout.store.record import ModelSummary, SavedFeature
from heldout.store.serialization import walk_objects
from heldout.store.training import TrainingTable
from heldout.tables.to_native import take_rows

_SAMPLE_ROW_COUNT = 200
_OUTPUT_METHODS = ("predict_proba", "decision_function", "predict", "transform")


def get_feature_names(model: Any, training: TrainingTable | None) -> list[str]:
    """Return `feature_names_in_`, or else the table's columns if their count matches."""
    if hasattr(model, "feature_names_in_"):
        return list(map(str, model.feature_names_in_))
    if training is None:
        return []
    names = [name for name in training.kinds if name != training.target]
    without_keys = [name for name in names if name not in training.keys]
    feature_count = getattr(model, "n_features_in_", None)
    return next((option for option in (without_keys, names) if len(option) == feature_count), [])


def sample_model_input(model: Any, train: Any, training: TrainingTable) -> Any:
    """Return a few training rows in the form that `model` accepts, or None if that fails."""
    try:
        indices = np.sort(training.sample.rows[:_SAMPLE_ROW_COUNT])
        rows = take_rows(train, training.table, indices)
        names = get_feature_names(model, training)
        if isinstance(rows, dict):
            rows = np.column_stack([rows[name] for name in names])
        else:
            frame = nw.from_native(rows)
            frame = (frame.collect("pandas") if isinstance(frame, nw.LazyFrame) else frame)[names]
            rows = frame.to_native() if hasattr(model, "feature_names_in_") else frame.to_numpy()
        outputs = [compute_outputs(model, rows) for _ in range(2)]
        return rows if are_outputs_equal(*outputs) else None
    except Exception:  # `model` is user code, and may expect another input than `train`.
        return None


def compute_outputs(model: Any, rows: Any) -> Any:
    method = next(name for name in _OUTPUT_METHODS if hasattr(model, name))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return getattr(model, method)(rows)


def are_outputs_equal(first: Any, second: Any) -> bool:
    if sparse.issparse(first):
        return bool(first.shape == second.shape and not (first != second).nnz)
    tables = (np.hstack(item) if isinstance(item, list) else item for item in (first, second))
    old, new = (to_comparable_columns(table) for table in tables)
    # A forest adds up its trees in whatever order its threads finish.
    return old.keys() == new.keys() and all(
        np.allclose(old[name].values, new[name].values, 1e-12, 1e-15, True) for name in old
    )


def summarize_model(
    model: Any, training: TrainingTable | None, rows: Any, flagged_columns: Collection[str]
) -> ModelSummary:
    names, kinds = get_feature_names(model, training), training.kinds if training else {}

    def must_trace(name: str) -> bool:
        if training and name in kinds:
            return name in (training.target, training.horizon.label_end) or training.is_identifier(
                name
            )
        return is_id_name(name)

    steps, final = _unwrap_pipeline(model)
    inner_pipelines = [item for item, _ in walk_objects(final) if isinstance(item, Pipeline)]
    preprocessors = [
        *steps,
        *(step for item in inner_pipelines for step in _unwrap_pipeline(item)[0]),
    ]
    is_used = partial(
        _reaches_estimator, names=names, steps=[*steps, *[final] * bool(inner_pipelines)], rows=rows
    )
    default_names = [f"x{index}" for index in range(getattr(model, "n_features_in_", 0))]
    return ModelSummary(
        estimator=type(final).__name__,
        preparation=sorted(
            {
                type(item).__name__
                for item, _ in walk_objects(preprocessors)
                if _is_preprocessor(item)
            }
        ),
        features=[SavedFeature(name, kinds.get(name)) for name in names or default_names],
        named=bool(names),
        identifiers={name: is_used(name) for name in filter(must_trace, names)},
        unused=[name for name in names if name in flagged_columns and is_used(name) is False],
    )


def _is_preprocessor(item: Any) -> bool:
    """Containers, `DropKeys` and identity transformers do not count."""
    is_identity = isinstance(item, FunctionTransformer) and item.func is None
    is_container = isinstance(item, Pipeline | ColumnTransformer | FeatureUnion | DropKeys)
    return hasattr(item, "transform") and hasattr(item, "fit") and not (is_identity or is_container)


def _unwrap_pipeline(model: Any) -> tuple[list[Any], Any]:
    """Return the transformers and the final estimator."""
    if hasattr(model, "best_estimator_"):
        return _unwrap_pipeline(model.best_estimator_)
    if not isinstance(model, Pipeline):
        return [], model
    *earlier, last = (step for _, step in model.steps)
    # A sampler has no transform: it acts in training only.
    transformers = [step for step in earlier if hasattr(step, "transform")]
    steps, final = _unwrap_pipeline(last)
    return [*transformers, *steps], final


def _reaches_estimator(
    name: str, names: Sequence[str], steps: Sequence[Any], rows: Any
) -> bool | None:
    """Return whether shuffling column `name` changes the output of `steps`; None if unknown."""
    if not steps:
        return True
    try:
        if rows is None:
            return _trace_by_name(name, names, steps)
        results = [rows, _shuffle_column(rows, name, names.index(name))]
        if are_outputs_equal(*results):
            return None
        for step in steps:
            results = [compute_outputs(step, result) for result in results]
        return not are_outputs_equal(*results)
    except Exception:  # `steps` are user code, and may lack `get_feature_names_out`.
        return None


def _trace_by_name(name: str, names: Sequence[str], steps: Sequence[Any]) -> bool | None:
    """Trace column `name` through `get_feature_names_out`; None if a step renames columns."""
    for step in steps:
        output_names = list(step.get_feature_names_out(names))
        if not any(_derives_from(output, name) for output in output_names):
            stems = {output.rpartition("__")[2] for output in output_names} - {*names}
            is_traceable = all(any(_derives_from(stem, other) for other in names) for stem in stems)
            return False if is_traceable else None
        names = output_names
    return True


def _derives_from(output: str, name: str) -> bool:
    """For example, scaler__age derives from age, and onehot__plan_basic from plan."""
    return f"__{name}_" in f"__{output}_"


def _shuffle_column(rows: Any, name: str, index: int) -> Any:
    order = np.random.default_rng(0).permutation(len(rows))
    if isinstance(rows, np.ndarray):
        shuffled = rows.copy()
        shuffled[:, index] = rows[order, index]
        return shuffled
    frame = nw.maybe_reset_index(nw.from_native(rows, eager_only=True))
    return frame.with_columns(nw.maybe_reset_index(frame[name][order])).to_native()
