"""`time-overlap`: rows that the code treats as a time series were split at random."""

from collections.abc import Iterator

from heldout.code.checks.context import EvaluationIndex
from heldout.code.checks.messages import build_evaluation_trace, describe_rows
from heldout.code.checks.suggestions import suggest_ordered_split
from heldout.code.graph.lineage import FILL_STEPS, ShiftTaint
from heldout.core.report import Finding
from heldout.rules.time_overlap import TIME_OVERLAP

PASS_MESSAGES = {TIME_OVERLAP.id: "No shuffled split follows a lag or a window."}


def find_leaks(index: EvaluationIndex) -> Iterator[Finding]:
    for context in index.held_out:
        split = context.split
        if not split or not split.shuffled or split.grouped:
            continue
        shifts = split.input_taints.intersection(context.fit.features.taints)
        lags = [
            item for item in shifts if isinstance(item, ShiftTaint) and item.step not in FILL_STEPS
        ]
        if "forecaster" in context.fit.entry.traits:
            lags.append(ShiftTaint(context.fit.site, f"{context.fit.entry.name} model", False))
        if lags:
            lag = min(lags, key=lambda lag: (lag.site.location.cell or 0, lag.site.location.line))
            yield Finding(
                TIME_OVERLAP.id,
                "leak",
                f"The {lag.step} on {lag.site.format_location(split.site)} treats the rows as a "
                f"time series, but {split.step} shuffles them. The model is trained on rows later "
                f"than {describe_rows(context, context.test_rows, split.site)}.",
                "Train on earlier rows and test on later ones, as TimeSeriesSplit does.",
                location=split.site.location,
                code=suggest_ordered_split(split.site),
                evidence=build_evaluation_trace(context, "depends on the order here", lag.site),
            )
