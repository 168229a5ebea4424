import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rackemu.cli import options
from rackemu.errors import InputError, PoolError

if TYPE_CHECKING:
    from rackemu.sweeps.grid import Grid


def add_arguments(parser: ArgumentParser) -> None:
    options.add_scenario(parser)
    parser.add_argument(
        "--vary",
        action="append",
        default=[],
        metavar="KEY=A,B,...",
        help="try each of these values of a key, as in cluster.racks=4,8,16; may be repeated",
    )
    parser.add_argument(
        "--save", type=Path, metavar="DIR", help="save the results as JSON, CSV and plots in this folder"
    )
    options.add_plot_format(parser)
    parser.add_argument(
        "--against",
        metavar="KEY",
        help="the swept key to put on the x axis; saved plots also take a measure such as workers",
    )
    options.add_parallel(parser)


def main(args: Namespace) -> None:
    from rackemu.sweeps.grid import grid_of
    from rackemu.sweeps.sweeper import STORE_NAME, run_grid
    from rackemu.view.progress import progress_bar
    from rackemu.view.sweep.files import save_sweep, sweep_files
    from rackemu.view.sweep.plots import axis_named
    from rackemu.view.sweep.report import sweep_report
    from rackemu.view.terminal import console

    grid = grid_of(args.scenario, dict(map(_varied, args.vary)), options.settings(args))
    against = args.against and axis_named(args.against, grid.axes)
    if files := args.save and sweep_files(args.save, args.format):
        files.check()
    store = args.save / STORE_NAME if args.save else _scratch_store(grid)
    with options.pool(args) as pool, progress_bar("points") as progress:
        try:
            swept = run_grid(grid, pool, store, progress)
        except InputError as error:
            if store and not args.save and not isinstance(error, PoolError):  # no point was valid
                store.unlink(missing_ok=True)
            raise
    try:
        if args.json:
            options.print_json(swept.to_json())
        else:
            screen = console()
            screen.print(sweep_report(swept, screen.width, against if against in grid.axes else None))
    finally:  # even if a reader such as `head` has left
        if files and not swept.interrupted:
            save_sweep(swept, files, against)
    if swept.interrupted:
        raise KeyboardInterrupt
    if store and not args.save:
        store.unlink(missing_ok=True)


def _varied(text: str) -> tuple[str, list[Any]]:
    from rackemu.scenario import parse_settings

    def value(text: str) -> Any:
        return parse_settings([f"value={text}"])["value"]

    key, _, listed = (part.strip() for part in text.partition("="))
    if not key or not listed:
        raise InputError(f'--vary takes KEY=A,B,..., such as cluster.racks=4,8, not "{text}"')
    values = value(f"[{listed}]")
    if not isinstance(values, list):  # words without quotes
        values = [value(word) for word in _outside_brackets(listed) if word.strip()]
    return key, values


def _outside_brackets(text: str) -> list[str]:
    """Splits at the commas that are not inside a list or a table."""
    words: list[str] = []
    depth = 0
    for piece in text.split(","):
        words.append(f"{words.pop()},{piece}" if depth > 0 else piece)
        depth += sum(map(piece.count, "[{")) - sum(map(piece.count, "]}"))
    return words


def _scratch_store(grid: "Grid") -> Path | None:
    """Where a sweep without --save keeps its points until it ends. None if there is no writable cache."""
    from rackemu.sweeps.store import digest

    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "rackemu")
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):
        return None
    name = digest([grid.folder.resolve(), grid.tables, grid.axes, grid.listed])[:32]
    return folder / f"sweep-{name}.sqlite" if os.access(folder, os.W_OK) else None
