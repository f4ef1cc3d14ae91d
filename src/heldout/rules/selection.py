"""Rule selection by the `select` and `ignore` options."""

from collections.abc import Callable, Iterable

from heldout.rules import get_rule, get_rule_ids


def build_rule_filter(
    select: Iterable[str] = (), ignore: Iterable[str] = ()
) -> Callable[[str], bool]:
    """Return a predicate on rule ids. It accepts ids that name no rule, such as "score"."""
    selected, ignored = parse_rule_ids(select), parse_rule_ids(ignore)
    excluded = ignored | (set(get_rule_ids()) - selected if selected else set())
    return lambda rule_id: rule_id not in excluded


def parse_rule_ids(values: Iterable[str]) -> set[str]:
    values = [values] if isinstance(values, str) else values
    return {get_rule(part.strip().lower()).id for value in values for part in value.split(",")}
