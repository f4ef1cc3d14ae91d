"""What columns of images, embeddings and unread values mean for the other checks."""

from collections.abc import Iterator, Sequence

from heldout.checks.context import CheckContext, CheckResult
from heldout.core.report import Passed, Unchecked
from heldout.keys.group import GroupKey
from heldout.profiling.key_values import encode_group_key
from heldout.profiling.significance import combine_codes


def is_group_candidate(context: CheckContext, key: GroupKey) -> bool:
    """Reject a whole image path, and a part of one that only repeats the class or the split."""
    if not any(map(context.table.has_digests, key.columns)):
        return True
    if not key.strip_patterns:
        return False
    known = context.sample.parts
    if context.target is not None and context.task != "regression":
        known = combine_codes(context.sample[context.target].codes, known)
    refined = combine_codes(known, encode_group_key(key, context.sample) + 1)
    return len(set(refined.tolist())) > len(set(known.tolist()))


def withhold_passes(
    context: CheckContext, rule_id: str, results: Sequence[CheckResult]
) -> list[CheckResult]:
    """List what a rule about copies could not compare. If there is any, the rule does not pass."""
    reasons = describe_uncompared_columns(context)
    unchecked = [CheckResult(Unchecked(rule_id, reason)) for reason in reasons]
    if not unchecked:
        return list(results)
    return [*(result for result in results if not isinstance(result.entry, Passed)), *unchecked]


def describe_uncompared_columns(context: CheckContext) -> Iterator[str]:
    table = context.table
    for name in context.compared_columns:
        if name in context.allowed:
            continue
        if description := table.unopened.get(name):
            yield (
                f"{name} holds {description}, whose content was not compared. Name it with "
                "`--text`, `--image` or `--embedding`, or leave it out with `--drop`."
            )
        elif table.has_digests(name) and name in table.exclusive_columns:
            modality = table.get_modality(name)
            yield f"Only one table has {name}: pair it with `--{modality} COL=TEST_COL`."
