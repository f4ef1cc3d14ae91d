"""The score is near perfect, and no cause was found."""

import math

import numpy as np

from heldout.checks.context import CheckContext, CheckResult
from heldout.checks.discovery import Discovery
from heldout.core.report import Finding, Passed, Unchecked
from heldout.core.text import format_names, format_percent
from heldout.profiling.thresholds import NEAR_PERFECT_SCORE
from heldout.rules.too_good import TOO_GOOD


def is_near_perfect(metric: str, higher_is_better: bool, value: float, baseline: float) -> bool:
    if higher_is_better and value > 0:
        # On imbalanced classes, the baseline itself can be near perfect.
        return NEAR_PERFECT_SCORE <= value <= 1 and 1 - value <= 0.1 * (1 - baseline)
    is_loss = not higher_is_better or metric.startswith("neg_")
    return is_loss and abs(value) <= (1 - NEAR_PERFECT_SCORE) * abs(baseline)


def check_too_good(context: CheckContext, discovery: Discovery) -> list[CheckResult]:
    """Test the last ablation score or, if there is none, the surrogate's cross-validated R2."""
    scores, rule_id = discovery.scores, TOO_GOOD.id
    if scores and not math.isnan(value := scores.steps[-1].value):
        if not is_near_perfect(scores.metric, scores.higher_is_better, value, scores.baseline or 0):
            return [CheckResult(Passed(rule_id, "The honest score is not suspiciously high."))]
        summary = f"The honest {scores.metric} is {value:.3f}"
    else:
        residuals = context.surrogate.cross_validate_residuals(np.arange(len(context.sample)))
        r2 = 1 - float((residuals**2).sum(axis=1).mean())
        if not r2 >= NEAR_PERFECT_SCORE:
            return [CheckResult(Unchecked(rule_id, "It needs the score, which was not computed."))]
        summary = f"A simple model explains {format_percent(r2)} of {context.target}"
    strongest = [column.name for column in context.target_profile.sort_by_r2(context.measurements)]
    message = (
        f"{summary}, and no cause was found. Some tasks are that easy; more often something leaks."
    )
    fix = f"Ask how {format_names(strongest[:3])} came about, and score on fresh data."
    return [CheckResult(Finding(rule_id, "note", message, fix))]
