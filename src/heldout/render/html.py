"""The report as HTML without scripts: an offline page, or a fragment for a notebook."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from heldout import __version__
from heldout.core.report import Finding, Report
from heldout.core.text import escape_unprintable, format_count, truncate_text
from heldout.render import evidence_plots, formatting, image_previews, map_plot, score_plots
from heldout.rules import get_rules

_MAX_TEXT_LENGTH = 2000
_INLINE_CODE = re.compile(r"(?<![^\s(])`([^`]+)`(?!\w)")


def render_page(report: Report) -> str:
    return wrap_in_page(f"{report.verdict}: {report.subject}", _render_body(report))


def render_merged_page(summary: Report, reports: Sequence[Report]) -> str:
    bodies = [_render_body(report, has_legend=report is reports[-1]) for report in reports]
    body = load_macros("report").render_merged(summary, list(zip(reports, bodies, strict=True)))
    return wrap_in_page(f"{summary.verdict}: {summary.subject}", body)


def render_fragment(report: Report) -> str:
    return wrap_in_fragment(_render_body(report))


def wrap_in_page(title: str, body: Markup) -> str:
    return str(load_macros("layout").render_page(title, body))


def wrap_in_fragment(body: Markup) -> str:
    """Add the style sheet to `body`. It affects nothing else on a notebook's page."""
    return str(load_macros("layout").render_fragment(body))


def load_macros(template: str) -> Any:
    return _create_environment().get_template(f"{template}.html").module


def _render_body(report: Report, has_legend: bool = True) -> Markup:
    failing: dict[tuple[str, str], list[Finding]] = {}
    for finding in formatting.sort_by_severity(report.get_failing_findings()):
        failing.setdefault((finding.severity, finding.rule), []).append(finding)
    return load_macros("report").render_body(report, list(failing.items()), has_legend)


def _render_within_limit(
    items: Sequence[Any], max_kilobytes: int, render: Callable[..., Markup], *args: Any
) -> tuple[Markup, Sequence[Any]]:
    """Return the markup of the items that fit, and the other items. Pages stay under 300 KB."""
    parts: list[Markup] = []
    remaining_bytes = max_kilobytes * 1000
    for item in items:
        part = render(item, *args)
        remaining_bytes -= len(part.encode())
        if remaining_bytes < 0:
            break
        parts.append(part)
    return Markup().join(parts), items[len(parts) :]


def _sanitize_text(value: Any) -> Any:
    if isinstance(value, str) and not isinstance(value, Markup):
        return escape_unprintable(truncate_text(value, _MAX_TEXT_LENGTH))
    return value


def _format_inline_code(text: str) -> Markup:
    return Markup(_INLINE_CODE.sub(r"<code>\1</code>", str(escape(_sanitize_text(text)))))


@cache
def _create_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("heldout.render"),
        autoescape=True,
        finalize=_sanitize_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        format_inline_code=_format_inline_code,
        escape_code=lambda code: escape("\n".join(formatting.split_code_lines(code))),
        truncate_text=truncate_text,
    )
    environment.globals.update(
        formatting=formatting,
        score_plots=score_plots,
        evidence_plots=evidence_plots,
        image_previews=image_previews,
        map_plot=map_plot,
        format_count=format_count,
        render_within_limit=_render_within_limit,
        rule_titles={rule.id: rule.title for rule in get_rules()},
        version=__version__,
    )
    return environment
