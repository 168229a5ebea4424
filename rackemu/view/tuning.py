"""The tuner's report, for the terminal and for a folder."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import Group, RenderableType
from rich.table import Table

from rackemu.files import write_text
from rackemu.names import counted
from rackemu.outputs import Outputs
from rackemu.runs.result import Speedup
from rackemu.runs.saved import save
from rackemu.scenario.paths import shareable
from rackemu.tuning.report import Tuning
from rackemu.view.bullets import bullets
from rackemu.view.comparison import Sheet, remarks, remedy_sheet, setting, sheets, table
from rackemu.view.csvfile import write_csv
from rackemu.view.terminal import plain
from rackemu.view.trimmed import Trimmed

_LONGEST_LIST = 12


def tuning_report(tuning: Tuning) -> RenderableType:
    result = tuning.result
    parts: list[RenderableType] = [plain(result.verdict, "bold"), ""]
    parts += [plain("The finalists and their keys, with the recommended one first:"), _keys(tuning), ""]
    parts += (plain(line, "dim") for line in [*setting(result), _what_was_searched(tuning)])
    for sheet in [remedy_sheet(result)] if "stage" in result.scenario else _sheets(tuning):
        parts += ["", table(sheet, bold=tuning.best.name)]
    barred = [
        f"{finalist.keys['name']} is shown only for comparison, because {finalist.barred}."
        for finalist in tuning.finalists
        if finalist.barred
    ]
    if notes := [*barred, *remarks(result)]:
        parts += ["", bullets(notes)]
    return Trimmed(Group(*parts))


def _keys(tuning: Tuning) -> Table:
    keys = Table.grid(padding=(0, 2))
    for scheme, finalist in zip(tuning.result.schemes, tuning.finalists):
        keys.add_row(plain(scheme.name), plain(_in_words(finalist.notable_keys), "dim"))
    return keys


def _what_was_searched(tuning: Tuning) -> str:
    constraints, demands = tuning.constraints, []
    if racks := constraints.survive_racks:
        demands.append(f"survive the loss of {counted(racks, 'rack')}")
    if constraints.max_extra_work is not None:
        demands.append(f"do at most {100 * constraints.max_extra_work:g}% extra work")
    trials = sum(candidate.trials for candidate in tuning.candidates)
    sentences = [
        f"The search tried {counted(len(tuning.candidates), 'candidate')} in {counted(trials, 'trial')}, "
        f"looking for the lowest {constraints.objective} time."
    ]
    if demands:
        sentences.append(f"The winner had to {' and '.join(demands)}.")
    return " ".join([*sentences, "The figures below come from new trials, which the search did not see."])


def _sheets(tuning: Tuning) -> list[Sheet]:
    """A run's tables, with speed-ups over each baseline in place of those over the first scheme."""
    times, *others = sheets(tuning.result)
    column = times.header.index("speed-up (95%)")
    for cells in times.rows:
        del cells[column + 1]
    del times.header[column]
    rows = [
        [scheme.name, *("1" if name == scheme.name else _gain(over) for name, over in finalist.over.items())]
        for scheme, finalist in zip(tuning.result.schemes, tuning.finalists)
    ]
    header = [f"over {name}" for name in tuning.finalists[0].over]
    return [times, Sheet(f"Speed-up in {tuning.constraints.objective} (95%)", header, rows), *others]


def tuning_files(folder: Path) -> Outputs:
    return Outputs(folder, ["tune.json", "candidates.csv", "winner.toml"])


def save_tuning(tuning: Tuning, folder: Path) -> None:
    """A saved run of the finalists, which `view` opens, and the `tuning_files`."""
    with tuning_files(folder).writing() as (document, candidates, winner):
        write_text(document, json.dumps(tuning.to_json(), allow_nan=False, default=str))
        _write_candidates(tuning, candidates)
        write_text(winner, tuning.scenario_text(folder))
        save(tuning.result, folder)


def _write_candidates(tuning: Tuning, path: Path) -> None:
    keys = list(dict.fromkeys(key for candidate in tuning.candidates for key in candidate.keys))
    rows = (
        [*(_cell(shareable(c.keys.get(key))) for key in keys), c.trials, c.completed, c.objective_s]
        for c in tuning.candidates
    )
    write_csv(path, [*keys, "trials", "completed", f"{tuning.constraints.objective}_s"], rows)


def _gain(speedup: Speedup | None) -> str:
    if not speedup:
        return "-"
    return f"{speedup.ratio:.2f}" + (
        f" ({speedup.ci95[0]:.2f}-{speedup.ci95[1]:.2f})" if speedup.ci95 else ""
    )


def _cell(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, list | dict) else value


def _in_words(keys: Mapping[str, Any]) -> str:
    def spelled(value: Any) -> str:
        is_long = isinstance(value, list) and len(value) > _LONGEST_LIST
        return f"{json.dumps(value[:_LONGEST_LIST])[:-1]}, ...]" if is_long else json.dumps(value)

    return ", ".join(f"{key} = {spelled(value)}" for key, value in keys.items())
