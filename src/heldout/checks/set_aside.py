"""Report entries for the candidate keys that discovery did not select."""

from shlex import quote

import numpy as np

from heldout.checks.context import CheckContext
from heldout.checks.discovery import MIN_DISCOVERY_ROWS, Discovery
from heldout.core.text import format_count, format_names
from heldout.profiling import column_names
from heldout.profiling.column import ColumnProfile
from heldout.profiling.key_values import encode_group_key
from heldout.profiling.significance import pair_within_groups
from heldout.profiling.thresholds import MIN_GROUPS_ID

_MAX_NAMED_COLUMNS = 5


def describe_unused_times(context: CheckContext, discovery: Discovery) -> list[str]:
    """Return, for each reason, the time-like columns that it set aside and the option to use."""
    candidates = {name: key for key in discovery.time_candidates for name in key.columns}
    options_by_reason: dict[str, dict[str, None]] = {}
    for column in context.sample.get_columns(context.columns):
        name, key = column.name, candidates.get(column.name)
        is_time_like = column.is_date or column_names.is_time_name(name)
        if name in context.allowed or not (
            key or is_time_like or column_names.is_calendar_part_name(name)
        ):
            continue
        if key and context.target is None:
            reason = "there is no target to show an effect on"
        elif key and len(context.sample) < MIN_DISCOVERY_ROWS:
            reason = f"under {MIN_DISCOVERY_ROWS} rows cannot show an effect"
        elif key:
            reason = "the values may be a feature, and no effect of their order was found"
        elif column_names.is_birth_date_name(name):
            reason = "a birth date is not the time of a row"
        elif column.missing.mean() >= 0.5:
            reason = "most values are missing"
        elif column.distinct_count < 3:
            reason = "there are fewer than 3 different values"
        elif column.is_text:
            reason = "the values are text that was not read as dates"
        else:
            reason = "the values look like a cycle or a duration"
        options_by_reason.setdefault(reason, {})[key.name if key else name] = None
    return [
        f"{format_names([*names], _MAX_NAMED_COLUMNS)} could be the time, but {reason}. "
        f"If the model is for later rows, give `--time {quote(next(iter(names)))}`."
        for reason, names in options_by_reason.items()
    ]


def find_unused_ids(context: CheckContext, discovery: Discovery) -> list[ColumnProfile]:
    """Return the id-like columns with repeated values that no selected key already covers."""
    structure = discovery.structure
    keys = [grouping.key for grouping in structure.groupings]
    used = context.allowed.union(discovery.panel.counters, *(key.columns for key in keys))
    used = used.union(structure.time_key.columns if structure.time_key else ())
    candidates = {key.name for key in discovery.id_candidates if not key.strip_patterns}
    selected_codes = [encode_group_key(key, context.sample) for key in keys]
    unused = []
    for column in context.sample.get_columns(context.columns):
        name = column.name
        has_id_name = column_names.is_id_name(name) or column_names.is_cluster_name(name)
        is_candidate = name in candidates or (has_id_name and (column.is_text or column.is_integer))
        if name in used or not is_candidate or not column.varies or context.table.has_digests(name):
            continue
        first, second = pair_within_groups(np.where(column.missing, -1, column.codes))
        if len(first) and not any(
            (codes[first] == codes[second]).all() for codes in selected_codes
        ):
            unused.append(column)
    return unused[:_MAX_NAMED_COLUMNS]


def describe_unused_id(context: CheckContext, column: ColumnProfile, is_tested: bool) -> str:
    if context.target is None:
        reason = "there is no target to show an effect on"
    elif len(context.sample) < MIN_DISCOVERY_ROWS:
        reason = f"under {MIN_DISCOVERY_ROWS} rows cannot show an effect"
    elif not is_tested or np.count_nonzero(column.counts > 1) < MIN_GROUPS_ID:
        count = format_count(int(np.count_nonzero(column.counts > 1)), "repeated value")
        reason = f"with {count} it may be a category"
    else:
        reason = "keeping its groups apart did not clearly lower a simple model's score"
    option = quote(column.name)
    return (
        f"{column.name} could identify groups, but {reason}. If the model is for new ones, "
        f"`--group {option}` counts the overlap; if not, give `--allow {option}`."
    )
