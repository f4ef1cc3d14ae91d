"""Classify each evaluation of a program as disjoint from training, overlapping or unknown."""

from __future__ import annotations

import ast
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from heldout.code.catalogue.model_calls import EVALUATION_MODE_NAMES
from heldout.code.checks import PASS_MESSAGES
from heldout.code.graph import Evaluation, LineageGraph
from heldout.code.graph.inventory import ModelCallKind
from heldout.code.graph.sites import get_callee_name
from heldout.code.graph.sources import SourceFile
from heldout.code.reporting import UnknownCall
from heldout.code.static.accounting import CallRecord, ModelCallLedger, iter_failure_reasons
from heldout.code.static.propagation import get_rows
from heldout.code.static.row_relations import RowRelation, get_row_relation
from heldout.code.static.rows import SymbolicRows
from heldout.core.evidence import Location
from heldout.core.report import EvaluationCounts
from heldout.rules.groups_ignored import GROUPS_IGNORED
from heldout.rules.look_ahead import LOOK_AHEAD
from heldout.rules.target_leak import TARGET_LEAK

_NOT_REACHED = "the analysis did not reach it"
_UNPROVEN_ROWS = "its rows are not proven to differ from the training rows"
# The other rules compare the evaluated rows with the rows of a fit.
_RULES_ON_TRAINING_DATA = (GROUPS_IGNORED.id, LOOK_AHEAD.id, TARGET_LEAK.id)
_SUBJECTS = {"training": "training call", "evaluation": "evaluation", "metric": "score"}
_RELATION_ORDER = (None, "disjoint", "overlapping", "unknown")
# How a call was reached. Only the outcomes of the highest rank count.
_UNREACHED, _FROM_UNCALLED_FUNCTION, _FROM_PROGRAM = range(3)


class CallOutcome(NamedTuple):
    """The result for one call in one program. `relation` is None if it evaluates nothing."""

    location: Location
    span: tuple[int, int | None]
    kind: ModelCallKind
    rank: int
    relation: RowRelation | None
    reason: str = ""


def list_call_outcomes(
    source: SourceFile,
    ledger: ModelCallLedger,
    graphs: Sequence[LineageGraph],
    program_graphs: Sequence[LineageGraph],
) -> list[CallOutcome]:
    """Return the outcomes in `source` and its imports. `program_graphs` have known callers."""
    outcomes: list[CallOutcome] = []
    ranks = {
        id(graph): _FROM_PROGRAM
        if any(graph is g for g in program_graphs)
        else _FROM_UNCALLED_FUNCTION
        for graph in graphs
    }
    for graph in graphs:
        outcomes += _iter_evaluation_outcomes(graph, ranks[id(graph)])
    is_program = any(graph.evaluations for graph in program_graphs)
    for record in ledger.records.values():
        node, cell = record.call.node, record.cell
        location = Location(cell.path, node.lineno, cell.number)
        unreached = CallOutcome(
            location, _get_span(node), record.call.kind, _UNREACHED, "unknown", _NOT_REACHED
        )
        may_run = _may_run(record, source, is_program)
        if may_run and not record.graphs:
            outcomes.append(unreached)
        for graph in record.graphs:
            rank, reason = ranks[id(graph)], next(iter_failure_reasons(record, graph), "")
            # A metric in a function that the program never calls is a trainer's callback.
            is_callback = is_program and record.call.kind == "metric"
            is_unknown = reason and ((may_run and not is_callback) or rank == _FROM_PROGRAM)
            relation: RowRelation | None = "unknown" if is_unknown else None
            outcomes.append(unreached._replace(rank=rank, relation=relation, reason=reason))
    return outcomes


def summarize_outcomes(
    outcomes: Iterable[CallOutcome],
) -> tuple[EvaluationCounts, list[UnknownCall]]:
    """Merge the outcomes of each call over all programs, and list the unknown calls."""
    by_call: dict[object, CallOutcome] = {}
    for outcome in sorted(outcomes, key=lambda o: (o.rank, _RELATION_ORDER.index(o.relation))):
        path, line, cell = outcome.location.path, outcome.location.line, outcome.location.cell
        by_call[os.path.abspath(path), cell or 0, line, outcome.span] = outcome
    merged = [by_call[key] for key in sorted(by_call, key=lambda key: key[:3])]  # type: ignore[index]
    # The score of an unknown prediction is not a second evaluation.
    unknown_paths = {
        item.location.path
        for item in merged
        if item.relation == "unknown" and item.kind == "evaluation"
    }
    listed = [
        item
        for item in merged
        if item.relation and (item.kind == "evaluation" or item.location.path not in unknown_paths)
    ]
    counts = Counter(item.relation for item in listed if item.kind != "training")
    return (
        EvaluationCounts(counts["disjoint"], counts["overlapping"], counts["unknown"]),
        [_build_unknown_call(item) for item in listed if item.relation == "unknown"],
    )


def get_evaluation_relation(evaluation: Evaluation) -> RowRelation:
    if evaluation.folds:
        return "disjoint"
    assert isinstance(evaluation.rows, SymbolicRows)
    return get_row_relation(evaluation.rows, get_rows(evaluation.fit.features))


def _iter_evaluation_outcomes(graph: LineageGraph, rank: int) -> Iterator[CallOutcome]:
    scored_predictions = {evaluation.prediction for evaluation in graph.evaluations}
    for evaluation in graph.evaluations:
        if evaluation in scored_predictions or evaluation.fit.features.rows is None:
            continue
        relation, site = (
            get_evaluation_relation(evaluation),
            (evaluation.prediction or evaluation).site,
        )
        # An unscored prediction for one sample is a use of the model, not an evaluation.
        is_use = (
            evaluation in graph.ad_hoc_predictions
            and graph.roles.get(evaluation, "train") == "train"
        )
        if relation != "unknown" or not is_use:
            span = _get_span(site.node)
            yield CallOutcome(site.location, span, "evaluation", rank, relation, _UNPROVEN_ROWS)


def _get_span(node: ast.AST | None) -> tuple[int, int | None]:
    return getattr(node, "col_offset", 0), getattr(node, "end_col_offset", None)


def _may_run(record: CallRecord, source: SourceFile, is_program: bool) -> bool:
    """Return whether a call that the program did not reach may still be a part of it."""
    function, is_imported = record.call.function, record.cell not in source.cells
    if record.call.is_in_callback:
        return False
    if function is None:
        return not is_imported  # As under `if __name__ == "__main__"`.
    is_shadowed = is_imported and any(f"def {function.name}(" in c.text for c in source.cells)
    if is_shadowed or (record.call.kind == "metric" and not record.graphs):
        return False
    is_registered = any(
        get_callee_name(item) not in EVALUATION_MODE_NAMES for item in function.decorator_list
    )
    if not is_imported and (is_registered or not is_program):
        return True
    name = re.escape(function.name)
    reference = re.compile(rf"{name}(?<!def {name})\b")  # A literal prefix is searched faster.
    return any(reference.search(cell.text) for cell in source.cells)


def _build_unknown_call(outcome: CallOutcome) -> UnknownCall:
    exempt = _RULES_ON_TRAINING_DATA if outcome.reason == _UNPROVEN_ROWS else ()
    reason = f"This {_SUBJECTS[outcome.kind]} was not followed: {outcome.reason}."
    rules = tuple(rule for rule in PASS_MESSAGES if rule not in exempt)
    return UnknownCall("code", reason, outcome.location, rules)
