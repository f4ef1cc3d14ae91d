"""Reading and writing workbooks. Cells are converted to text and then typed like CSV cells."""

import datetime as dt
import math
import re
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

from heldout.core.errors import HeldoutError, suggest_name
from heldout.tables.engines.base import Engine
from heldout.tables.io.data_rows import iterate_data_rows
from heldout.tables.io.delimited import ColumnSelection, read_records_as_table
from heldout.tables.io.dialect import CsvDialect
from heldout.tables.io.layout import detect_layout
from heldout.tables.limits import MAX_SHEET_CELLS
from heldout.tables.table import ReadOptions, Table, TableSource, normalise_name

MAX_ROWS = 1_048_576


class _Cell(str):
    """The text of a cell, with its original value as `value`."""

    value: Any

    def __new__(cls, value: Any) -> Self:
        cell = super().__new__(cls, _format_cell(value))
        cell.value = value
        return cell


def read_excel(
    path: Path, source_name: str, options: ReadOptions, engine: Engine, columns: ColumnSelection
) -> Table:
    name, rows = _read_sheet(path, source_name, options.sheet)
    head = [[_format_cell(value) for value in row] for row in islice(rows, 200)]
    layout = detect_layout(head, options.header, CsvDialect(), source_name)
    source = TableSource("excel", layout.names, replace(options, sheet=name), path, layout)
    return read_records_as_table(
        lambda: (list(map(_format_cell, row)) for row in rows), source, engine, source_name, columns
    )


def read_typed_rows(source: TableSource, source_name: str) -> list[list[Any]]:
    """Return the data rows with the cell types of the workbook."""
    assert source.path
    assert source.layout
    _, rows = _read_sheet(source.path, source_name, source.options.sheet)
    data_rows = iterate_data_rows(
        lambda: (list(map(_Cell, row)) for row in rows),
        replace(source.layout, notes=[]),
        source_name,
    )
    return [[getattr(cell, "value", None) for cell in record] for record in data_rows]


def _format_cell(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    return str(value)


def _read_sheet(path: Path, source_name: str, requested: str | None) -> tuple[str, list[list[Any]]]:
    import python_calamine as calamine

    try:
        with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as workbook:
            if requested is not None:
                names = [_find_sheet(requested, workbook.sheet_names, source_name)]
            else:
                visible = calamine.SheetVisibleEnum.Visible
                names = [
                    sheet.name for sheet in workbook.sheets_metadata if sheet.visible == visible
                ]
            sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except calamine.CalamineError as error:
        raise HeldoutError(
            f"{source_name} is an archive, or a workbook that is damaged or locked: {error}."
        ) from error
    non_empty = [sheet for sheet in sheets if sheet.height]
    tables = [sheet for sheet in non_empty if sheet.height > 1 and sheet.width > 1] or non_empty
    if not tables:
        raise HeldoutError(f"{source_name} is empty.")
    if len(tables) > 1:
        sheet_names = ", ".join(repr(sheet.name) for sheet in tables)
        raise HeldoutError(
            f"{source_name} has several sheets ({sheet_names}): choose one with --sheet."
        )
    if tables[0].height * tables[0].width > MAX_SHEET_CELLS:
        raise HeldoutError(
            f"{source_name} has more than {MAX_SHEET_CELLS:,} cells: save it as CSV."
        )
    return tables[0].name, tables[0].to_python()


def _find_sheet(requested: str, names: Sequence[str], source_name: str) -> str:
    for name in names:
        if normalise_name(name) == normalise_name(requested):
            return name
    if requested.isdecimal() and 1 <= int(requested) <= len(names):
        return names[int(requested) - 1]
    hint = suggest_name(requested, names) or f" It has {', '.join(map(repr, names))}."
    raise HeldoutError(f"{source_name} has no sheet {requested!r}.{hint}")


_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATION = f"{_SCHEMAS}/officeDocument/2006/relationships"
_TYPE = "application/vnd.openxmlformats-"
_DATE, _DATE_TIME, _TIME, _DURATION = 1, 2, 3, 4


def write_workbook(path: Path, rows: Iterable[Sequence[Any]], sheet: str = "Sheet1") -> None:
    """Write one sheet. Strings are stored as inline text, so none is evaluated as a formula."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as workbook:
        for name, xml in _build_static_parts(sheet).items():
            workbook.writestr(name, xml)
        with workbook.open("xl/worksheets/sheet1.xml", "w") as part:
            part.write(f"<worksheet {_MAIN}><sheetData>".encode())
            for row in rows:
                part.write(f"<row>{''.join(map(_build_cell_xml, row))}</row>".encode())
            part.write(b"</sheetData></worksheet>")


def _build_static_parts(sheet: str) -> dict[str, str]:
    def build_relationships(**targets: str) -> str:
        links = "".join(
            f'<Relationship Id="{kind}" Type="{_RELATION}/{kind}" Target="{target}"/>'
            for kind, target in targets.items()
        )
        return (
            f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{links}</Relationships>'
        )

    kinds = {"workbook": "sheet.main", "worksheets/sheet1": "worksheet", "styles": "styles"}
    overrides = "".join(
        f'<Override PartName="/xl/{part}.xml" ContentType="{_TYPE}officedocument.'
        f'spreadsheetml.{kind}+xml"/>'
        for part, kind in kinds.items()
    )
    formats = "".join(f'<xf numFmtId="{n}" applyNumberFormat="1"/>' for n in (0, 14, 22, 21, 46))
    return {
        "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types"><Default '
        f'Extension="rels" ContentType="{_TYPE}package.relationships+xml"/>{overrides}</Types>',
        "_rels/.rels": build_relationships(officeDocument="xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": build_relationships(
            worksheet="worksheets/sheet1.xml", styles="styles.xml"
        ),
        "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_RELATION}"><sheets><sheet '
        f'name="{_escape_xml(sheet)}" sheetId="1" r:id="worksheet"/></sheets></workbook>',
        "xl/styles.xml": f"<styleSheet {_MAIN}><fonts><font/></fonts><fills><fill><patternFill/>"
        "</fill></fills><borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs>"
        f'<cellXfs>{formats}</cellXfs><cellStyles><cellStyle name="Normal" xfId="0" '
        'builtinId="0"/></cellStyles></styleSheet>',
    }


def _build_cell_xml(value: Any) -> str:
    if value is None or value == "":
        return "<c/>"
    if isinstance(value, bool):
        return f'<c t="b"><v>{value:d}</v></c>'
    if isinstance(value, float) and math.isfinite(value):
        return f"<c><v>{_format_cell(value)}</v></c>"
    if isinstance(value, int) and abs(value) < 10**15:
        return f"<c><v>{value}</v></c>"
    if serial := _to_serial_date(value):
        return f'<c s="{serial[0]}"><v>{serial[1] / dt.timedelta(days=1)}</v></c>'
    return f'<c t="inlineStr"><is><t xml:space="preserve">{_escape_xml(str(value))}</t></is></c>'


def _to_serial_date(value: Any) -> tuple[int, dt.timedelta] | None:
    origin = dt.datetime(1899, 12, 30)
    if isinstance(value, dt.timedelta):
        return _DURATION, value
    if isinstance(value, dt.time):
        return _TIME, dt.datetime.combine(origin, value) - origin
    if not isinstance(value, dt.date) or (value.year, value.month) < (1900, 3):
        return None
    if isinstance(value, dt.datetime):
        return _DATE_TIME, value - origin
    return _DATE, value - origin.date()


def _escape_xml(text: str) -> str:
    text = re.sub(r'[&<>"\r]', lambda match: f"&#{ord(match[0])};", text)
    unwritable = r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)"
    return re.sub(unwritable, lambda match: f"_x{ord(match[0]):04X}_", text)
