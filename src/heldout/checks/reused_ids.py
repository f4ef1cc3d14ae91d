"""Ids that are issued again in each year, and so identify an entity only with the year."""

from collections.abc import Sequence

from heldout.checks.context import CheckContext
from heldout.checks.group_discovery import Grouping, find_groupings
from heldout.keys.group import GroupKey
from heldout.profiling import column_names
from heldout.profiling.effect import measure_key_effect
from heldout.profiling.key_values import encode_group_key
from heldout.profiling.significance import pair_within_groups

_PERIOD_WORDS = frozenset({"year", "yr", "season", "cohort", "wave"})
_MAX_PERIOD_COLUMNS = 2


def resolve_reused_ids(
    context: CheckContext, keys: Sequence[GroupKey], groupings: Sequence[Grouping]
) -> list[Grouping]:
    """Return `groupings`, with id and year in place of an id that has no effect across years."""
    periods = [
        column
        for column in context.sample.get_columns(context.columns)
        if column.varies and _PERIOD_WORDS.intersection(column_names.split_words(column.name)[-1:])
    ]
    resolved = list(groupings)
    for period in periods[:_MAX_PERIOD_COLUMNS]:
        for key in keys:
            if key.strip_patterns or key.name == period.name:
                continue
            composite = GroupKey((key.name, period.name))
            codes, composite_codes = (encode_group_key(k, context.sample) for k in (key, composite))
            repeats, within_year = (len(pair_within_groups(c)[0]) for c in (codes, composite_codes))
            if not 0.3 * repeats < within_year < repeats:
                continue
            others = [grouping for grouping in resolved if grouping.key != key]
            # Neither the year alone nor the id alone may explain the effect.
            year = measure_key_effect(context.surrogate, period.codes, composite_codes)
            across_years = measure_key_effect(context.surrogate, codes, composite_codes)
            for grouping in find_groupings(context, [composite], others, None, are_ids=True):
                if grouping.strength > 4 * max(across_years.correlation, year.correlation):
                    resolved = [*others, grouping]
    return resolved
