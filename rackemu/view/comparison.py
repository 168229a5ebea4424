"""The comparison of schemes, as rows of text and as terminal tables."""

import textwrap
from collections.abc import Iterator, Mapping
from itertools import count, islice
from typing import Any, NamedTuple

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from rackemu.names import counted
from rackemu.runs.advice import REMEDY_NAMES, Option
from rackemu.runs.payback import rivals_of
from rackemu.runs.result import BusiestLink, Result, SchemeResult
from rackemu.scenario.paths import without_folders
from rackemu.timeline import PHASES
from rackemu.units import show_bytes, show_time
from rackemu.view.bullets import bullets
from rackemu.view.stragglers import stragglers_line
from rackemu.view.terminal import plain
from rackemu.view.trimmed import Trimmed

_NO_SAVING = 0.002
_ARITHMETIC = {
    "full": "with real arithmetic",
    "scaled": "timed at full size and computed on small stand-in matrices",
    "none": "timing only",
}


class Sheet(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    """One for each scheme, starting with its name."""
    meanings: Mapping[str, str] = {}
    """A sentence for each heading that needs one."""
    wraps_header: bool = False
    """Long headings take two lines, so that the table fits 80 columns."""

    @property
    def legend(self) -> str:
        """The meanings of the columns that have a figure."""
        columns = zip(self.header, list(zip(*self.rows))[1:])
        filled = [heading for heading, cells in columns if set(cells) != {"-"}]
        return " ".join(self.meanings[heading] for heading in filled if heading in self.meanings)


def comparison(result: Result) -> RenderableType:
    parts: list[RenderableType] = [plain(result.verdict, "bold")]
    for sheet in [remedy_sheet(result)] if "stage" in result.scenario else sheets(result):
        parts += ["", table(sheet, bold=result.best.name if len(result.schemes) > 1 else None)]
    if notes := list(remarks(result)):
        parts += ["", plain("Notes", "bold"), bullets(notes)]
    return Trimmed(Group(*parts, "", plain("What was run", "bold"), bullets(setting(result))))


def table(sheet: Sheet, bold: str | None = None) -> Table:
    drawn = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        padding=(0, 0, 0, 1),
        caption=plain(sheet.legend, "dim") if sheet.legend else None,
        caption_justify="left",
    )
    drawn.add_column(plain(sheet.title), overflow="fold")
    for heading in sheet.header:
        lines = _in_two_lines(heading) if sheet.wraps_header else [heading]
        drawn.add_column(Text("\n").join(map(plain, lines)), justify="right", overflow="fold")
    for row in sheet.rows:
        drawn.add_row(*map(plain, row), style="bold green" if row[0] == bold else None)
    return drawn


def _in_two_lines(heading: str) -> list[str]:
    wrapped = (textwrap.wrap(heading, width, break_long_words=False) for width in count(1))
    return next(lines for lines in wrapped if len(lines) <= 2)


def sheets(result: Result) -> list[Sheet]:
    """The total times come first, and the phases and the resources last."""
    schemes = result.schemes
    more = [_predictions(schemes)] if "execution" in result.extra else []
    if result.scenario["job"].get("iterations", 1) > 1:
        more.append(_iterations(schemes))
    return [_total_times(schemes), *more, _phases(schemes), _resources(schemes)]


def _total_times(schemes: list[SchemeResult]) -> Sheet:
    meanings = {
        "95% interval": "The true mean lies in the interval, with 95% confidence.",
        "p99": "99% of trials finish within p99.",
        "speed-up (95%)": f"Speed-ups are over {schemes[0].name}.",
        "completed": "Means count only the trials that completed.",
    }
    if len(schemes) == 1:
        del meanings["speed-up (95%)"]
    sheet = Sheet("Total time", ["mean", "95% interval", "median", "p99", "speed-up (95%)"], [], meanings)
    some_failed = any(scheme.completed < scheme.trials for scheme in schemes)
    if some_failed:
        sheet.header.append("completed")
    for scheme in schemes:
        total = scheme.total_s
        row = [
            scheme.name,
            _time(total.mean),
            _time_range(*total.ci95) if total.ci95 else "-",
            _time(total.p50, "never"),
            _time(total.p99, "never" if scheme.completed < 0.99 * scheme.trials else "-"),
            "1" if scheme is schemes[0] and scheme.completed else _speedup(scheme),
        ]
        sheet.rows.append([*row, f"{scheme.completed}/{scheme.trials}"] if some_failed else row)
    return sheet


def _phases(schemes: list[SchemeResult]) -> Sheet:
    meanings = {
        "encode": "How long the answer waited for each phase, on average.",
        "distribute": "Distribute is sending the inputs.",
        "compute": "Compute includes the wait for stragglers.",
        "collect": "Collect is returning the results.",
    }
    rows = [[scheme.name, *map(_time, scheme.phases_s.values())] for scheme in schemes]
    return Sheet("Where the time goes", list(PHASES), rows, meanings)


def _resources(schemes: list[SchemeResult]) -> Sheet:
    header = ["workers", "total work", "data stored", "sent across racks", "wasted work"]
    meanings = {
        "total work": "Total work is in multiples of the job.",
        "data stored": "Data stored is in multiples of the input matrices.",
        "wasted work": "Wasted work is task time whose results were not used.",
    }
    rows = [
        [
            scheme.name,
            f"{scheme.workers:,}",
            f"{scheme.redundancy:.2f}x",
            "-" if scheme.storage is None else f"{scheme.storage:.2f}x",
            show_bytes(scheme.cross_rack_bytes),
            f"{scheme.wasted_work:.0%}",
            _link(scheme.busiest_link),
        ]
        for scheme in schemes
    ]
    return Sheet("Resources", [*header, "busiest link and its load"], rows, meanings, wraps_header=True)


def _iterations(schemes: list[SchemeResult]) -> Sheet:
    meanings = {
        "the first": "The first iteration includes encoding and sending A, unless it is preloaded.",
        "code pays off after": "A code pays off once it is ahead of every scheme without a code.",
    }
    sheet = Sheet(
        "Time of an iteration", ["the first", "each later one", "code pays off after"], [], meanings
    )
    for scheme in schemes:
        repaid = "never" if rivals_of(scheme, schemes) else "-"
        if scheme.repaid_after:
            repaid = counted(scheme.repaid_after, "iteration")
        sheet.rows.append([scheme.name, _time(scheme.first_iteration_s), _time(scheme.iteration_s), repaid])
    return sheet


def _predictions(schemes: list[SchemeResult]) -> Sheet:
    sheet = Sheet("Real run against emulation", ["real mean", "predicted mean", "real / predicted"], [])
    for scheme in schemes:
        real_s, predicted_s = scheme.total_s.mean, scheme.predicted_s
        ratio = _ratio(real_s / predicted_s) if real_s and predicted_s else "-"
        sheet.rows.append([scheme.name, _time(real_s), _time(predicted_s), ratio])
    return sheet


def remedy_sheet(result: Result, application_s: float | None = None) -> Sheet:
    """For a recorded stage."""
    sheet = Sheet("Scheme", ["remedy", "stage takes", "time saved", "share of stage"], [], wraps_header=True)
    if application_s:
        sheet.header.append("share of application")
    base_s = (
        next((one for one in result.schemes if one.kind == "uncoded"), result.schemes[0]).total_s.mean or 0.0
    )
    for keys, scheme in zip(result.scenario["scheme"], result.schemes):
        saved_s = base_s - (scheme.total_s.mean or 0.0)
        wholes_s = filter(None, [base_s, application_s])
        gains = [show_time(saved_s), *(f"{saved_s / whole_s:.0%}" for whole_s in wholes_s)]
        if saved_s <= _NO_SAVING * base_s:
            gains = ["-"] * len(gains)
        remedy = REMEDY_NAMES.get(Option(keys, 0.0, keys["kind"] == "mds").advice, "as recorded")
        sheet.rows.append([scheme.name, remedy, _time(scheme.total_s.mean), *gains])
    return sheet


def setting(result: Result) -> list[str]:
    """What was run, with the resolved values."""
    if stage := without_folders(result.scenario.get("stage", {})):
        group = f", group {stage['group']}" if "group" in stage else ""
        slots = counted(max(one.workers for one in result.schemes), "slot")
        return [f"The tasks recorded in {stage['trace']}{group}, on {slots}"]
    cluster, job = (without_folders(result.scenario[key]) for key in ("cluster", "job"))
    if "topology" in cluster:
        racks = f"the topology in {cluster['topology']}"
    else:
        rack_count = cluster.get("racks") or len(cluster["workers"])
        racks = f"{counted(rack_count, 'rack')} of {_values(cluster['workers'])} workers"
    if _shares_hosts(cluster):
        racks += f", {_values(cluster['workers_per_host'])} on each host"
    links = {"nic": "NIC", "uplink": "uplink", "pod_uplink": "pod uplink", "master_nic": "master NIC"}
    keys = [f"{label} {_values(cluster[key])}" for key, label in links.items() if key in cluster]
    if cluster["latency"] != "0 s":
        keys.append(f"latency {cluster['latency']}")
    multicast = cluster["multicast"] if isinstance(cluster["multicast"], str) else "by a table of costs"
    operands = ", ".join(f"{key} = {job[key]}" for key in "ab" if key in job)
    details = {"a": ", A preloaded", "all": ", both operands preloaded"}.get(job["preloaded"], "")
    if job.get("replicas", 1) > 1:
        details += f" on {job['replicas']} hosts"
    if job.get("task_overhead", "0 s") != "0 s":
        details += f", task overhead {job['task_overhead']}"
    keys += [f"worker speed {_values(cluster['speed'])}", f"multicast {multicast}"]
    return [
        f"Trials: {result.schemes[0].trials:,} of each scheme, {_ARITHMETIC[job['arithmetic']]}",
        f"Cluster: {racks}; {', '.join(keys)}",
        f"Job: {_job_name(job)} with {operands}{details}; "
        f"one worker alone would take {show_time(result.one_node_s)}",
        stragglers_line(without_folders(result.scenario)),
        *_where_it_ran(result.extra.get("execution")),
    ]


def _job_name(job: dict[str, Any]) -> str:
    if "iterations" not in job:
        return "A^T B" if job["kind"] == "matmul" else "A x"
    method = "the power method" if job["kind"] == "power" else "least squares"
    return f"{counted(job['iterations'], 'iteration')} of {method}"


def _where_it_ran(execution: dict[str, Any] | None) -> Iterator[str]:
    if execution:
        place = " on this machine" if execution["local"] else ""
        pace = ", slowed to the scenario's speeds and stragglers" if execution["inject"] else ""
        yield f"Run for real on {counted(execution['dask_workers'], 'Dask worker')}{place}{pace}"


def remarks(result: Result) -> Iterator[str]:
    yield from result.notes
    names_by_note: dict[str, list[str]] = {}
    for scheme in result.schemes:
        for note in [*_failures(scheme), *scheme.notes]:
            names_by_note.setdefault(note, []).append(scheme.name)
    yield from (f"{', '.join(names)}: {note}." for note, names in names_by_note.items())
    yield from _multicast_costs(result)
    yield from _largest_error(result.schemes)


def _largest_error(schemes: list[SchemeResult]) -> Iterator[str]:
    errors = {scheme.name: scheme.max_error for scheme in schemes if scheme.max_error is not None}
    if errors:
        name, error = max(errors.items(), key=lambda entry: entry[1])
        largest = f"{error:.0e} ({name})" if error else "0"
        yield f"Every answer was checked. The largest relative error was {largest}."


def _multicast_costs(result: Result) -> Iterator[str]:
    """Of each scheme's main chunks."""
    receivers = "hosts" if _shares_hosts(result.scenario["cluster"]) else "workers"
    names_by_cost: dict[str, list[str]] = {}
    for scheme in result.schemes:
        for chunk in scheme.multicast[:1]:
            if chunk.gamma:
                times = "" if round(chunk.gamma, 2) == 1 else f"{chunk.gamma:.3g} times "
                cost = f"{chunk.receivers:,} {receivers} takes {times}as long as to one"
                names_by_cost.setdefault(cost, []).append(scheme.name)
    for cost, names in names_by_cost.items():
        yield f"{', '.join(names)}: sending a chunk to {cost} (the multicast cost γ)."


def _shares_hosts(cluster: dict[str, Any]) -> bool:
    return bool(cluster.get("workers_per_host", 1) != 1)


def _failures(scheme: SchemeResult) -> Iterator[str]:
    """The commonest reason, if any trial failed."""
    failed = scheme.trials - scheme.completed
    for why, trials in islice(scheme.failures.items(), 1):
        share = "" if trials == failed else f"in {trials:,} of them, "
        yield f"{counted(failed, 'trial')} did not complete; {share}{why}"


def _values(value: Any) -> str:
    distinct = list(dict.fromkeys(value)) if isinstance(value, list) else [value]
    return " or ".join(map(str, distinct)) if len(distinct) <= 3 else f"{distinct[0]}, {distinct[1]}, ..."


def _ratio(ratio: float) -> str:
    return f"{ratio:,.2f}" if ratio >= 0.1 else f"{ratio:.2g}"


def _time(seconds: float | None, missing: str = "-") -> str:
    return missing if seconds is None else show_time(seconds) if seconds else "0"


def _time_range(low_s: float, high_s: float) -> str:
    low, high = show_time(low_s), show_time(high_s)
    return f"{low.removesuffix(' ' + high.split()[-1])}-{high}"


def _link(link: BusiestLink | None) -> str:
    """Short, so that the table fits 80 columns."""
    return f"{link.name.replace(' NIC ', ' ')} {link.use:.0%}".replace(" 0%", " <1%") if link else "-"


def _speedup(scheme: SchemeResult) -> str:
    if not scheme.speedup:
        return "-"
    interval = scheme.speedup.ci95
    return f"{scheme.speedup.ratio:.2f}" + (f" ({interval[0]:.2f}-{interval[1]:.2f})" if interval else "")
