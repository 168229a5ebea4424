import re
import statistics
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from rackemu.cli import options
from rackemu.errors import InputError

if TYPE_CHECKING:
    from rackemu.replay.recording import Timing

_WRITE_EVERY_S = 30
"""A kill, such as a batch system's time limit, loses only the rounds since."""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "output",
        type=Path,
        nargs="?",
        default=Path("trace.csv"),
        metavar="FILE",
        help="the CSV file to write (default: trace.csv)",
    )
    parser.add_argument(
        "--rounds", type=int, default=100, metavar="N", help="how many tasks each process runs (default: 100)"
    )
    parser.add_argument(
        "--shape",
        default="1000",
        metavar="MxKxN",
        help="each task multiplies an M x K matrix by a K x N one; one number sets all three (default: 1000)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    parser.add_argument("--json", action="store_true", help="print one JSON document and nothing else")
    options.add_parallel(parser, "how many processes to time (default: one for each core)")


def main(args: Namespace) -> None:
    from rackemu.files import check_writable
    from rackemu.outputs import check_file_name, refuse_to_overwrite
    from rackemu.replay.recording import record
    from rackemu.units import show_time
    from rackemu.view.progress import progress_bar
    from rackemu.view.terminal import console, plain

    shape, path = _shape(args.shape), args.output
    check_file_name(path)
    check_writable(path.parent)
    if not args.overwrite:  # even our own: a recording cannot be made again
        refuse_to_overwrite([path], written=(), remedy="name another, or add --overwrite")
    timings: list[Timing] = []
    written_at = time.monotonic()
    try:
        with options.pool(args) as pool, progress_bar("rounds") as progress:
            for timed in record(pool, shape, args.rounds):
                timings += timed
                progress(timed[0].round + 1, args.rounds)
                if time.monotonic() >= written_at + _WRITE_EVERY_S:
                    _write(path, timings)
                    written_at = time.monotonic()
    finally:  # the rounds so far outlive Ctrl-C and a lost cluster
        if timings:
            _write(path, timings)
    durations_s = [timing.duration_s for timing in timings]
    median_s, workers = statistics.median(durations_s), len({(t.machine, t.worker) for t in timings})
    if args.json:
        counts = {
            "path": path,
            "shape": shape,
            "rounds": args.rounds,
            "workers": workers,
            "tasks": len(timings),
        }
        options.print_json(counts | {"median_s": median_s, "max_s": max(durations_s)})
    else:
        processes = "1 process" if workers == 1 else f"{workers:,} processes"
        wrote = f"Wrote {len(timings):,} tasks to {path}, from {processes}."
        ratio = max(durations_s) / median_s
        tail = f"The median task took {show_time(median_s)}, and the slowest took {ratio:.3g} times as long."
        console().print(plain(f"{wrote} {tail}"))


def _write(path: Path, timings: list["Timing"]) -> None:
    from rackemu.files import replacing
    from rackemu.view.csvfile import write_csv

    rows = ([t.round, f"m{t.machine}-w{t.worker}", f"m{t.machine}", round(t.duration_s, 9)] for t in timings)
    with replacing(path) as scratch:
        write_csv(scratch, ["round", "worker", "rack", "duration_s"], rows)


def _shape(text: str) -> tuple[int, int, int]:
    sides = re.split(r"\s*[x×,* ]\s*", text.strip(" []").lower())
    if len(sides) not in (1, 3) or not all(re.fullmatch(r"[1-9][0-9]{0,11}", side) for side in sides):
        raise InputError(f'--shape takes one size or three, such as 1000 or 500x2000x500, not "{text}"')
    rows, depth, columns = map(int, sides * (3 // len(sides)))
    return rows, depth, columns
