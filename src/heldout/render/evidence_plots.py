"""Plots of a finding's evidence. Markers are filled for training rows and open for test rows."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, compress

from markupsafe import Markup

from heldout.core.evidence import Crosstab, GroupAllocation, GroupSample, ScatterSample, Timeline
from heldout.core.text import format_count, is_finite, truncate_text
from heldout.render.svg import LinearScale, SvgPlot

_MAX_GROUPS, _MAX_ROWS_PER_GROUP = 8, 24
_MAX_TIME_BINS = 60
_MAX_SCATTER_POINTS = 400
MAX_VALUES, MAX_OUTCOMES = 12, 8


def plot_allocation(allocation: GroupAllocation, *, grouped: bool) -> Markup:
    groups = list(allocation.entities[:_MAX_GROUPS])
    if grouped:
        groups = [replace(g, held_out=(g.held_out_when_grouped,) * len(g.values)) for g in groups]
    labels = [_truncate_middle(group.label) for group in groups]
    rotate_labels = _estimate_width(labels) * len(labels) > 320
    height = 232 + 0.85 * _estimate_width(labels) if rotate_labels else 246
    split = "a grouped split" if grouped else "the audited split"
    description = _describe_overlap(allocation.key, groups)
    plot = SvgPlot(height, f"Rows of each {allocation.key} under {split}. {description}")
    y = LinearScale.from_values((value for group in groups for value in group.values), 202, 42)
    plot.add_y_axis(y, 14, 100, allocation.value_name)
    width = 86 / max(1, len(groups))
    for index, group in enumerate(groups):
        left = 14 + index * width
        _draw_group(plot, group, LinearScale(0, 1, left, left + width), y)
        if rotate_labels:
            plot.add_text(left + width / 2, 214, labels[index], "muted rotated", "end")
        else:
            plot.add_text(left + width / 2, 221, labels[index], "muted", "middle")
    plot.add_text(57, plot.height - 5, truncate_text(allocation.key, 40), "", "middle")
    return plot.to_markup()


def _truncate_middle(label: str) -> str:
    """Keep the end of `label`, where ids tend to differ."""
    return label if len(label) <= 14 else f"{label[:6]}…{label[-7:]}"


def _is_on_both_sides(group: GroupSample) -> bool:
    return any(group.held_out) and not all(group.held_out)


def _describe_overlap(key: str, groups: Sequence[GroupSample]) -> str:
    if labels := [group.label for group in groups if _is_on_both_sides(group)]:
        return f"On both sides, for example: {key} {', '.join(labels)}."
    return f"None of the {key} values shown has rows on both sides."


def _draw_group(plot: SvgPlot, group: GroupSample, x: LinearScale, y: LinearScale) -> None:
    if _is_on_both_sides(group):
        plot.add_rectangle((x(0.05), 22), (x(0.95), 206), "leak", 0.09)
        plot.add_text(x(0.5), 35, "both", "leak small strong", "middle")
    else:
        side = "test" if any(group.held_out) else "train"
        plot.add_text(x(0.5), 35, side, "muted small", "middle")
    rows = list(zip(group.values, group.held_out, strict=True))[:_MAX_ROWS_PER_GROUP]
    markers = [
        ((x(0.12 + 0.76 * (index + 0.5) / len(rows)), y(value)), held_out)
        for index, (value, held_out) in enumerate(rows)
        if is_finite(value)
    ]
    plot.add_markers((point for point, held_out in markers if not held_out), "train", 3.5)
    plot.add_markers((point for point, held_out in markers if held_out), "test open", 3.5)


def plot_timeline(timeline: Timeline) -> Markup:
    def describe_range(counts: Sequence[int]) -> str:
        starts = list(compress(timeline.starts, counts))
        return f"in the spans that start from {starts[0]} to {starts[-1]}" if starts else "nowhere"

    plot = SvgPlot(
        206,
        f"By {timeline.column}, training rows lie {describe_range(timeline.train)}, "
        f"and test rows {describe_range(timeline.test)}.",
    )
    bin_size = math.ceil(len(timeline.starts) / _MAX_TIME_BINS) or 1
    offsets = range(0, len(timeline.starts), bin_size)
    x = LinearScale(0, max(1, len(offsets)), 0.3, 99.7)
    series = (("training", timeline.train, "train", 78), ("test", timeline.test, "test open", 164))
    for name, counts, css_class, bottom in series:
        sums = [sum(counts[offset : offset + bin_size]) for offset in offsets]
        y = LinearScale(0, max([1, *sums]), bottom - 2, bottom - 56)
        plot.add_text(0, bottom - 64, format_count(sum(counts), f"{name} row"), "strong")
        plot.add_text(100, bottom - 64, f"tallest bar: {max([0, *sums]):,}", "muted", "end")
        plot.add_line((0, bottom), (100, bottom), "grid")
        for index, count in enumerate(sums):
            if count:
                plot.add_rectangle(
                    (x(index + 0.15), bottom), (x(index + 0.85), y(count)), css_class
                )
    if timeline.starts:
        plot.add_text(0, 181, truncate_text(timeline.starts[0], 20), "muted")
        plot.add_text(100, 181, truncate_text(timeline.starts[offsets[-1]], 20), "muted", "end")
    plot.add_text(50, 200, f"{truncate_text(timeline.column, 30)}, earlier to later", "", "middle")
    return plot.to_markup()


def plot_scatter(scatter: ScatterSample) -> Markup:
    points = [point for point in scatter.points if all(map(is_finite, point))]
    points = points[:: math.ceil(len(points) / _MAX_SCATTER_POINTS) or 1]
    plot = SvgPlot(270, f"{scatter.target} against {scatter.column}, for {len(points)} rows.")
    x = LinearScale.from_values((point[0] for point in points), 14, 96)
    y = LinearScale.from_values((point[1] for point in points), 230, 22)
    plot.add_x_axis(x, 22, 230, scatter.column)
    plot.add_y_axis(y, 14, 96, f"{truncate_text(scatter.target, 34)} (target)")
    plot.add_markers(((x(value), y(target)) for value, target in points), "train faint", 2.5)
    return plot.to_markup()


def plot_crosstab(table: Crosstab) -> Markup:
    rows = list(zip(table.values, table.counts, strict=True))[:MAX_VALUES]
    outcomes = table.outcomes[:MAX_OUTCOMES]
    description = "; ".join(
        f"{value}: " + ", ".join(f"{n:,} with {o}" for o, n in zip(outcomes, counts, strict=False))
        for value, counts in rows
    )
    name, labels = truncate_text(table.column, 30), [truncate_text(value, 30) for value, _ in rows]
    headings = [truncate_text(outcome, 12) for outcome in outcomes]
    cells = [[f"{count:,}" for count in counts[:MAX_OUTCOMES]] for _, counts in rows]
    margin = _estimate_width([f"{name}  ", *labels])
    width = margin + max(150, len(outcomes) * _estimate_width([*headings, *chain(*cells)]))
    alt_text = f"Rows by {table.column} and {table.target}. {description}."
    plot = SvgPlot(42 + 28 * len(rows), alt_text, min_width=width)
    left = 100 * margin / width
    x = LinearScale(0, max(1, len(outcomes)), left, 100)
    plot.add_text(left - 1.5, 33, name, "strong", "end")
    title = f"{truncate_text(table.target, 16)} (target)"
    plot.add_text(50 + left / 2, 13, title, "strong", "middle")
    for column, heading in enumerate(headings):
        plot.add_text(x(column + 0.5), 33, heading, "muted", "middle")
    for row, (_, counts) in enumerate(rows):
        top = 41 + 28 * row
        plot.add_text(left - 1.5, top + 17, labels[row], "muted", "end")
        for column, cell in enumerate(cells[row]):
            opacity = 0.04 + 0.46 * counts[column] / max(1, sum(counts))
            corners = (x(column) + 0.25, top), (x(column + 1) - 0.25, top + 26)
            plot.add_rectangle(*corners, "train", opacity)
            plot.add_text(x(column + 0.5), top + 17, cell, "muted" if cell == "0" else "", "middle")
    return plot.to_markup()


def _estimate_width(labels: Iterable[str]) -> float:
    """Return the width in pixels of the longest label, in a wide font."""
    return 8 + 7.4 * max(map(len, labels), default=0)
