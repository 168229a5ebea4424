"""Writes the reference pages for scenario keys and commands from their declarations."""

import ast
import json
from inspect import cleandoc, getsource
from itertools import pairwise
from pathlib import Path

from pydantic import TypeAdapter

from rackemu import cli
from rackemu.keys import Keys
from rackemu.plan import Job
from rackemu.scenario.model import ClusterTable, Scenario
from rackemu.schemes.registry import built_in
from rackemu.schemes.scheme import Scheme
from rackemu.stages.keys import StageKeys
from rackemu.stages.remedies import REMEDIES
from rackemu.stragglers.distributions import DISTRIBUTIONS, Distribution
from rackemu.stragglers.faults import Fault
from rackemu.stragglers.keys import Stragglers
from rackemu.stragglers.recorded import TraceSource

SCENARIO = """# Scenario keys

A scenario is a TOML file; `rackemu init` writes a commented one. Unknown keys are refused, keys and words
may be in any letter case, and paths are relative to the file.
[The model](model.md) says what the values do.

`--set KEY=VALUE` changes a key by its dotted name: `cluster.racks=8`, `"cluster.nic=25 Gbit/s"`,
`fault.0.at=2s`, or `scheme.NAME.inner=14` for the scheme of that name.
A path set this way is relative to the scenario file too.

| Quantity | Written as |
|---|---|
| time | `"20 us"`, `"20 µs"`, `"1.5 ms"`, `"3 s"`, `"2 min"`, `"1 h"` |
| rate | `"10 Gbit/s"`, `"10Gbps"`, `"10 GbE"`, `"100 MB/s"`, `"1 GiB/s"`, `"unlimited"` |
| speed | `"50 GFLOP/s"`, `"2 TFLOPS"`, `"measured"`, `"unlimited"` |

A bare number is refused, and so is `mbps`, which is bits in speech and bytes to `tc`.
"""

COMMANDS = """# Commands

The exit status is 0 when a command did its work (a trial that could not decode is a result), 2 for bad input,
and 130 after Ctrl-C. `--json` prints one JSON document on standard output and nothing else there;
its fields are in [Results](results.md).
"""


def default_of(field):
    if field.is_required():
        return "required"
    if field.default_factory or field.default in (None, (), ""):
        return ""
    value = TypeAdapter(field.rebuild_annotation()).dump_python(field.default, mode="json")
    return f"`{json.dumps(value)}`"


def descriptions(keys: type[Keys]) -> dict[str, str]:
    """The string under each field. pydantic can read them too, but that would slow every command's start."""
    found = {}
    for declaring in reversed(keys.__mro__[: keys.__mro__.index(Keys)]):
        for field, below in pairwise(ast.parse(getsource(declaring)).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
                found[field.target.id] = " ".join(below.value.value.split())
    return found


def section(heading: str, keys: type[Keys], skip=(), about=True) -> str:
    meanings = descriptions(keys)
    rows = [
        f"| `{name}` | {default_of(field)} | {meanings[name]} |"
        for name, field in keys.model_fields.items()
        if name not in skip
    ]
    summary = [" ".join(cleandoc(keys.__doc__).split())] if about and keys.__doc__ else []
    table = ["\n".join(["| Key | Default | Meaning |", "|---|---|---|", *rows])] if rows else []
    return "\n\n".join([heading, *summary, *table]) + "\n"


def scenario_page() -> str:
    tables = ("stage", "cluster", "job", "stragglers", "fault", "scheme")
    return "\n".join(
        [
            SCENARIO,
            section("## Top level", Scenario, tables),
            section("## [cluster]", ClusterTable),
            section("## [job]", Job, about=False),
            section("## [stragglers]", Stragglers),
            section("### Every distribution", Distribution),
            *(
                section(f'### dist = "{name}"', keys, Distribution.model_fields)
                for name, keys in DISTRIBUTIONS.items()
            ),
            section("### A trace", TraceSource),
            section("## [[fault]]", Fault),
            section("## [[scheme]]", Scheme, about=False),
            *(
                section(f'### kind = "{kind}"', keys, Scheme.model_fields)
                for kind, keys in built_in().items()
            ),
            section("## [stage]", StageKeys),
            *(
                section(f'### On a stage: kind = "{kind}"', keys, Scheme.model_fields)
                for kind, keys in REMEDIES.items()
            ),
        ]
    )


def commands_page() -> str:
    sections = []
    for name, summary in cli.COMMANDS.items():
        rows = [
            f"| `{usage(action)}` | {action.help} |"
            for action in cli.command_parser(name)._actions
            if action.dest != "help"
        ]
        table = "\n".join(["| Argument | Meaning |", "|---|---|", *rows]).replace("%%", "%")
        sections.append(f"## rackemu {name}\n\n{summary[0].upper()}{summary[1:]}.\n\n{table}\n")
    return "\n".join([COMMANDS, *sections])


def usage(action):
    value = "" if action.nargs == 0 else action.metavar or action.dest.upper()
    return f"{', '.join(action.option_strings)} {value}".strip()


PAGES = {"scenario.md": scenario_page, "commands.md": commands_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        Path(__file__).with_name(name).write_text(page(), encoding="utf-8")
