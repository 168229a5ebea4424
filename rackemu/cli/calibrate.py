from argparse import ArgumentParser, Namespace
from pathlib import Path

from rackemu.cli import options

_COMMENT = """\
# The [cluster] table and task_overhead were measured by rackemu calibrate.
# The job and the schemes are examples, and there are no stragglers yet: rackemu record traces them."""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--scheduler", required=True, metavar="ADDRESS", help="the Dask scheduler")
    parser.add_argument(
        "--racks",
        type=int,
        default=1,
        metavar="N",
        help="racks that the workers stand in, by name (default: 1)",
    )
    parser.add_argument(
        "--workers", type=int, metavar="N", help="workers in a rack (default: as many as fit)"
    )
    parser.add_argument("--save-scenario", type=Path, metavar="FILE", help="write the scenario here")
    parser.add_argument("--json", action="store_true", help="print one JSON document and nothing else")


def main(args: Namespace) -> None:
    from rackemu.real.calibrate import calibrate
    from rackemu.scenario.saving import save_scenario, scenario_file
    from rackemu.view.calibration import calibration
    from rackemu.view.progress import progress_bar
    from rackemu.view.terminal import console

    if args.save_scenario:
        scenario_file(args.save_scenario).check()
    with progress_bar("racks") as progress:
        measured = calibrate(args.scheduler, args.racks, args.workers, progress)
    if args.save_scenario:
        save_scenario(measured.scenario, args.save_scenario, _COMMENT)
    if args.json:
        options.print_json(measured.to_json())
    else:
        console().print(calibration(measured.scenario.tables(), measured.notes, args.save_scenario))
