"""Inline SVG plots.

x is a percentage of the width and y is in pixels, so a plot fits any screen while its text and
markers keep their size. `css_class` names classes of `templates/style.css`.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Self

from markupsafe import Markup, escape

from heldout.core.text import escape_unprintable, truncate_text

Anchor = Literal["start", "middle", "end"]
Point = tuple[float, float]
_MAX_ALT_TEXT_LENGTH = 1500


@dataclass(frozen=True)
class LinearScale:
    """Maps the values `low` to `high` onto the coordinates `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    @classmethod
    def from_values(cls, values: Iterable[float | None], start: float, end: float) -> Self:
        """Return a scale that covers all finite `values`, with a margin."""
        finite = [value for value in values if value is not None and abs(value) < 1e300] or [0.0]
        low, high = min(finite), max(finite)
        is_constant = math.isclose(low, high, rel_tol=1e-9, abs_tol=1e-100)
        margin = max(abs(low) * 0.1, 0.05) if is_constant else (high - low) * 0.06
        return cls(low - margin, high + margin, start, end)

    def __call__(self, value: float) -> float:
        fraction = (value - self.low) / (self.high - self.low)
        return self.start + min(max(fraction, 0), 1) * (self.end - self.start)

    def compute_ticks(self) -> list[tuple[float, str]]:
        """Return the coordinates and labels of up to seven round values."""
        min_step = (self.high - self.low) / 6.5
        power = 10.0 ** math.floor(math.log10(min_step))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= min_step)
        multiples = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(self(n * step), _format_tick(n * step, step)) for n in multiples]


def _format_tick(value: float, step: float) -> str:
    if value == 0 or not 1e-4 <= step < 1e12:
        return f"{value:.4g}"
    for unit, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if step >= unit:
            return f"{value / unit:,.0f}{suffix}"
    return f"{value:.{max(0, -math.floor(math.log10(step) + 1e-9))}f}"


class SvgPlot:
    def __init__(
        self, height: float, alt_text: str, min_width: float = 0, max_width: float = 0
    ) -> None:
        self.height, max_width = height, max_width or 2 * min_width
        self._style = (
            f"min-width:{min_width:.0f}px;max-width:{max_width:.0f}px" if min_width else ""
        )
        self._alt_text = escape(escape_unprintable(truncate_text(alt_text, _MAX_ALT_TEXT_LENGTH)))
        self._elements: list[str] = []

    def to_markup(self) -> Markup:
        return Markup(
            f'<svg width="100%" height="{self.height:.0f}" role="img" fill="currentColor" '
            f'style="{self._style}" aria-label="{self._alt_text}">'
            f"<title>{self._alt_text}</title>{''.join(self._elements)}</svg>"
        )

    def add_text(
        self, x: float, y: float, text: str, css_class: str = "", anchor: Anchor = "start"
    ) -> None:
        self._elements.append(
            f'<text x="{x:.1f}%" y="{y:.0f}" class="{css_class}" text-anchor="{anchor}">'
            f"{escape(escape_unprintable(text))}</text>"
        )

    def add_line(self, start: Point, end: Point, css_class: str, width: float = 1) -> None:
        self._elements.append(
            f'<line x1="{start[0]:.2f}%" y1="{start[1]:.1f}" x2="{end[0]:.2f}%" y2="{end[1]:.1f}" '
            f'class="{css_class}" stroke="currentColor" stroke-width="{width}"/>'
        )

    def add_rectangle(
        self, corner: Point, opposite: Point, css_class: str, opacity: float = 1
    ) -> None:
        (left, right), (top, bottom) = map(sorted, zip(corner, opposite, strict=True))
        self._elements.append(
            f'<rect x="{left:.2f}%" y="{top:.1f}" width="{right - left:.2f}%" '
            f'height="{bottom - top:.1f}" class="{css_class}" fill-opacity="{opacity:.2g}"/>'
        )

    def add_markers(self, points: Iterable[Point], css_class: str, radius: float = 4) -> None:
        circles = dict.fromkeys(
            f'<circle cx="{x:.1f}%" cy="{y:.1f}" r="{radius}"/>' for x, y in points
        )
        self._elements.append(f'<g class="{css_class}">{"".join(circles)}</g>')

    def add_polygon(self, points: Sequence[Point], css_class: str) -> None:
        # An SVG polygon takes no percentages, but a CSS clip path does.
        corners = ",".join(f"{x:.1f}% {y:.1f}px" for x, y in points) or "0 0"
        self._elements.append(
            f'<rect width="100%" height="100%" class="{css_class}" fill-opacity=".22" '
            f'style="clip-path:polygon({corners})"/>'
        )

    def add_x_axis(self, x: LinearScale, top: float, bottom: float, title: str) -> None:
        for position, label in x.compute_ticks():
            self.add_line((position, top), (position, bottom), "grid")
            self.add_text(position, bottom + 15, label, "muted", "middle")
        self.add_text((x.start + x.end) / 2, bottom + 33, truncate_text(title, 44), "", "middle")

    def add_y_axis(self, y: LinearScale, left: float, right: float, title: str) -> None:
        for position, label in y.compute_ticks():
            self.add_line((left, position), (right, position), "grid")
            self.add_text(left - 1.5, position + 4, label, "muted", "end")
        self.add_text(0, 12, truncate_text(title, 44))
