"""`%load_ext heldout`: shows each finding once, under the cell that completes the leak."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from heldout.code.graph.sites import Site
from heldout.code.runtime.cells import NotebookCell, instrument_cells
from heldout.code.runtime.import_hooks import instrument_imports, instrument_loaded_functions
from heldout.code.runtime.observer import HookObserver
from heldout.code.runtime.reporting import RunOptions, build_run_report
from heldout.core.errors import HeldoutError
from heldout.core.evidence import CodeTrace, Location
from heldout.core.report import Finding, Report
from heldout.rules.scored_on_training_rows import SCORED_ON_TRAINING_ROWS
from heldout.rules.tuned_on_test import TUNED_ON_TEST

_SUBJECT = "notebook"
# A later cell can still resolve these findings, by scoring rows that no model has used.
_PROVISIONAL_RULES = (SCORED_ON_TRAINING_ROWS.id, TUNED_ON_TEST.id)


class NotebookExtension:
    def __init__(self, shell: Any) -> None:
        self.shell, self.observer, self.options = shell, HookObserver(), RunOptions()
        self.depth = 1  # The cell that loads the extension is already running.
        self.cell: NotebookCell | None = NotebookCell(
            shell.history_manager.input_hist_raw[-1], self._get_last_cell_number()
        )
        self.events_by_cell: dict[object, tuple[Any, ...]] = {}
        self.cell_key: object = None
        self.shown_findings: set[object] = set()
        self.event_offsets: tuple[int, ...] = (0, 0, 0)
        self.exit_stack = ExitStack()
        self.exit_stack.enter_context(self.observer.activate())
        self.exit_stack.enter_context(instrument_loaded_functions())
        self.exit_stack.enter_context(instrument_imports())
        self.exit_stack.callback(instrument_cells(shell, _SUBJECT, lambda: self.cell))
        callbacks = {"pre_run_cell": self.begin_cell, "post_run_cell": self.end_cell}
        for event, callback in callbacks.items():
            shell.events.register(event, callback)
            self.exit_stack.callback(shell.events.unregister, event, callback)
        shell.register_magic_function(self.run_magic, "line", "heldout")

    def _get_last_cell_number(self) -> int:
        return len(self.shell.history_manager.input_hist_raw) - 1

    def _get_event_lists(self) -> tuple[list[Any], ...]:
        if not self.observer.is_started:
            return [], [], []
        graph = self.observer.handler.tracker.graph
        return graph.evaluations, graph.selections, graph.ignored_groups

    def begin_cell(self, info: Any) -> None:
        self.depth += 1
        if self.depth > 1:
            return
        self.cell = NotebookCell(info.raw_cell, self._get_last_cell_number() + 1)
        self.cell_key = getattr(info, "cell_id", None) or info.raw_cell
        # A re-executed cell replaces the events of its previous execution.
        stale = set(map(id, self.events_by_cell.pop(self.cell_key, ())))
        for events in self._get_event_lists():
            events[:] = [event for event in events if id(event) not in stale]
        self.event_offsets = tuple(map(len, self._get_event_lists()))
        self.observer.reset_switches()

    def end_cell(self, result: Any) -> None:
        self.depth = max(self.depth - 1, 0)
        if self.depth or self.cell is None:
            return
        site, self.cell = Site(Location(_SUBJECT, 1, self.cell.number)), None
        event_lists = zip(self._get_event_lists(), self.event_offsets, strict=True)
        self.events_by_cell[self.cell_key] = tuple(
            event for events, start in event_lists for event in events[start:]
        )
        if self.events_by_cell[self.cell_key]:
            self.observer.call_guarded(site, self._display_new_findings)

    def _display_new_findings(self) -> None:
        from IPython.display import display

        from heldout.code.runtime.untracked import has_unused_rows

        report = build_run_report(self.observer, _SUBJECT, self.options)
        graph = self.observer.handler.tracker.graph
        deferred_rules = _PROVISIONAL_RULES if has_unused_rows(graph) else ()
        new_findings = [
            finding
            for finding in report.findings
            if _get_finding_key(finding) not in self.shown_findings
            and (finding.severity == "leak" or finding.rule not in deferred_rules)
        ]
        self.shown_findings.update(map(_get_finding_key, new_findings))
        if new_findings:
            display(Report("run", _SUBJECT, tuple(new_findings)))  # type: ignore[no-untyped-call]

    def run_magic(self, line: str) -> Report | None:
        """Show the full report. Accepts the key, horizon and rule options of `heldout run`."""
        import shlex

        import click
        from IPython.core.error import UsageError

        from heldout.cli.run import command

        try:
            values = command.make_context("%heldout", [*shlex.split(line), "."]).params
            changes = {name: values[name] for name in vars(self.options) if values.get(name)}
            options = replace(self.options, **changes)
            report = build_run_report(self.observer, _SUBJECT, options)
        except (click.ClickException, HeldoutError) as error:
            raise UsageError(str(error)) from None
        self.options = options
        return report


def _get_finding_key(finding: Finding) -> object:
    """Identify a finding without its cell number, which changes with each execution."""
    steps = (
        step for item in finding.evidence if isinstance(item, CodeTrace) for step in item.steps
    )
    source = next((step.source for step in steps if step.location == finding.location), None)
    return finding.rule, finding.severity, finding.columns, source


_extensions: dict[Any, NotebookExtension] = {}


def load_ipython_extension(shell: Any) -> None:
    unload_ipython_extension(shell)
    _extensions[shell] = NotebookExtension(shell)


def unload_ipython_extension(shell: Any) -> None:
    if extension := _extensions.pop(shell, None):
        extension.exit_stack.close()
