from argparse import ArgumentParser, Namespace

from rackemu.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_scenario(parser)
    options.add_parallel(parser)


def main(args: Namespace) -> None:
    from rackemu.papers.formulas import predict, predictions_json, require_one_product
    from rackemu.runs.experiment import Experiment
    from rackemu.runs.running import run_experiment
    from rackemu.scenario import load_scenario
    from rackemu.view.progress import progress_bar
    from rackemu.view.terminal import console
    from rackemu.view.theory import theory_view

    scenario = load_scenario(args.scenario, options.settings(args))
    require_one_product(scenario)
    experiment = Experiment(scenario)
    with options.pool(args) as pool, progress_bar("trials") as progress:
        result = run_experiment(experiment, pool, progress)
    predictions = predict(experiment, result)
    if args.json:
        options.print_json(predictions_json(result, predictions))
    else:
        console().print(theory_view(result, predictions))
    if result.interrupted:
        raise KeyboardInterrupt
