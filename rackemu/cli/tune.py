from argparse import ArgumentParser, Namespace
from pathlib import Path

from rackemu.cli import options
from rackemu.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    options.add_scenario(parser)
    parser.add_argument(
        "--objective",
        type=str.lower,
        choices=["mean", "p99"],
        default="mean",
        help="minimise the mean time or its 99th percentile (default: mean)",
    )
    parser.add_argument(
        "--survive-racks",
        type=int,
        default=0,
        metavar="N",
        help="accept only schemes that still finish when any N racks are lost",
    )
    parser.add_argument(
        "--max-extra-work",
        metavar="PERCENT",
        help="accept only schemes with at most this much redundant work, such as 25%%",
    )
    parser.add_argument(
        "--multicast",
        default="",
        metavar="A,B",
        help="try only these multicast strategies, such as relay,tree",
    )
    parser.add_argument(
        "--effort",
        type=float,
        default=1.0,
        metavar="X",
        help="run X times the usual number of trials (default: 1)",
    )
    parser.add_argument(
        "--save",
        type=Path,
        metavar="DIR",
        help="save the finalists' run and a list of all candidates in this folder",
    )
    parser.add_argument(
        "--save-scenario",
        type=Path,
        metavar="FILE",
        help="write the scenario with the winner as its only scheme",
    )
    options.add_parallel(parser)


def main(args: Namespace) -> None:
    from rackemu.scenario import load_scenario
    from rackemu.scenario.paths import input_files
    from rackemu.tuning.constraints import Constraints
    from rackemu.tuning.tuner import tune_scenario
    from rackemu.view.progress import progress_bar
    from rackemu.view.terminal import console
    from rackemu.view.tuning import save_tuning, tuning_report

    settings = options.settings(args)
    scenario = load_scenario(args.scenario, settings)
    strategies = args.multicast.lower().replace(",", " ").split()
    constraints = Constraints(args.objective, args.survive_racks, _share(args.max_extra_work), strategies)
    _check_targets(args, [args.scenario, *input_files(scenario.tables())])
    with options.pool(args) as pool:
        tuning = tune_scenario(scenario, constraints, pool, args.effort, "trials" in settings, progress_bar)
    try:
        if args.json:
            options.print_json(tuning.to_json())
        else:
            console().print(tuning_report(tuning))
    finally:  # even if a reader such as `head` has left
        if args.save and not tuning.result.interrupted:
            save_tuning(tuning, args.save)
        if args.save_scenario and not tuning.result.interrupted:
            tuning.save_scenario(args.save_scenario)
    if tuning.result.interrupted:
        raise KeyboardInterrupt


def _check_targets(args: Namespace, inputs: list[Path]) -> None:
    from rackemu.runs.saved import check_folder
    from rackemu.scenario import scenario_file
    from rackemu.view.tuning import tuning_files

    if args.save:
        tuning_files(args.save).check(inputs)
        check_folder(args.save, [], with_answers=False, inputs=inputs)
    if args.save_scenario:
        scenario_file(args.save_scenario).check(inputs)


def _share(text: str | None) -> float | None:
    if text is None:
        return None
    try:
        if text.strip().endswith("%") or not float(text):
            return float(text.strip().removesuffix("%")) / 100
    except ValueError:
        pass
    raise InputError(f'--max-extra-work takes a percentage, such as 25%, not "{text}"')
