"""Plots of the ablation scores and of the overlap curve."""

from collections.abc import Sequence
from itertools import pairwise

from markupsafe import Markup

from heldout.core.report import OverlapCurve, Scores, ScoreStep
from heldout.core.text import format_number, is_finite, truncate_text
from heldout.render.formatting import describe_metric, format_interval, format_score
from heldout.render.svg import LinearScale, SvgPlot

_STEP_HEIGHT = 48
_MAX_CURVE_POINTS = 21


def plot_ablation(scores: Scores, steps: Sequence[ScoreStep]) -> Markup:
    description = "; ".join(
        f"{step.name}: {format_score(step)} (95% confidence interval {format_interval(step)}, "
        f"baseline {format_number(step.baseline, step.value)})"
        if is_finite(step.value)
        else f"{step.name}: not scored"
        for step in steps
    )
    bottom, metric = _STEP_HEIGHT * len(steps), describe_metric(scores)
    plot = SvgPlot(bottom + 40, f"Score after each fix, {metric}. {description}.")
    values = (value for step in steps for value in (step.value, step.low, step.high, step.baseline))
    x = LinearScale.from_values(values, 2, 98)
    plot.add_x_axis(x, bottom - 5, bottom, metric)
    plot.add_line((0, bottom), (100, bottom), "grid")
    for index, step in enumerate(steps):
        _draw_step(plot, x, index * _STEP_HEIGHT, step, is_last=index == len(steps) - 1)
    return plot.to_markup()


def _draw_step(
    plot: SvgPlot, x: LinearScale, top: float, step: ScoreStep, *, is_last: bool
) -> None:
    font, colour = ("large strong", "train") if is_last else ("large", "muted")
    y = top + 28
    plot.add_text(0, top + 14, truncate_text(step.name, 38) + " *" * step.if_confirmed, font)
    plot.add_text(100, top + 14, format_score(step), font, "end")
    plot.add_line((0, y), (100, y), "grid")
    if not is_finite(step.value):
        return
    if is_finite(step.baseline):
        plot.add_line((x(step.baseline), y - 8), (x(step.baseline), y + 8), "dashed", 2)
    if is_finite(step.low) and is_finite(step.high):
        plot.add_rectangle((x(step.low), y - 5), (x(step.high), y + 5), colour, 0.18)
        plot.add_line((x(step.low), y), (x(step.high), y), colour, 2)
        for end in (x(step.low), x(step.high)):
            plot.add_line((end, y - 5), (end, y + 5), colour, 2)
    plot.add_markers([(x(step.value), y)], colour, 6)


def plot_overlap_curve(curve: OverlapCurve) -> Markup:
    points = [p for p in curve.points if all(map(is_finite, (p.error, p.low, p.high)))]
    points = points[:_MAX_CURVE_POINTS]
    description = "; ".join(
        f"{p.overlap:.0%}: {format_number(p.error)} "
        f"({format_number(p.low)} to {format_number(p.high)})"
        for p in points
    )
    title = f"Overlap curve: {curve.error_name} by the share of {curve.key} seen."
    plot = SvgPlot(240, f"{title} {description}.")
    x = LinearScale(0, 1, 17, 94)
    # The axis starts at zero, so that noise is not magnified into a slope.
    y = LinearScale.from_values([0, *(end for p in points for end in (p.low, p.high))], 200, 22)
    plot.add_y_axis(y, 14, 98, f"{curve.error_name} (lower is better)")
    for share in (0, 0.25, 0.5, 0.75, 1):
        plot.add_text(x(share), 213, f"{share:.0%}", "muted", "middle")
    plot.add_text(55, 233, "share of test groups also in training", "", "middle")
    upper = [(x(p.overlap), y(p.high)) for p in points]
    lower = [(x(p.overlap), y(p.low)) for p in points]
    plot.add_polygon(upper + lower[::-1], "train")
    centres = [(x(p.overlap), y(p.error)) for p in points]
    if centres:
        plot.add_line(centres[0], (x(1), centres[0][1]), "muted dashed")
    for start, end in pairwise(centres):
        plot.add_line(start, end, "train", 2)
    plot.add_markers(centres, "train")
    return plot.to_markup()
