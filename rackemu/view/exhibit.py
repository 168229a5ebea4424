"""A reproduced table or figure, on the terminal or in files."""

import math
from pathlib import Path

from rich.console import Group, RenderableType

from rackemu.outputs import Outputs
from rackemu.papers.exhibit import Cell, Estimate, Exhibit
from rackemu.view.bullets import bullets
from rackemu.view.comparison import Sheet, table
from rackemu.view.csvfile import write_csv
from rackemu.view.figure import save_figure
from rackemu.view.terminal import plain
from rackemu.view.trimmed import Trimmed


def exhibit_view(exhibit: Exhibit) -> RenderableType:
    first, *header = (heading for heading in exhibit.rows[0] if heading not in exhibit.unshown)
    rows = [[_show(row[heading], exhibit.digits) for heading in (first, *header)] for row in exhibit.rows]
    return Trimmed(
        Group(
            plain(exhibit.title, "bold"),
            "",
            *map(plain, exhibit.findings),
            "",
            table(Sheet(first, header, rows)),
            "",
            bullets(exhibit.notes),
        )
    )


def exhibit_files(folder: Path, name: str, picture_format: str) -> Outputs:
    return Outputs(folder, [f"{name}.{picture_format}", f"{name}.csv"])


def save_exhibit(exhibit: Exhibit, files: Outputs) -> None:
    records = exhibit.records()
    with files.writing() as (picture, rows):
        save_figure(picture, *exhibit.panels)
        write_csv(rows, list(records[0]), (list(row.values()) for row in records))


def _show(cell: Cell, digits: int) -> str:
    if isinstance(cell, Estimate):
        if not cell.margin:
            return _show(cell.mean, digits)
        decimals = max(0, 1 - math.floor(math.log10(cell.margin)))
        return f"{cell.mean:.{decimals}f} ± {cell.margin:.{decimals}f}"
    if isinstance(cell, float):
        return f"{cell:.{digits}g}" if abs(cell) < 10**digits or abs(cell) >= 1e5 else f"{cell:.0f}"
    return "-" if cell is None else str(cell)
