"""What `calibrate` measured."""

from pathlib import Path
from typing import Any

from rich.console import Group, RenderableType
from rich.table import Table

from rackemu.view.bullets import bullets
from rackemu.view.terminal import plain
from rackemu.view.trimmed import Trimmed

_MEANINGS = {
    "racks": "racks",
    "workers": "workers in a rack",
    "workers_per_host": "workers on a machine",
    "nic": "a machine's link",
    "uplink": "a rack's link to the others",
    "master_nic": "the master's link",
    "latency": "of each link",
    "speed": "a worker, at a matrix product",
    "memory": "a worker, at reading a matrix",
    "task_overhead": "a task that does nothing",
}


def calibration(tables: dict[str, Any], notes: list[str], saved: Path | None) -> RenderableType:
    values, grid = tables["cluster"] | tables["job"], Table.grid(padding=(0, 2))
    for key, meaning in _MEANINGS.items():
        if key in values:
            shown = ", ".join(map(str, values[key])) if isinstance(values[key], list) else str(values[key])
            grid.add_row(plain(key), plain(shown, "bold"), plain(meaning, "dim"))
    last = (
        f"Wrote {saved}. Put your own job in it."
        if saved
        else "--save-scenario FILE keeps this as a scenario."
    )
    parts: list[RenderableType] = [grid, "", bullets(notes)] if notes else [grid]
    return Trimmed(Group(*parts, "", plain(last)))
