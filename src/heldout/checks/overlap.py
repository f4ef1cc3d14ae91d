"""Messages on group and time overlap, shared by `audit` and `check`."""

from collections.abc import Sequence

from heldout.core.report import Finding, Passed
from heldout.core.text import format_count, format_names
from heldout.keys.group import GroupKey
from heldout.keys.horizon import LabelHorizon
from heldout.profiling.effect import Effect
from heldout.rules.group_overlap import GROUP_OVERLAP
from heldout.rules.time_overlap import TIME_OVERLAP


def format_row_share(
    count: int, total: int, noun: str, singular: str = "", plural: str = ""
) -> str:
    """Format "3 of 40 test rows are", given the `singular` and `plural` verb."""
    prefix = "All" if count == total > 1 else f"{count:,} of"
    return f"{prefix} {total:,} {noun} {singular if count == 1 else plural}".strip()


def describe_group_overlap(
    key: GroupKey, overlap_count: int, test_row_count: int, group_count: int
) -> Finding:
    subject = format_row_share(
        overlap_count, test_row_count, "test rows", "shares its", "share their"
    )
    groups = format_count(group_count, "such group")
    return Finding(
        GROUP_OVERLAP.id,
        "leak",
        f"{subject} {key.description} with training rows ({groups}).",
        f"Split by {key.description}, so that each group is wholly in training or wholly in test.",
        key.columns,
        overlap_count,
    )


def describe_effect(effect: Effect, uses_features: bool, remedy: str) -> str:
    model = "a simple model" if uses_features else "a simple model without the features"
    digits = 2 if effect.drop >= 0.02 else 4
    return (
        f"{remedy} lowers the R2 of {model} from {effect.score:z.{digits}f} "
        f"to {effect.honest_score:z.{digits}f}."
    )


def describe_disjoint_groups(key: GroupKey) -> Passed:
    return Passed(GROUP_OVERLAP.id, f"No {key.description} is in both training and test.", "exact")


def describe_time_overlap(
    columns: Sequence[str], overlap_count: int, test_row_count: int
) -> Finding:
    subject = format_row_share(overlap_count, test_row_count, "test rows", "is", "are")
    return Finding(
        TIME_OVERLAP.id,
        "leak",
        f"{subject} not later than the last training row, by {format_names(columns)}.",
        "Train on earlier rows and test on later ones.",
        tuple(columns),
        overlap_count,
    )


def describe_forward_split(columns: Sequence[str]) -> Passed:
    detail = f"By {format_names(columns)}, every test row is later than all of its training rows."
    return Passed(TIME_OVERLAP.id, detail, "exact")


def describe_horizon_overlap(
    time: str, horizon: LabelHorizon, overlap_count: int, test_row_count: int
) -> Finding:
    subject = format_row_share(overlap_count, test_row_count, "test rows", "is", "are")
    return Finding(
        TIME_OVERLAP.id,
        "leak",
        f"{subject} not later than the last training label, which is known "
        f"{horizon.describe(time)}.",
        "Leave out the training rows whose label is not known before the first test row.",
        (time, *horizon.columns),
        overlap_count,
    )


def describe_respected_horizon(time: str, horizon: LabelHorizon) -> Passed:
    detail = (
        f"By {time}, every test row is later than all of its training labels, which are known "
        f"{horizon.describe(time)}."
    )
    return Passed(TIME_OVERLAP.id, detail, "exact")
