"""The saved label horizon, compared with a score's and with the arguments of `check`."""

from dataclasses import replace
from typing import Any

from heldout.keys.durations import parse_duration
from heldout.store.record import ModelRecord, SavedScore, TrainingSummary


def get_saved_horizon(training: TrainingSummary) -> dict[str, Any]:
    options = {"gap": training.gap, "label_end": training.label_end}
    return {name: value for name, value in options.items() if value is not None}


def override_horizon(record: ModelRecord, gap: Any, label_end: str | None) -> ModelRecord:
    """Return the record with the given options in place of the saved ones."""
    if (training := record.training) is None or (gap is None and label_end is None):
        return record
    from heldout.keys.horizon import normalize_gap
    from heldout.keys.parsing import match_key
    from heldout.splitting.request import check_no_durations

    if len(training.time_weights) > 1:
        check_no_durations(training.time, gap, label_end)
    if gap is not None and training.time and training.period:
        training = replace(training, gap=normalize_gap(gap, training.time, _is_datetime(training)))
    if label_end is not None and not match_key(label_end, [training.label_end or ""]):
        training = replace(training, label_end=label_end, last_label_end=None)
    return replace(record, training=training)


def find_ignored_horizon(training: TrainingSummary, score: SavedScore) -> str | None:
    """Return the saved option, as a keyword argument, that the score's folds did not respect."""
    if training.label_end and (score.label_end or "").casefold() != training.label_end.casefold():
        return f"label_end={training.label_end!r}"
    if training.gap and get_gap_length(training, score.gap) < get_gap_length(
        training, training.gap
    ):
        return f"gap={training.gap!r}"
    return None


def get_gap_length(training: TrainingSummary, gap: Any) -> float:
    return parse_duration(gap or 0, "gap", training.time, _is_datetime(training))


def _is_datetime(training: TrainingSummary) -> bool:
    return bool(training.period and isinstance(training.period[1], str))
