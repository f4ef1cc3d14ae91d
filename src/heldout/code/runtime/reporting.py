"""Builds the report of a traced run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

from heldout.code.checks import PASS_MESSAGES, run_code_checks
from heldout.code.checks.context import EvaluationIndex
from heldout.code.graph import Evaluation, LineageGraph, ModelSelection
from heldout.code.graph.sites import Site
from heldout.code.reporting import build_code_report
from heldout.code.runtime.observer import HookObserver
from heldout.code.suppression import find_comment_suppression
from heldout.core.errors import HeldoutError
from heldout.core.report import Finding, Report, Unchecked
from heldout.rules import get_rules
from heldout.rules.selection import build_rule_filter
from heldout.rules.too_good import TOO_GOOD

if TYPE_CHECKING:
    from heldout.code.runtime.tracker import LineageTracker

Event = TypeVar("Event", Evaluation, ModelSelection)

_MAX_EVENTS_PER_LINE = 40
_MAX_UNTRACKED_SITES = 5


@dataclass
class RunOptions:
    group: Sequence[str] = ()
    time: str | None = None
    allow: Sequence[str] = ()
    select: Sequence[str] = ()
    ignore: Sequence[str] = ()
    gap: Any = None
    label_end: str | None = None
    coordinates: str | Sequence[str] | None = None
    buffer: str | None = None
    # Cached audits, so that a notebook does not repeat them for each cell.
    audits: dict[Any, Report] = field(default_factory=dict)
    # Errors from tables that lack a column named by `group`, `time` or `coordinates`.
    key_errors: list[str] = field(default_factory=list)

    def require_declared_keys(self) -> None:
        if self.key_errors and not any(report.facts for report in self.audits.values()):
            raise HeldoutError(self.key_errors[0])

    def __post_init__(self) -> None:
        self.allow = [self.allow] if isinstance(self.allow, str) else self.allow


def build_run_report(
    observer: HookObserver, subject: str, options: RunOptions, failure: str | None = None
) -> Report:
    is_selected = build_rule_filter(options.select, options.ignore)
    graph = _subsample_graph(observer.handler.tracker) if observer.is_started else LineageGraph()
    untracked = {**observer.untracked, **dict(_find_worker_sites(observer))}
    findings = run_code_checks(graph)
    joins: list[Finding | Unchecked] = []
    counts, unknown_calls = None, list[Unchecked]()
    if observer.is_started:
        from heldout.code.runtime.event_aggregates import check_event_aggregates
        from heldout.code.runtime.exemptions import drop_exempt_findings
        from heldout.code.runtime.untracked import find_untracked_sites
        from heldout.code.runtime.windows import find_interleaved_windows

        tracker, contexts = observer.handler.tracker, (index := EvaluationIndex(graph)).contexts
        causes = list(find_untracked_sites(contexts, tracker.transformed_sources))
        untracked |= {site: reason for _, site, reason in causes}
        counts, calls = tracker.ledger.summarize(contexts, {context for context, *_ in causes})
        unknown_calls += calls
        findings = drop_exempt_findings(findings, graph, tracker)
        findings += find_interleaved_windows(index.held_out, tracker)
        joins = list(check_event_aggregates(contexts, options.time))
        findings += (item for item in joins if isinstance(item, Finding))
    unchecked = [
        Unchecked(rule, reason, site.location)
        for site, reason in list(untracked.items())[:_MAX_UNTRACKED_SITES]
        for rule in PASS_MESSAGES
    ]
    unchecked += (*unknown_calls, *(item for item in joins if isinstance(item, Unchecked)))
    if failure or not (graph.evaluations or unknown_calls):
        reason = (
            "No model was seen to be fitted and then to predict or be scored. A model is known by "
            "its `fit` and `predict`, or by PyTorch's `backward`."
        )
        reason = f"The program {failure}, so the rest of it was not seen." if failure else reason
        rules = (*PASS_MESSAGES, *(rule.id for rule in get_rules("run") if rule is not TOO_GOOD))
        unchecked += [Unchecked(rule, reason) for rule in rules]
    report = build_code_report(
        "run",
        subject,
        findings,
        unchecked,
        has_evaluations=bool(graph.evaluations),
        evaluations=counts if counts and counts.total else None,
    )
    if graph.evaluations:
        from heldout.code.runtime.score_impact import add_score_impact
        from heldout.code.runtime.table_checks import add_table_checks

        report = add_table_checks(report, graph, observer.handler.tracker, options)
        if observer.measure_impact:
            report = add_score_impact(report.filter_rules(is_selected), observer.handler.tracker)
    if unknown_calls:
        report = replace(report, passed=())
    return report.filter_rules(is_selected).suppress_findings(find_comment_suppression)


def _find_worker_sites(observer: HookObserver) -> Iterator[tuple[Site, str]]:
    for site, switches in observer.worker_switches.items():
        if not any(switch.busy_count + switch.idle_count for switch in switches):
            yield site, "A function was sent to another process, where it is not followed."


def _subsample_graph(tracker: "LineageTracker") -> LineageGraph:
    """Limit the events per line, because the checks compare evaluations pairwise."""
    graph, retracted = tracker.graph, tracker.training_evaluations
    kept = (e for e in graph.evaluations if e not in retracted and e.prediction not in retracted)
    selections = _keep_first_and_last_events(graph.selections)
    # An overlap in the middle of a loop must not be dropped.
    evaluations = list(kept)
    overlapping = [item for item in evaluations if _has_overlap(item)]
    sampled = {*_keep_first_and_last_events(evaluations), *_keep_first_and_last_events(overlapping)}
    evaluations = [item for item in evaluations if item in sampled]
    return replace(graph, evaluations=evaluations, selections=selections)


def _has_overlap(evaluation: Evaluation) -> bool:
    train_rows = evaluation.fit.features.rows
    return bool(train_rows and not evaluation.folds and evaluation.rows & train_rows)


def _keep_first_and_last_events(events: Iterable[Event]) -> list[Event]:
    by_line: dict[Site, list[Event]] = defaultdict(list)
    for event in (all_events := list(events)):
        by_line[event.site].append(event)
    half = _MAX_EVENTS_PER_LINE // 2
    kept = {event for group in by_line.values() for event in group[:half] + group[-half:]}
    return [event for event in all_events if event in kept]
