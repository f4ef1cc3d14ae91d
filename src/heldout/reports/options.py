"""The options that every reporting command applies to its finished report."""

from collections.abc import Iterable, Sequence

from heldout.core.atomic import StrPath, check_output_path
from heldout.core.report import Finding, Report


class ReportOptions:
    """Validated on construction, so that a bad path fails before any long work."""

    def __init__(
        self,
        baseline: StrPath | None = None,
        write_baseline: StrPath | None = None,
        redact: bool = False,
        inputs: Iterable[object] = (),
    ) -> None:
        check_output_path(write_baseline, inputs)
        self.write_baseline, self.redact = write_baseline, redact
        self._entries = None
        if baseline is not None and write_baseline is None:
            from heldout.reports.baseline import read_baseline

            self._entries = read_baseline(baseline)

    def preview_findings(self, report: Report) -> Sequence[Finding]:
        """Return the failing findings of a partial report as `apply_to` will, and write no file."""
        return (
            () if self.write_baseline is not None else self.apply_to(report).get_failing_findings()
        )

    def apply_to(self, report: Report) -> Report:
        if self.write_baseline is not None or self._entries:
            from heldout.reports.baseline import apply_baseline, write_baseline_file

            if self.write_baseline is not None:
                self._entries = write_baseline_file(self.write_baseline, report)
            report = apply_baseline(report, self._entries or ())
        if self.redact:
            from heldout.reports.redaction import redact_report

            report = redact_report(report)
        return report
