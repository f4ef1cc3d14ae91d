"""One report with the findings of several."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from heldout.core.report import Report
from heldout.core.text import format_count


def merge_reports(reports: Sequence[Report]) -> Report:
    """Concatenate the entries. A rule passes only if no report raises it or leaves it unchecked."""

    def concatenate_field(name: str) -> tuple[Any, ...]:
        return tuple(chain.from_iterable(getattr(report, name) for report in reports))

    findings, unchecked, suppressed = map(
        concatenate_field, ("findings", "unchecked", "suppressed")
    )
    undecided = {item.rule for item in (*findings, *unchecked, *suppressed)}
    return Report(
        "report",
        format_count(len(reports), "report"),
        findings,
        unchecked,
        tuple(item for item in concatenate_field("passed") if item.rule not in undecided),
        checklist=concatenate_field("checklist"),
        suppressed=suppressed,
    )
