"""The `rackemu` command. Each subcommand is a module with `add_arguments` and `main`, imported when used."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from rackemu.errors import InputError
from rackemu.machine import reserve_little_if_capped
from rackemu.names import printable
from rackemu.version import __version__

COMMANDS = {
    "run": "emulate every scheme in a scenario file and say which is fastest",
    "replay": "say what slowed a stage of a real job, from its log, and what would help",
    "trace": "summarise the task times in a trace, such as a Spark event log",
    "record": "time real numpy tasks in real processes, and write the times as a trace",
    "view": "explore the timelines of a saved run in the terminal",
    "export": "convert a saved run to Perfetto, HTML or CSV",
    "sweep": "run a scenario for every combination of the values in its [sweep] table",
    "tune": "search for the best scheme and parameters for a cluster and job",
    "execute": "run a scenario for real on Dask, and compare that with the emulation",
    "calibrate": "measure a Dask cluster and write a scenario for it",
    "theory": "compare the coding papers' latency formulas with the emulated times",
    "multicast": "compare the ways of sending one chunk of data to many hosts",
    "reproduce": "reproduce the tables and figures of the coding papers",
    "examples": "list or copy the bundled scenarios and traces",
    "init": "write a commented starter scenario",
}

_NO_ROOM_FOR_LIBRARY = "failed to map"
"""The loader's words, as it gives no error number."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def command_parser(name: str) -> argparse.ArgumentParser:
    summary = COMMANDS[name]
    parser = _Parser(prog=f"rackemu {name}", description=f"{summary[0].upper()}{summary[1:]}.")
    import_module(f"rackemu.cli.{name}").add_arguments(parser)
    return parser


def _chosen_command(words: list[str]) -> str:
    about = (
        "Emulate a distributed matrix multiplication on racks of workers, and find out which scheme "
        "(a code, replication, speculation or work stealing) copes best with stragglers."
    )
    parser = _Parser(prog="rackemu", description=about)
    parser.add_argument("--version", action="version", version=f"rackemu {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return str(parser.parse_args(words[:1] or ["--help"]).command)


def _described(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def _drop_unwritten_output() -> None:
    """Or Python would try it again on the way out, and report that too."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def script() -> int:
    """The installed command, which has the process to itself."""
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    os.environ["VECLIB_MAXIMUM_THREADS"] = "1"  # macOS's BLAS can be limited only before numpy loads
    reserve_little_if_capped()
    status = main()
    gc.freeze()  # nothing is worth collecting on the way out
    return status


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        if "" in words:  # as a path, it would mean the current folder
            raise InputError("an argument is empty; is a shell variable unset?")
        command = _chosen_command(words)
        import_module(f"rackemu.cli.{command}").main(command_parser(command).parse_args(words[1:]))
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        _drop_unwritten_output()
    except (InputError, OSError) as error:
        _drop_unwritten_output()
        message = "\n".join(map(printable, _described(error).split("\n")))
        print(f"rackemu: {message}", file=sys.stderr)
        return 2
    except (MemoryError, ImportError) as error:
        if isinstance(error, ImportError) and _NO_ROOM_FOR_LIBRARY not in str(error):
            raise
        print("rackemu: out of memory; try a smaller input", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
