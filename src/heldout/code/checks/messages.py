"""Message fragments and code traces that the checks share."""

from heldout.code.checks.context import EvaluationContext
from heldout.code.graph.lineage import FitTaint, RowSet
from heldout.code.graph.sites import Site
from heldout.core.evidence import CodeStep, CodeTrace

_STATISTIC_NAMES = {"agg": "aggregate", "corr": "correlation", "std": "standard deviation"}


def describe_rows(context: EvaluationContext, rows: RowSet, reference_site: Site) -> str:
    """Return text such as "250 of the 250 rows scored on line 31", with counts where known."""
    evaluation = context.evaluation
    share = "the" if not evaluation.rows - rows else "some of the"
    if rows.count is not None and evaluation.rows.count is not None:
        share = f"{rows.count:,} of the {evaluation.rows.count:,}"
    location = context.site.format_location(reference_site)
    return f"{share} rows {get_evaluation_verb(context)} on {location}"


def get_evaluation_verb(context: EvaluationContext) -> str:
    if context.folds:
        return "cross-validated"
    return "scored" if context.scored else "predicted"


def describe_fit(taint: FitTaint) -> str:
    """Return text such as "StandardScaler on line 12"."""
    step = taint.step
    if taint.kind == "statistic":
        step = f"The {_STATISTIC_NAMES.get(step, step)}"
    return describe_step(step, taint.site, taint.site)


def describe_step(name: str, site: Site, reference_site: Site) -> str:
    return f"{name[0].upper()}{name[1:]} on {site.format_location(reference_site)}"


def build_trace(*steps: tuple[str, Site]) -> tuple[CodeTrace]:
    return (CodeTrace(tuple(CodeStep(role, site.location, site.source) for role, site in steps)),)


def build_evaluation_trace(context: EvaluationContext, role: str, site: Site) -> tuple[CodeTrace]:
    """Return the trace from `site` through the split and the fit to the evaluation."""
    steps = [(role, site)]
    if not context.folds:
        if context.split:
            steps.append(("split here", context.split.site))
        steps.append(("model fitted here", context.fit.site))
    steps.append((f"{get_evaluation_verb(context)} here", context.site))
    return build_trace(*(step for step in steps if step is steps[0] or step[1] != site))
