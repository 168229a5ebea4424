from argparse import ArgumentParser, Namespace
from pathlib import Path

from rackemu.cli import view
from rackemu.errors import InputError
from rackemu.outputs import Outputs

_OUTPUTS = {
    "html": "write a report as one HTML file",
    "perfetto": "write the timelines as JSON for Perfetto or chrome://tracing",
    "svg": "write the timelines as a picture",
    "spans-csv": "write a table with a row for each operation and transfer in the timelines",
    "trials-csv": "write a table with a row for each trial of each scheme",
    "ccdf": "plot the share of trials that take longer than each time (.pdf, .svg or .png)",
    "redundancy": "plot each scheme's mean time against its redundancy (.pdf, .svg or .png)",
    "traffic": "plot each scheme's planned work against its traffic between racks (.pdf, .svg or .png)",
}
_FIGURES = ("ccdf", "redundancy", "traffic")


def add_arguments(parser: ArgumentParser) -> None:
    view.add_arguments(parser)
    for output, meaning in _OUTPUTS.items():
        parser.add_argument(f"--{output}", dest=output, type=Path, metavar="FILE", help=meaning)


def main(args: Namespace) -> None:
    from rackemu.files import write_text
    from rackemu.runs.saved import load
    from rackemu.view.export.perfetto import write_perfetto
    from rackemu.view.export.plots import result_plot
    from rackemu.view.export.report import report
    from rackemu.view.export.tables import write_spans, write_trials
    from rackemu.view.figure import save_figure
    from rackemu.view.terminal import console, plain
    from rackemu.view.timeline.captions import which_trials
    from rackemu.view.timeline.svg import timeline_svg

    targets, result = _targets(args), load(args.folder)
    names = view.chosen_schemes(result, args)
    timelines = [result.timeline(name, args.trial) for name in names]
    for output, target in targets.items():
        with target.writing() as (path,):
            match output:
                case "html":
                    write_text(path, report(result, names, args.trial))
                case "perfetto":
                    write_perfetto(path, timelines)
                case "svg":
                    write_text(path, timeline_svg(timelines, which_trials(timelines, args.trial)))
                case "spans-csv":
                    write_spans(path, timelines)
                case "trials-csv":
                    write_trials(path, result)
                case _:
                    save_figure(path, result_plot(result, output))
        console().print(plain(f"Wrote {getattr(args, output)}"), soft_wrap=True)


def _targets(args: Namespace) -> dict[str, Outputs]:
    from rackemu.view.figure import figure_file

    paths = {output: path for output in _OUTPUTS if (path := getattr(args, output))}
    if not paths:
        raise InputError(
            f"say what to write, as in --html report.html; the choices are --{', --'.join(_OUTPUTS)}"
        )
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise InputError("one output would overwrite another output; give each its own file")
    targets = {
        output: figure_file(path) if output in _FIGURES else Outputs.named(path, "export")
        for output, path in paths.items()
    }
    for target in targets.values():
        target.check()
    return targets
