from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        metavar="DIR",
        help="copy the examples into this folder (default: list them)",
    )


def main(args: Namespace) -> None:
    from rich.table import Table

    from rackemu import examples
    from rackemu.view.terminal import console, plain

    if args.folder:
        count = examples.copy_to(args.folder)
        console().print(
            plain(f"Copied {count} files. Try: rackemu run {args.folder / 'scenarios' / 'racks.toml'}"),
            soft_wrap=True,
        )
        return
    listed = Table.grid(padding=(0, 2))
    listed.add_column(no_wrap=True)
    for path in sorted(examples.bundled(), key=lambda path: path.parent):
        listed.add_row(plain(path.as_posix(), "bold"), plain(examples.headline(path)))
    console().print(listed, "\nCopy them with: rackemu examples DIR")
