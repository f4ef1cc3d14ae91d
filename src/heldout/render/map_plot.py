"""The map of a split, in an equirectangular projection with equal scales at its middle latitude."""

import math
from collections.abc import Sequence
from itertools import pairwise

from markupsafe import Markup

from heldout.core.evidence import SplitMap
from heldout.core.text import is_finite
from heldout.render.svg import LinearScale, SvgPlot

# Pixels. The plot has a fixed width, so that it keeps its aspect ratio.
_WIDTH, _TOP, _BOTTOM = 320, 22, 272
_LEFT_PERCENT, _RIGHT_PERCENT = 16, 96
_MAX_POINTS = 800


def plot_split_map(split_map: SplitMap, *, in_blocks: bool) -> Markup:
    sides = split_map.held_out_in_blocks if in_blocks else split_map.held_out
    rows = [
        (*point, held_out)
        for point, held_out in zip(split_map.points[:_MAX_POINTS], sides, strict=False)
        if all(map(is_finite, point))
    ]
    longitudes = _unwrap_longitudes([longitude for _, longitude, _ in rows])
    x = LinearScale.from_values(longitudes, _LEFT_PERCENT, _RIGHT_PERCENT)
    y = LinearScale.from_values((latitude for latitude, _, _ in rows), _BOTTOM, _TOP)
    x, y = _equalize_scales(x, y)
    split = "spatial blocks" if in_blocks else "the audited split"
    test_count = sum(held_out for _, _, held_out in rows)
    alt_text = f"Map of {len(rows)} rows under {split}; {test_count} are held out."
    plot = SvgPlot(_BOTTOM + 40, alt_text, _WIDTH, max_width=_WIDTH)
    plot.add_x_axis(x, _TOP, _BOTTOM, split_map.longitude)
    plot.add_y_axis(y, _LEFT_PERCENT, _RIGHT_PERCENT, split_map.latitude)
    for side, css_class in ((False, "train faint"), (True, "test open")):
        points = zip(rows, longitudes, strict=True)
        markers = ((x(longitude), y(row[0])) for row, longitude in points if row[2] == side)
        plot.add_markers(markers, css_class, 2)
    return plot.to_markup()


def _unwrap_longitudes(longitudes: Sequence[float]) -> list[float]:
    """Cut the globe at the widest gap, so that a region across the date line stays whole."""
    ordered = sorted(longitude % 360 for longitude in longitudes) or [0.0]
    gaps = [(east - west, east % 360) for west, east in pairwise([*ordered, ordered[0] + 360])]
    start = max(gaps)[1]
    shift = 360 if start > 180 else 0
    return [
        value % 360 + (360 if value % 360 < start - 1e-9 else 0) - shift for value in longitudes
    ]


def _equalize_scales(x: LinearScale, y: LinearScale) -> tuple[LinearScale, LinearScale]:
    """Widen one scale, so that a kilometre east is as many pixels as a kilometre north."""
    width, height = _WIDTH * (x.end - x.start) / 100, y.start - y.end
    east_factor = max(math.cos(math.radians((y.low + y.high) / 2)), 0.2)
    ratio = ((x.high - x.low) * east_factor / width) / ((y.high - y.low) / height)
    return _widen_scale(x, max(1 / ratio, 1)), _widen_scale(y, max(ratio, 1))


def _widen_scale(scale: LinearScale, factor: float) -> LinearScale:
    margin = (scale.high - scale.low) * (factor - 1) / 2
    return LinearScale(scale.low - margin, scale.high + margin, scale.start, scale.end)
