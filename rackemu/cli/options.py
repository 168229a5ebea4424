"""Options and output that several commands share."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rackemu.runs.parallel.pool import WorkerPool


def add_scenario(parser: ArgumentParser) -> None:
    parser.add_argument(
        "scenario",
        type=Path,
        metavar="SCENARIO",
        help="a TOML file that describes the cluster, job and schemes",
    )
    add_settings(parser)


def add_settings(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="override a scenario key, such as cluster.racks=8; can be repeated",
    )
    parser.add_argument(
        "--trials",
        metavar="N",
        help='how many trials of each scheme to run, or a precision to reach, such as "mean within 1%%"',
    )
    parser.add_argument("--seed", metavar="N", help="the random seed for the matrices and the stragglers")
    parser.add_argument("--json", action="store_true", help="print one JSON document and nothing else")


def add_plot_format(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--format",
        choices=("png", "svg", "pdf"),
        default="png",
        type=str.lower,
        help="the file format of the saved plots (default: png)",
    )


def add_parallel(
    parser: ArgumentParser,
    jobs: str = "how many processes to use (default: one for the first second, then all cores)",
    scheduler: str = "share out the emulated trials among the workers of this Dask scheduler",
) -> None:
    parser.add_argument("--jobs", "-j", type=int, metavar="N", help=jobs)
    parser.add_argument("--scheduler", metavar="ADDRESS", help=scheduler)


def pool(args: Namespace) -> "WorkerPool":
    from rackemu.runs.parallel.pool import WorkerPool

    return WorkerPool(args.jobs, args.scheduler)


def settings(args: Namespace) -> dict[str, Any]:
    from rackemu.scenario import parse_settings

    shorthands = [f"{key}={value}" for key in ("trials", "seed") if (value := getattr(args, key)) is not None]
    parsed = parse_settings([*args.set, *shorthands])
    if isinstance(trials := parsed.get("trials"), float) and trials.is_integer():  # as in 1e3
        parsed["trials"] = int(trials)
    return parsed


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, allow_nan=False, default=str))
