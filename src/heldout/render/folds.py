"""The HTML diagram of `heldout.Folds` for notebooks."""

from markupsafe import Markup

from heldout.core.split_summary import FoldDiagram, FoldRow
from heldout.core.text import escape_unprintable, format_count, truncate_text
from heldout.render.html import wrap_in_fragment
from heldout.render.svg import LinearScale, SvgPlot

_MAX_FOLDS = 12
_ROW_HEIGHT, _BAR_HEIGHT = 46, 22


def render_folds(diagram: FoldDiagram, title: str, time: str, is_synthetic: bool) -> str:
    caption = f"The {format_count(diagram.row_count, 'row')} that it last split."
    if is_synthetic:
        caption = (
            "An illustration on synthetic rows, without any gap, window or purging. "
            "Call .show(X, y) to see your own."
        )
    caption += " Filled: training. Outlined: test."
    notes = [f"{caption} Blank: unused in that fold." if diagram.time_range else caption]
    if (hidden_count := len(diagram.folds) - _MAX_FOLDS) > 0:
        notes.append(f"{format_count(hidden_count, 'more fold')} not drawn.")
    paragraphs = map(Markup("<p>{}</p>").format, map(escape_unprintable, notes + diagram.notes))
    heading = Markup("<p><code>{}</code></p>").format(escape_unprintable(title))
    return wrap_in_fragment(heading + _draw_diagram(diagram, time) + Markup("").join(paragraphs))


def _draw_diagram(diagram: FoldDiagram, time: str) -> Markup:
    folds = diagram.folds[:_MAX_FOLDS]
    sizes = [
        f"{format_count(fold.train_row_count, 'training row')}, "
        f"{format_count(fold.test_row_count, 'test row')}"
        for fold in folds
    ]
    bottom = _ROW_HEIGHT * len(folds)
    alt_text = " ".join(f"Fold {number}: {text}." for number, text in enumerate(sizes, 1))
    plot = SvgPlot(bottom + (40 if diagram.time_range else 22), alt_text)
    for index, (fold, text) in enumerate(zip(folds, sizes, strict=True)):
        plot.add_text(0, index * _ROW_HEIGHT + 14, f"Fold {index + 1}", "strong")
        plot.add_text(100, index * _ROW_HEIGHT + 14, text, "muted", "end")
        _draw_fold(plot, fold, index * _ROW_HEIGHT + 20 + _BAR_HEIGHT)
    if diagram.time_range:
        plot.add_text(0, bottom + 14, diagram.time_range[0], "muted")
        plot.add_text(100, bottom + 14, diagram.time_range[1], "muted", "end")
        caption = f"rows by {truncate_text(time, 24)}, earlier to later"
        plot.add_text(50, bottom + 33, caption, "", "middle")
    else:
        noun = "group" if diagram.group_count else "row"
        total = diagram.group_count or diagram.row_count
        caption = f"each column is a {noun}: {len(folds[0].shares)} of {total:,}"
        plot.add_text(50, bottom + 15, caption, "", "middle")
    return plot.to_markup()


def _draw_fold(plot: SvgPlot, fold: FoldRow, bottom: float) -> None:
    x = LinearScale(0, len(fold.shares), 0.3, 99.7)
    plot.add_line((0, bottom + 1), (100, bottom + 1), "grid")
    for column, (train, test) in enumerate(fold.shares):
        for low, high, css_class in ((0, train, "train"), (train, train + test, "test open")):
            if high > low:
                corner = (x(column + 0.1), bottom - low * _BAR_HEIGHT)
                plot.add_rectangle(
                    corner, (x(column + 0.9), bottom - high * _BAR_HEIGHT), css_class
                )
