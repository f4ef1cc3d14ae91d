"""`check_lookahead`: perturbs future rows, and reports the features whose past values change."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.core.evidence import ExampleRows
from heldout.core.report import Answer, Finding, Passed, Report, Unchecked
from heldout.core.text import format_count, format_names
from heldout.features.lookahead.comparison import ROW_SET
from heldout.features.lookahead.experiment import LookaheadExperiment, OutputChange
from heldout.features.lookahead.perturbation import PerturbableTable
from heldout.features.lookahead.sources import has_rows_after, open_sources
from heldout.rules.look_ahead import LOOK_AHEAD
from heldout.tables.table import find_column

RULE = LOOK_AHEAD.id
MIN_CALLS = 20

_PERTURBATION_DESCRIPTIONS = {
    "removed": "the rows{of_source} after {cutoff} are removed",
    "shuffled": "the rows{of_source} after {cutoff} are shuffled",
    "tied": "other rows{of_source} of that same time are removed",
}


def check_lookahead(
    build: Callable[..., Any],
    data: Any,
    time: str,
    *,
    sources: Mapping[str, tuple[Any, str]] | None = None,
    allow: str | Iterable[str] = (),
    max_calls: int = 60,
) -> Report:
    """Find the columns of `build(data)` whose values depend on later rows (look-ahead bias).

    Parameters
    ----------
    build : callable
        The feature function. It takes a copy of `data`, and returns a table.
    data : table or path
        The input of `build`.
    time : str
        The time column, or calendar parts such as "year+month".
    sources : dict, optional
        The other tables that `build` takes as keywords, each with its time column, as in
        `{"events": (events, "ts")}`. Their later rows are perturbed too.
    allow : str or list of str, optional
        Output columns that may look ahead, such as a forecast's target.
    max_calls : int, default=60
        The maximum number of calls of `build`; at least 20.

    Returns
    -------
    Report
        One finding per column that looks ahead.

    Examples
    --------
    >>> import numpy as np
    >>> from heldout import check_lookahead
    >>> def build(table):
    ...     return {**table, "centred": table["x"] - table["x"].mean()}
    >>> data = {"t": np.arange(50), "x": np.arange(50.0) ** 2}
    >>> check_lookahead(build, data, time="t").findings[0].columns
    ('centred',)
    """
    if not callable(build):
        raise HeldoutError("check_lookahead takes the feature function first, then the table.")
    if max_calls < MIN_CALLS:
        raise HeldoutError(f"max_calls must be {MIN_CALLS} or more, not {max_calls}.")
    table = PerturbableTable(data, time)
    opened_sources = open_sources({} if sources is None else sources, table)
    times = np.unique(table.times[np.isfinite(table.times)])
    if len(times) < 2 and not (len(times) and has_rows_after(opened_sources, times[0])):
        raise HeldoutError(f"{table.time!r} needs two different times, for a past and a future.")
    experiment = LookaheadExperiment(build, table, opened_sources, max_calls)
    allowed_names = [allow] if isinstance(allow, str) else allow
    allowed = {
        find_column(name, experiment.baseline.columns, "The output") for name in allowed_names
    }
    experiment.run()

    changes = {
        name: experiment.changes[name] for name in experiment.features if name in experiment.changes
    }
    # If a column looks ahead, dropping its missing values explains a change of the row set.
    if ROW_SET in experiment.changes and not changes:
        changes[ROW_SET] = experiment.changes[ROW_SET]
    findings = [
        _build_finding(name, changes[name], experiment) for name in changes if name not in allowed
    ]
    return Report(
        command="check_lookahead",
        subject=getattr(build, "__name__", "the feature function"),
        findings=tuple(findings),
        unchecked=tuple(_iter_unchecked(experiment)),
        passed=tuple(_iter_passed(experiment, allowed)),
        facts=tuple(_iter_facts(experiment)),
    )


def _build_finding(
    name: str, output_change: OutputChange, experiment: LookaheadExperiment
) -> Finding:
    table, change = experiment.table, output_change.change
    row_time = table.format_time(change.example_row)
    cutoff = table.format_time(int(np.argmax(table.times == output_change.cutoff)))
    is_traced = (experiment.baseline.origins == change.example_row).sum() <= 1
    row = f"row {change.example_row + 1:,}" if is_traced else "a row"
    source = output_change.source
    of_source = f" of {source}" if source else ""
    cause = _PERTURBATION_DESCRIPTIONS[output_change.perturbation].format(
        cutoff=cutoff, of_source=of_source
    )
    subject = "Which rows are kept" if name == ROW_SET else name
    description = f"{row} ({table.time} {row_time}) goes from {change.before} to {change.after}"
    header = ("row", table.time, "as given", "then")
    values = str(change.example_row + 1) if is_traced else "", row_time, change.before, change.after
    example = ExampleRows(f"{subject}, as given and when {cause}", header, (values,))
    fields: dict[str, Any] = {
        "columns": () if name == ROW_SET else (name,),
        "rows": len(change.origins),
        "evidence": (example,),
    }
    action = "Decide on each row" if name == ROW_SET else f"Compute {name}"
    fix = f"{action} from strictly earlier rows only, as the builders of `heldout.features` do."
    if source:
        keywords = f"events={source}, event_time={experiment.sources[source].table.time!r}"
        fix = (
            f"{action} only from the rows of {source} before each row's {table.time}, as the "
            f"builders of `heldout.features` do with `{keywords}`."
        )
    if output_change.perturbation != "tied":
        message = f"{subject} depends on later rows{of_source}: {description} when {cause}."
        return Finding(RULE, "leak", message, fix, **fields)
    return Finding(
        RULE,
        "suspect" if source or table.has_whole_days else "note",
        f"{name} depends on other rows of the same {table.time}: {description} when {cause}.",
        fix,
        question=f"Are all rows of one {table.time} known when any of them is predicted?",
        answers=(Answer("Yes", f"allow=[{name!r}]"),),
        **fields,
    )


def _iter_unchecked(experiment: LookaheadExperiment) -> Iterator[Unchecked]:
    if experiment.nondeterministic:
        yield Unchecked(
            RULE,
            f"The function is not deterministic: {_format_columns(experiment.nondeterministic)} "
            "changed between calls on the same table. Fix its random seed, and check again.",
        )
    if unexamined := {*experiment.features} - experiment.examined - experiment.nondeterministic:
        yield Unchecked(RULE, f"No cutoff could be tried on {_format_columns(unexamined)}.")
    if experiment.errors:
        error = experiment.errors[0]
        yield Unchecked(
            RULE,
            f"The function failed in {len(experiment.errors)} of {experiment.call_count} calls, on "
            f"tables with rows removed or moved ({type(error).__name__}: {error}).",
        )


def _iter_passed(experiment: LookaheadExperiment, allowed: set[str]) -> Iterator[Passed]:
    unchanged = (
        experiment.examined - experiment.changes.keys() - experiment.nondeterministic - allowed
    )
    cutoffs = format_count(len(experiment.cutoffs), "cutoff")
    if unchanged - {ROW_SET}:
        yield Passed(
            RULE,
            f"The past of {_format_columns(unchanged - {ROW_SET})} did not change at {cutoffs}.",
        )
    elif experiment.cutoffs and {*experiment.features} <= allowed and (unchanged or allowed):
        yield Passed(RULE, f"Nothing that is not allowed to look ahead changed at {cutoffs}.")


def _iter_facts(experiment: LookaheadExperiment) -> Iterator[str]:
    table = experiment.table
    yield f"The function ran {experiment.call_count} times, on up to {len(table.times):,} rows."
    if missing_count := int(np.isnan(table.times).sum()):
        yield f"{missing_count:,} rows have no {table.time}: they are neither past nor future."
    for name, source in experiment.sources.items():
        yield f"The source {name} ({len(source.rows):,} rows) was perturbed by {source.table.time}."
        if missing_count := int(np.isnan(source.times).sum()):
            yield f"{missing_count:,} rows of {name} have no time: they are in every call."
    if experiment.order_dependent:
        yield (
            f"The order of rows with the same {table.time} changes "
            f"{_format_columns(experiment.order_dependent)}, so ties were excluded from that check."
        )


def _format_columns(names: set[str]) -> str:
    return format_names(sorted("the set of rows" if name == ROW_SET else name for name in names))
