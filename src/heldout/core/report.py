"""The data classes that checks return and renderers read."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, NamedTuple

from heldout.core.errors import LeakError
from heldout.core.evidence import CodeTrace, Evidence, Location
from heldout.core.fingerprints import compute_fingerprints
from heldout.core.text import format_count

SCHEMA_VERSION = 1

Severity = Literal["leak", "suspect", "note"]
FailOn = Literal["leak", "suspect", "unchecked"]
Basis = Literal["exact", "search"]
SEVERITIES: tuple[Severity, ...] = ("leak", "suspect", "note")


@dataclass(frozen=True)
class Answer:
    """One answer to a suspect's question, and the option that gives it."""

    answer: str
    option: str


@dataclass(frozen=True)
class Finding:
    """One result of a rule.

    Attributes
    ----------
    rule : str
        The rule's id, such as "group-overlap".
    severity : {"leak", "suspect", "note"}
        How certain the finding is, not how large the bias is.
    message, fix : str
        What was found, and how to fix it.
    columns : tuple of str
        The columns involved.
    rows : int or None
        The number of affected test rows.
    location : Location or None
        The position in the code.
    question : str or None
        What a suspect depends on. `answers` holds the option for each answer.
    code : str or None
        The fix as Python, with the user's own names.
    evidence : tuple
        Example rows, plot data or a code trace.
    fingerprint : str
        Identifies the finding across edits elsewhere. `Report` assigns it.

    Examples
    --------
    >>> from heldout import Finding
    >>> Finding("group-overlap", "leak", "3 ids are shared.", "Split by id.").severity
    'leak'
    """

    rule: str
    severity: Severity
    message: str
    fix: str
    columns: tuple[str, ...] = ()
    rows: int | None = None
    location: Location | None = None
    question: str | None = None
    answers: tuple[Answer, ...] = ()
    code: str | None = None
    evidence: tuple[Evidence, ...] = ()
    fingerprint: str = field(default="", compare=False)

    @property
    def source(self) -> str:
        """The code at `location`; empty for a finding in a table."""
        traces = (item for item in self.evidence if isinstance(item, CodeTrace))
        steps = (step for trace in traces for step in trace.steps)
        return next((step.source for step in steps if step.location == self.location), "")


SuppressionKind = Literal["comment", "baseline", "per-file-ignores"]


class Suppression(NamedTuple):
    kind: SuppressionKind
    reason: str | None


@dataclass(frozen=True)
class SuppressedFinding(Finding):
    """A finding that is listed, but does not affect the exit status."""

    suppressed_by: SuppressionKind = "comment"
    reason: str | None = None


@dataclass(frozen=True)
class Unchecked:
    rule: str
    reason: str
    location: Location | None = None


@dataclass(frozen=True)
class Passed:
    """A rule with no finding.

    `basis` is "exact" only if an exact check covered everything that the rule concerns. "search"
    means that no evidence was found, which does not prove that there is no leak.
    """

    rule: str
    detail: str
    basis: Basis = "search"


@dataclass(frozen=True)
class EvaluationCounts:
    """A program's evaluation calls, by the relation of their rows to the training rows."""

    disjoint: int
    overlapping: int
    unknown: int
    followed: int = field(init=False)
    total: int = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "followed", self.disjoint + self.overlapping)
        object.__setattr__(self, "total", self.followed + self.unknown)

    def format_summary(self) -> str:
        return f"The analysis followed {self.followed:,} of {self.total:,} evaluations."


@dataclass(frozen=True)
class ScoreStep:
    """One score of the ablation. `if_confirmed` marks a step for an unconfirmed finding."""

    name: str
    value: float
    low: float | None = None
    high: float | None = None
    baseline: float | None = None
    train_rows: int | None = None
    test_rows: int | None = None
    if_confirmed: bool = False
    baseline_name: str | None = None


@dataclass(frozen=True)
class Scores:
    """The first step is the score as given. The last is leakage-free, and sets `baseline`.

    If `predictions` names a column, each step scores it on a subset of the test rows.
    """

    metric: str
    baseline: float | None
    steps: tuple[ScoreStep, ...]
    higher_is_better: bool = True
    model: str | None = None
    notes: tuple[str, ...] = ()
    predictions: str | None = None


@dataclass(frozen=True)
class CurvePoint:
    overlap: float
    error: float
    low: float
    high: float


@dataclass(frozen=True)
class OverlapCurve:
    """Error on fixed probe rows against the share of their groups that also has training rows."""

    key: str
    error_name: str
    points: tuple[CurvePoint, ...]
    probe_rows: int
    probe_groups: int
    train_rows: int


@dataclass(frozen=True)
class ChecklistItem:
    name: str
    status: Literal["passed", "failed", "unknown"]
    evidence: str


@dataclass(frozen=True, repr=False)
class Report:
    """The result of `audit`, `lint`, `check` or `check_lookahead`.

    Attributes
    ----------
    command, subject : str
        What produced the report, and the input that it examined.
    findings, unchecked, passed : tuple
        The findings, what could not be checked, and the rules that found nothing.
    scores : Scores or None
        The score as given, and after each fix.
    overlap_curve : OverlapCurve or None
        The error as a function of the group overlap.
    checklist : tuple of ChecklistItem
        The items of `check`.
    facts : tuple of str
        Sentences on how the input was read and split.
    fix_command : str or None
        From `audit`: one command that applies the fixes of all leaks and suspects.
    evaluations : EvaluationCounts or None
        For code, how many evaluation calls were followed.
    suppressed : tuple of Finding
        The findings that a comment, a baseline or a per-file ignore silenced, with their `reason`.

    Examples
    --------
    >>> from heldout import Finding, Report
    >>> finding = Finding("group-overlap", "suspect", "3 ids are shared.", "Split by id.")
    >>> report = Report("audit", "data.csv", findings=(finding,))
    >>> report.verdict
    '1 suspect to confirm'
    >>> report.to_dict()["findings"][0]["rule"]
    'group-overlap'
    >>> report.raise_for_leaks(fail_on="leak")
    >>> report.to_html().split()[:2]
    ['<!doctype', 'html>']
    """

    command: str
    subject: str
    findings: tuple[Finding, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    passed: tuple[Passed, ...] = ()
    scores: Scores | None = None
    overlap_curve: OverlapCurve | None = None
    checklist: tuple[ChecklistItem, ...] = ()
    facts: tuple[str, ...] = ()
    evaluations: EvaluationCounts | None = None
    suppressed: tuple[SuppressedFinding, ...] = ()
    fix_command: str | None = None
    # Absolute paths that `to_html` must not replace. They are not part of the JSON.
    input_paths: tuple[str, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        if all(item.fingerprint for item in (*self.findings, *self.suppressed)):
            return
        fingerprints = compute_fingerprints((*self.findings, *self.suppressed))
        for name in ("findings", "suppressed"):
            items = (replace(item, fingerprint=next(fingerprints)) for item in getattr(self, name))
            object.__setattr__(self, name, tuple(items))

    def count(self, severity: Severity) -> int:
        return sum(finding.severity == severity for finding in self.findings)

    def get_failing_findings(self, fail_on: Severity = "suspect") -> list[Finding]:
        """Return the findings whose severity is `fail_on` or higher."""
        severities = SEVERITIES[: SEVERITIES.index(fail_on) + 1]
        return [finding for finding in self.findings if finding.severity in severities]

    def should_fail(self, fail_on: FailOn = "suspect") -> bool:
        """Return whether the command exits with 1. "unchecked" also fails on leaks and suspects."""
        if fail_on == "unchecked":
            return bool(self.unchecked or self.get_failing_findings())
        return bool(self.get_failing_findings(fail_on))

    @property
    def verdict(self) -> str:
        suppressed = f" ({len(self.suppressed):,} suppressed)" * bool(self.suppressed)
        return self._summarize_findings() + suppressed

    def _summarize_findings(self) -> str:
        leaks, suspects = self.count("leak"), self.count("suspect")
        suspected = f"{format_count(suspects, 'suspect')} to confirm"
        if leaks:
            return f"{format_count(leaks, 'leak')} found" + f", {suspected}" * bool(suspects)
        if suspects:
            return suspected
        if not (self.passed or self.findings or self.checklist or self.suppressed):
            return "Nothing could be checked"
        return "No leak found" + " in what could be checked" * bool(self.unchecked)

    def filter_rules(self, is_selected: Callable[[str], bool]) -> Report:
        """Return a copy with only the rules whose id `is_selected` accepts."""
        return replace(
            self,
            findings=tuple(item for item in self.findings if is_selected(item.rule)),
            unchecked=tuple(item for item in self.unchecked if is_selected(item.rule)),
            passed=tuple(item for item in self.passed if is_selected(item.rule)),
            suppressed=tuple(item for item in self.suppressed if is_selected(item.rule)),
        )

    def suppress_findings(
        self, find_suppression: Callable[[Finding], Suppression | None]
    ) -> Report:
        """Return a copy in which the findings that have a suppression are in `suppressed`."""
        findings, suppressed = [], list(self.suppressed)
        for finding in self.findings:
            if match := find_suppression(finding):
                values = {"suppressed_by": match.kind, "reason": match.reason, **vars(finding)}
                suppressed.append(SuppressedFinding(**values))
            else:
                findings.append(finding)
        return replace(self, findings=tuple(findings), suppressed=tuple(suppressed))

    def raise_for_leaks(self, fail_on: FailOn = "suspect") -> None:
        """Raise `LeakError` where the command would exit with 1.

        Parameters
        ----------
        fail_on : {"leak", "suspect", "unchecked"}, default="suspect"
            The lowest severity that raises. "unchecked" also raises if anything was not checked.
        """
        if self.should_fail(fail_on):
            failing = self.get_failing_findings("suspect" if fail_on == "unchecked" else fail_on)
            lines = [f"{item.severity} {item.rule}: {item.message}" for item in failing]
            if fail_on == "unchecked":
                lines += (f"unchecked {item.rule}: {item.reason}" for item in self.unchecked)
            raise LeakError("\n".join([self.verdict, *lines]))

    def to_dict(self) -> dict[str, Any]:
        """Return the report as `--format json` prints it, with None for non-finite numbers."""
        fields = {key: value for key, value in asdict(self).items() if key != "input_paths"}
        return {"schema": SCHEMA_VERSION, "verdict": self.verdict, **_to_json_value(fields)}

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Render the report as one offline HTML document.

        Parameters
        ----------
        path : str or path-like, optional
            A file to write the document to. It may not be an input, a script or a notebook.

        Returns
        -------
        str
            The document.
        """
        from heldout.core.atomic import check_output_path, write_text_atomically
        from heldout.render.html import render_page

        check_output_path(path, self.input_paths)
        page = render_page(self)
        if path is not None:
            write_text_atomically(path, page)
        return page

    def _repr_html_(self) -> str:
        from heldout.render.html import render_fragment

        return render_fragment(self)

    def __repr__(self) -> str:
        from heldout.render.terminal import render_text

        return render_text(self)


def _to_json_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value
