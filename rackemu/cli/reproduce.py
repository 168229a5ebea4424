from argparse import ArgumentParser, Namespace
from pathlib import Path

from rackemu.cli import options
from rackemu.view.terminal import console, plain


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help='what to make: a name from --list, or "hierarchical" or "product" for a whole paper '
        "(default: everything, which takes a few minutes)",
    )
    parser.add_argument("--list", action="store_true", help="list the tables, figures and studies, and stop")
    parser.add_argument(
        "--save", type=Path, metavar="DIR", help="also write NAME.png and NAME.csv in this folder"
    )
    options.add_plot_format(parser)
    parser.add_argument(
        "--trials", type=int, metavar="N", help="how many trials to run for each emulated point"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON document and nothing else")


def main(args: Namespace) -> None:
    from rackemu.papers.catalogue import EXHIBITS, chosen

    names = chosen(args.names)
    if not args.list:
        _reproduce(names, args)
    elif args.json:
        options.print_json({"format": 1, "names": {name: EXHIBITS[name].__doc__ for name in names}})
    else:
        console().print(*(f"{name:21}{EXHIBITS[name].__doc__}" for name in names), sep="\n")


def _reproduce(names: list[str], args: Namespace) -> None:
    from rackemu.papers.catalogue import EXHIBITS
    from rackemu.papers.runs import Runs
    from rackemu.view.exhibit import exhibit_files, exhibit_view, save_exhibit
    from rackemu.view.progress import progress_bar

    runs, documents = Runs(args.trials), []
    files = {name: exhibit_files(args.save, name, args.format) for name in names if args.save}
    for outputs in files.values():
        outputs.check()
    for name in names:
        with progress_bar(name) as runs.progress:
            exhibit = EXHIBITS[name](runs)
        documents.append({"name": name, **exhibit.to_json()})
        if not args.json:
            console().print(exhibit_view(exhibit), "")
        if args.save:
            save_exhibit(exhibit, files[name])
    if args.json:
        options.print_json({"format": 1, "exhibits": documents})
    elif args.save:
        console().print(plain(f"The plots and CSV files are in {args.save}"))
