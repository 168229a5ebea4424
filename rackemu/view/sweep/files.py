"""What `sweep --save` writes: the document, a tidy CSV file and figures."""

import json
from pathlib import Path

from rackemu.errors import InputError, suggestion
from rackemu.files import write_text
from rackemu.outputs import Outputs
from rackemu.sweeps.sweeper import Sweep
from rackemu.view.csvfile import write_csv
from rackemu.view.figure import FORMATS, save_figure
from rackemu.view.sweep.frames import sweep_table
from rackemu.view.sweep.plots import MOST_PANELS, sweep_plots, winners

_FIGURES = ("mean", "p99", "redundancy", "traffic", "fastest")


def sweep_files(folder: Path, picture_format: str) -> Outputs:
    suffix = f".{picture_format.lower().removeprefix('.')}"
    if suffix not in FORMATS:
        raise InputError(f'there is no format "{picture_format}"; {suggestion(suffix, FORMATS)}')
    return Outputs(folder, ["sweep.json", "sweep.csv", *(name + suffix for name in _FIGURES)])


def save_sweep(sweep: Sweep, files: Outputs, against: str | None = None) -> None:
    sweep = sweep.for_sharing()
    table = sweep_table(sweep)
    with files.writing() as (document, rows, *pictures, fastest):
        write_text(document, json.dumps(sweep.to_json(), allow_nan=False, default=str))
        write_csv(rows, list(table.columns), table.rows)
        axes = (against, "mean"), (against, "p99"), ("redundancy", "mean"), ("traffic", "work")
        for picture, (x, y) in zip(pictures, axes):
            save_figure(picture, *sweep_plots(sweep, x, y)[:MOST_PANELS])
        if heat_map := winners(sweep):
            save_figure(fastest, heat_map)
