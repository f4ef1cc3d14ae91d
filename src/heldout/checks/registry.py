"""The ordered registry of table checks."""

from collections.abc import Callable
from dataclasses import dataclass

from heldout.checks.context import CheckContext, CheckResult
from heldout.checks.discovery import Discovery
from heldout.checks.duplicate_rows import check_duplicate_rows
from heldout.checks.group_overlap import check_group_overlap
from heldout.checks.identifier_feature import check_identifier_feature
from heldout.checks.label_horizon import check_time_and_label_horizon
from heldout.checks.near_duplicate_rows import check_near_duplicate_rows
from heldout.checks.spatial_overlap import check_spatial_overlap
from heldout.checks.target_leak.check import check_target_leak
from heldout.checks.text_contamination import check_text_contamination
from heldout.checks.too_good import check_too_good
from heldout.rules import Rule
from heldout.rules.duplicate_rows import DUPLICATE_ROWS
from heldout.rules.group_overlap import GROUP_OVERLAP
from heldout.rules.identifier_feature import IDENTIFIER_FEATURE
from heldout.rules.near_duplicate_rows import NEAR_DUPLICATE_ROWS
from heldout.rules.spatial_overlap import SPATIAL_OVERLAP
from heldout.rules.target_leak import TARGET_LEAK
from heldout.rules.text_contamination import TEXT_CONTAMINATION
from heldout.rules.time_overlap import TIME_OVERLAP
from heldout.rules.too_good import TOO_GOOD


@dataclass(frozen=True)
class TableCheck:
    """A rule and its check, which returns at least one result.

    If `inspects_features`, findings concern feature columns and not the split. If `needs_scores`,
    the check runs after the ablation, on a context without the columns that mitigations drop.
    If `finds_copies`, it needs no target, and `decontaminate` removes the rows that it matches.
    """

    rule: Rule
    run: Callable[[CheckContext, Discovery], list[CheckResult]]
    inspects_features: bool = False
    needs_scores: bool = False
    finds_copies: bool = False
    needs_target: bool = False


# Reports and ablation steps follow this order.
TABLE_CHECKS = [
    TableCheck(TARGET_LEAK, check_target_leak, inspects_features=True, needs_target=True),
    TableCheck(
        IDENTIFIER_FEATURE, check_identifier_feature, inspects_features=True, needs_target=True
    ),
    TableCheck(DUPLICATE_ROWS, check_duplicate_rows, finds_copies=True),
    TableCheck(NEAR_DUPLICATE_ROWS, check_near_duplicate_rows, finds_copies=True),
    TableCheck(TEXT_CONTAMINATION, check_text_contamination, finds_copies=True),
    TableCheck(GROUP_OVERLAP, check_group_overlap),
    TableCheck(TIME_OVERLAP, check_time_and_label_horizon),
    TableCheck(SPATIAL_OVERLAP, check_spatial_overlap),
    TableCheck(TOO_GOOD, check_too_good, needs_scores=True, needs_target=True),
]


def get_table_checks(command: str) -> list[TableCheck]:
    return [check for check in TABLE_CHECKS if command in check.rule.commands]
