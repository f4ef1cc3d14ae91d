"""The terminal output of `heldout split`."""

from datetime import datetime
from typing import Any

from heldout.core.split_summary import PartitionSummary, SplitFiles, SplitSummary
from heldout.core.text import format_count, format_number, truncate_text
from heldout.render.terminal_writer import TerminalWriter


def render_split_summary(summary: SplitSummary, files: SplitFiles | None, *, colour: bool) -> str:
    writer = TerminalWriter(colour=colour)
    title = f"Split {format_count(summary.row_count, 'row')} into {summary.description}"
    writer.write_heading((title, "bold"), (f"({summary.source_name})", "dim"))
    if summary.read_notes:
        writer.write_paragraph(" ".join(summary.read_notes), style="dim")
    writer.write_blank_line()
    rows = _build_table(summary)
    writer.write_table(rows, 2, ["dim"], numeric=range(1, len(rows[0])))
    writer.write_blank_line()
    for invariant in summary.invariants:
        if invariant.violation_count:
            violations = format_count(invariant.violation_count, "test row")
            text = f"{invariant.description}: violated by {violations}."
            writer.write_paragraph(text, 2, "failed", label="FAILED")
        else:
            writer.write_paragraph(f"{invariant.description}.", 2, "passed", label="passed")
    for note in summary.notes:
        writer.write_paragraph(note, 2, "note", label="note  ")
    writer.write_blank_line()
    writer.write_paragraph(_describe_files(files, summary))
    return str(writer)


def _build_table(summary: SplitSummary) -> list[list[str]]:
    if len(summary.folds) > 1 and not summary.is_temporal:
        # Each fold trains on all others, so its test set describes it fully.
        partitions = {f"fold {index}": test for index, (_, test) in enumerate(summary.folds)}
    else:
        partitions = {
            f"fold {number} {name}" if len(summary.folds) > 1 else name: partition
            for number, fold in enumerate(summary.folds, 1)
            for name, partition in zip(("train", "test"), fold, strict=True)
        }
    rows = [{"": name} | _format_cells(partitions[name], summary) for name in partitions]
    return [[truncate_text(name, 28) for name in rows[0]], *(list(row.values()) for row in rows)]


def _format_cells(partition: PartitionSummary, summary: SplitSummary) -> dict[str, str]:
    cells = {"rows": f"{partition.row_count:,}"}
    cells["share"] = f"{partition.row_count / summary.row_count:.1%}"
    if summary.group_name is not None:
        cells[f"{truncate_text(summary.group_name, 20)} values"] = f"{partition.group_count:,}"
    if summary.is_temporal:
        cells["from"], cells["to"] = map(_format_time, (partition.first_time, partition.last_time))
    for name, mean in partition.label_means.items():
        cells[name] = format_number(mean) if summary.is_binned or mean is None else f"{mean:.1%}"
    return cells


def _format_time(value: Any) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}".removesuffix(" 00:00:00")
    return str(value)


def _describe_files(files: SplitFiles | None, summary: SplitSummary) -> str:
    if files is None:
        return "Nothing was written."
    first, last = files.paths[0], files.paths[-1]
    if files.fold_column is None:
        return f"Wrote {first} {'and' if len(summary.folds) == 1 else 'to'} {last}."
    if summary.is_temporal:
        return (
            f"Wrote {first}. Its column {files.fold_column!r} numbers blocks of time from 0: "
            "test each later block after training on those before it, never on those after."
        )
    return f"Wrote {first}, with each row's fold in the column {files.fold_column!r}."
