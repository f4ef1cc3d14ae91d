"""`heldout.save`: a fitted model with a record of how it was trained."""

import math
import os
from collections.abc import Sequence
from datetime import UTC, datetime
from numbers import Real
from typing import Any

import skops.io
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from heldout.core.atomic import check_output_path
from heldout.core.errors import HeldoutError
from heldout.core.report import Report
from heldout.features.events import flatten_keys
from heldout.keys.parsing import match_key
from heldout.store.archive import get_fingerprint_path, write_archive
from heldout.store.introspection import (
    are_outputs_equal,
    compute_outputs,
    sample_model_input,
    summarize_model,
)
from heldout.store.record import ModelRecord, SavedAudit, SavedFinding, SavedScore, build_dataclass
from heldout.store.serialization import get_module_names, serialize_model
from heldout.store.training import TrainingTable
from heldout.store.versions import find_distributions, get_installed_versions
from heldout.tables.loading import ReadOptions, open_table


def save(
    model: Any,
    path: str | os.PathLike[str],
    train: Any = None,
    target: str | None = None,
    group: str | Sequence[str] | None = None,
    time: str | None = None,
    *,
    gap: Any = None,
    label_end: str | None = None,
    score: Any = None,
    audit: Report | None = None,
    fingerprints: str | os.PathLike[str] | None = None,
    **read_options: Any,
) -> None:
    """Write a fitted model, without pickle, with the record that `heldout.check` reads.

    Parameters
    ----------
    model : estimator
        A fitted scikit-learn estimator or pipeline.
    path : path
        The model file. It holds no fingerprints of the training data.
    train : path or table, optional
        The training data. Fingerprints of its rows and groups go to a second, owner-only file.
    target : str, optional
        The target column of `train`.
    group : str or list of str, optional
        The group keys of `train`. By default those of `score`.
    time : str, optional
        The time key of `train`. By default that of `score`.
    gap : str, timedelta or float, optional
        How long after its time, or its `label_end`, a label is known. By default that of `score`.
    label_end : str, optional
        The column with the time at which each label is known. By default that of `score`.
    score : Score or float, optional
        The result of `heldout.evaluate`.
    audit : Report, optional
        The result of `heldout.audit`. Only its rule ids, column names and counts are stored.
    fingerprints : path, optional
        The fingerprint file. By default `<path>.fingerprints`.
    **read_options
        `encoding`, `header`, `date_format` and `sheet`, for a `train` file.

    Examples
    --------
    >>> import os
    >>> import heldout
    >>> from sklearn.linear_model import LinearRegression
    >>> train = {"customer": ["a", "b", "c"], "x": [1.5, 2.5, 4.0], "y": [3, 5, 8]}
    >>> model = LinearRegression().fit([[1.5], [2.5], [4.0]], train["y"])
    >>> heldout.save(model, "model.heldout", train, target="y", group="customer")
    >>> os.path.exists("model.heldout.fingerprints")
    True
    """
    _validate_model(model, path)
    check_output_path(path, [train])
    fingerprint_path = get_fingerprint_path(path, fingerprints)
    options = ReadOptions(**read_options)
    saved_score, saved_audit = _summarize_score(score), _summarize_audit(audit)
    training = rows = None
    if train is not None:
        if fingerprints is None and os.path.exists(path) and not os.path.isfile(path):
            raise HeldoutError(f"{path} is a pipe or device: give fingerprints= a path.")
        check_output_path(fingerprint_path, [train])
        if os.path.realpath(fingerprint_path) == os.path.realpath(path):
            raise HeldoutError("fingerprints= must be another file than the model.")
        table = open_table(train, options, source_name="the training table")
        score_keys = saved_score or SavedScore(None)
        score_groups = [name for name in score_keys.group or () if match_key(name, table.fields)]
        if not time and score_keys.time and match_key(score_keys.time, table.fields):
            time = score_keys.time
        if time and time == score_keys.time:
            gap = score_keys.gap if gap is None else gap
            if label_end is None and match_key(score_keys.label_end, table.fields):
                label_end = score_keys.label_end
        groups = flatten_keys(group) or score_groups
        training = TrainingTable(table, target, groups, time, gap, label_end)
        rows = sample_model_input(model, train, training)
    elif flatten_keys(target, group, time, label_end) or gap is not None or fingerprints:
        raise HeldoutError(
            "target, group, time, gap, label_end and fingerprints need train=, which was not given."
        )

    serialized_model = _serialize_verified(model, rows)
    findings = audit.get_failing_findings() if audit else ()
    summary = summarize_model(model, training, rows, {c for item in findings for c in item.columns})
    used = [f.name for f in summary.features if summary.named and f.name not in summary.unused]
    training_summary, arrays = training.summarize(used) if training else (None, None)
    built_with = find_distributions(get_module_names(model))
    record = ModelRecord(
        saved=datetime.now(UTC).isoformat(timespec="seconds"),
        versions=get_installed_versions(
            [*built_with, *find_distributions([type(rows).__module__])]
        ),
        built_with=built_with,
        model=summary,
        training=training_summary,
        score=saved_score or _get_audited_score(audit),
        audit=saved_audit,
    )
    write_archive(path, serialized_model, record, arrays, fingerprint_path)


def _validate_model(model: Any, path: Any) -> None:
    if not isinstance(path, str | os.PathLike) or not hasattr(model, "fit"):
        raise HeldoutError("save takes a fitted estimator first, then the path to write.")
    try:
        if isinstance(model, BaseEstimator) and type(model).__module__.startswith("sklearn"):
            check_is_fitted(model)
    except NotFittedError:
        raise HeldoutError("The model is not fitted: call its fit before saving.") from None


def _serialize_verified(model: Any, rows: Any) -> bytes:
    """A model that would not load must fail now, while it can still be saved another way."""
    try:
        data = serialize_model(model)
        restored = skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
        if rows is not None and not are_outputs_equal(
            compute_outputs(model, rows), compute_outputs(restored, rows)
        ):
            raise ValueError("it would predict differently after loading")
    except HeldoutError:
        raise
    except Exception as error:  # skops propagates whatever an object's own methods raise.
        raise HeldoutError(
            f"skops cannot store this model ({str(error).rstrip('.')}), and nothing was written. "
            "Keep fitted state in NumPy arrays, lists and dicts, not in pandas objects."
        ) from error
    return data


def _summarize_score(score: Any) -> SavedScore | None:
    if score is None:
        return None
    if isinstance(score, Real):
        return SavedScore(float(score) if math.isfinite(score) else None)
    if isinstance(score, Report) or not hasattr(score, "fold_scores"):
        raise HeldoutError(
            f"score= takes heldout.evaluate's result or a number, not a {type(score).__name__}."
        )
    return build_dataclass(SavedScore, score.to_dict())


def _get_audited_score(audit: Report | None) -> SavedScore | None:
    if not (audit and (scores := audit.to_dict()["scores"]) and scores["steps"]):
        return None
    metric = f"audited {scores['metric']}"
    return build_dataclass(SavedScore, scores["steps"][-1] | scores, metric=metric)


def _summarize_audit(audit: Any) -> SavedAudit | None:
    if audit is None:
        return None
    if not isinstance(audit, Report):
        raise HeldoutError(f"audit= takes heldout.audit's result, not a {type(audit).__name__}.")
    findings = [
        SavedFinding(f.rule, f.severity, list(f.columns), None if f.rows is None else int(f.rows))
        for f in audit.findings
    ]
    passed = sorted({item.rule for item in audit.passed})
    return SavedAudit(findings, passed, sorted({item.rule for item in audit.unchecked}))
