"""`audit --rows-out`: each offending row, with its rule and its counterpart."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import narwhals as nw

from heldout.auditing.preparation import PreparedAudit
from heldout.checks.context import CheckContext, CheckResult
from heldout.core.progress import report_progress
from heldout.keys.partitions import KEY
from heldout.tables.engines.base import Frame
from heldout.tables.io.image_directory import PATH_COLUMN
from heldout.tables.io.writing import write_report_rows
from heldout.tables.table import PART, ROW

_MATCH = "match_index"
_ROW_LIMIT = 2**40


def write_offending_rows(
    prepared: PreparedAudit, results: Iterable[CheckResult], path: Path
) -> None:
    report_progress("Writing the offending rows")
    context, table = prepared.context, prepared.full_table
    no_match = nw.lit(None, nw.Int64).alias(_MATCH)
    frames = [table.frame.filter(nw.col(ROW) < 0).select(ROW, no_match, rule=nw.lit(""))]
    for result in results:
        if result.offending_rows:
            rows = result.offending_rows.select(ROW).unique()
            if result.duplicates:
                rows = rows.join(_find_counterparts(context, result), on=ROW, how="left")
            else:
                rows = rows.with_columns(no_match)
            frames.append(rows.select(ROW, _MATCH, rule=nw.lit(result.entry.rule)))
    lines = nw.concat(frames).group_by(ROW, "rule").agg(nw.col(_MATCH).min())
    test_rows = context.select_test_rows().select(ROW, is_test=nw.lit(bool(context.split)))
    lines = lines.join(test_rows, on=ROW, how="left")
    columns = {
        "rule": nw.col("rule"),
        "part": nw.when(nw.col("is_test")).then(nw.lit("test")).otherwise(nw.lit("train")),
        "row": _build_row_number(context, ROW),
        "match_row": _build_row_number(context, _MATCH),
    }
    if (paths := _load_file_paths(prepared)) is not None:
        lines = lines.join(paths, on=ROW, how="left")
        lines = lines.join(paths.rename({ROW: _MATCH, "path": "match_path"}), on=_MATCH, how="left")
        columns |= {"path": nw.col("path"), "match_path": nw.col("match_path")}
        table = replace(table, fields={n: f for n, f in table.fields.items() if n != PATH_COLUMN})
    added = (value.alias(f"m{index}") for index, value in enumerate(columns.values()))
    write_report_rows(table, lines.select(ROW, *added), list(columns), path)


def _build_row_number(context: CheckContext, field: str) -> nw.Expr:
    """Count from 1 within the row's own file."""
    row, offset = nw.col(field), context.first_test_row or 0
    return nw.when(row >= offset).then(row - offset + 1).otherwise(row + 1)


def _find_counterparts(context: CheckContext, result: CheckResult) -> Frame:
    """Return ROW and `_MATCH`, a row of another part. A verified pair beats a cluster member."""
    duplicates, offending = result.duplicates, result.offending_rows
    assert duplicates
    assert offending
    parts = context.table.frame.select(ROW, PART)
    members = duplicates.clusters.join(parts, on=ROW).group_by(KEY, PART)
    first_members = members.agg(nw.col(ROW).min().alias(_MATCH)).select(KEY, _MATCH)
    ranked = [duplicates.clusters.join(first_members, on=KEY).select(ROW, _MATCH)]
    if (pairs := duplicates.pairs) is not None:
        reverse = pairs.select(nw.col(KEY).alias(ROW), nw.col(ROW).alias(_MATCH))
        direct = nw.concat([pairs.select(ROW, nw.col(KEY).alias(_MATCH)), reverse])
        reported = offending.select(ROW, nw.col(KEY).alias(_MATCH))
        ranked = [reported.join(direct, on=[ROW, _MATCH], how="semi"), direct, *ranked]
    candidates = nw.concat(
        frame.select(nw.col(ROW, _MATCH).cast(nw.Int64), rank=nw.lit(rank, nw.Int64))
        for rank, frame in enumerate(ranked)
    )
    candidates = candidates.join(parts, on=ROW).join(
        parts.rename({ROW: _MATCH, PART: "match_part"}), on=_MATCH
    )
    is_other = (
        nw.col("match_part") != nw.col(PART) if context.split else nw.col(_MATCH) < nw.col(ROW)
    )
    is_later = (nw.col("match_part") > nw.col(PART)).cast(nw.Int64)
    order = (is_later * len(ranked) + nw.col("rank")) * _ROW_LIMIT + nw.col(_MATCH)
    ordered = candidates.filter(is_other).select(ROW, order.alias(_MATCH))
    best = ordered.group_by(ROW).agg(nw.col(_MATCH).min())
    return best.with_columns(nw.col(_MATCH) % _ROW_LIMIT)


def _load_file_paths(prepared: PreparedAudit) -> Frame | None:
    """Return ROW and "path" for the inputs that are image directories."""
    frames = [
        side.source.get_stored_frame().select(nw.col(ROW) + offset, path=nw.col("c0"))
        for side, offset in zip(
            prepared.sides, (0, prepared.context.first_test_row or 0), strict=False
        )
        if side.source and side.source.input_format == "images"
    ]
    return nw.concat(frames) if frames else None
