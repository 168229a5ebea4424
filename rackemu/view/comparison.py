"""The comparison of schemes, as rows of text and as terminal tables."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table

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


class Sheet(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    """One for each scheme, starting with its name."""


def comparison(result: Result) -> RenderableType:
    parts: list[RenderableType] = [plain(line, "dim") for line in setting(result)]
    for sheet in [remedy_sheet(result)] if "stage" in result.scenario else sheets(result):
        parts += ["", table(sheet, bold=result.best.name if len(result.schemes) > 1 else None)]
    if notes := list(remarks(result)):
        parts += ["", bullets(notes)]
    return Trimmed(Group(*parts, "", plain(result.verdict, "bold")))


def table(sheet: Sheet, bold: str | None = None) -> Table:
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    drawn.add_column(plain(sheet.title), overflow="fold")
    for heading in sheet.header:
        drawn.add_column(plain(heading), justify="right", overflow="fold")
    for row in sheet.rows:
        drawn.add_row(*map(plain, row), style="bold green" if row[0] == bold else None)
    return drawn


def sheets(result: Result) -> list[Sheet]:
    schemes = result.schemes
    times = Sheet("Total time", ["mean", "95% ±", "p50", "p99", "speed-up (95%)"], [])
    phases = Sheet("Critical path", [*PHASES, "error"], [])
    costs = Sheet("Cost", ["workers", "work", "storage", "cross-rack", "wasted", "busiest link"], [])
    some_failed = any(scheme.completed < scheme.trials for scheme in schemes)
    if some_failed:
        times.header.append("done")
    for scheme in schemes:
        total = scheme.total_s
        times.rows.append(
            [
                scheme.name,
                _time(total.mean),
                _time(total.ci95[1] - total.mean if total.ci95 and total.mean is not None else None),
                _time(total.p50, "never"),
                _time(total.p99, "never" if scheme.completed < 0.99 * scheme.trials else "-"),
                "1" if scheme is schemes[0] and scheme.completed else _speedup(scheme),
            ]
        )
        if some_failed:
            times.rows[-1].append(f"{scheme.completed}/{scheme.trials}")
        error = "-" if scheme.max_error is None else f"{scheme.max_error:.0e}" if scheme.max_error else "0"
        phases.rows.append([scheme.name, *map(_time, scheme.phases_s.values()), error])
        costs.rows.append(
            [
                scheme.name,
                f"{scheme.workers:,}",
                f"{scheme.redundancy:.2f}x",
                "-" if scheme.storage is None else f"{scheme.storage:.2f}x",
                show_bytes(scheme.cross_rack_bytes),
                f"{scheme.wasted_work:.0%}",
                _link(scheme.busiest_link),
            ]
        )
    more = [_predictions(schemes)] if "execution" in result.extra else []
    if result.scenario["job"].get("iterations", 1) > 1:
        more.append(_iterations(schemes))
    return [times, *more, phases, costs]


def _iterations(schemes: list[SchemeResult]) -> Sheet:
    sheet = Sheet("Iterations", ["first, with set-up", "each later one", "code pays off from"], [])
    for scheme in schemes:
        repaid = "never" if rivals_of(scheme, schemes) else "-"
        if scheme.repaid_after:
            repaid = counted(scheme.repaid_after, "iteration")
        sheet.rows.append([scheme.name, _time(scheme.first_iteration_s), _time(scheme.iteration_s), repaid])
    return sheet


def _predictions(schemes: list[SchemeResult]) -> Sheet:
    sheet = Sheet("Prediction", ["real mean", "predicted", "real / predicted"], [])
    for scheme in schemes:
        real_s, predicted_s = scheme.total_s.mean, scheme.predicted_s
        ratio = f"{real_s / predicted_s:.2f}" if real_s and predicted_s else "-"
        sheet.rows.append([scheme.name, _time(real_s), _time(predicted_s), ratio])
    return sheet


def remedy_sheet(result: Result, application_s: float | None = None) -> Sheet:
    """For a recorded stage."""
    sheet = Sheet("Scheme", ["remedy", "takes", "saves", "of stage"], [])
    if application_s:
        sheet.header.append("of application")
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
    """The cluster and the job, with their resolved values."""
    if stage := without_folders(result.scenario.get("stage", {})):
        group = f", group {stage['group']}" if "group" in stage else ""
        slots = counted(max(one.workers for one in result.schemes), "slot")
        return [f"The tasks recorded in {stage['trace']}{group}, on {slots}"]
    cluster, job = (without_folders(result.scenario[key]) for key in ("cluster", "job"))
    if "topology" in cluster:
        racks = f"The racks of {cluster['topology']}"
    else:
        count = cluster.get("racks") or len(cluster["workers"])
        racks = f"{counted(count, 'rack')} of {_values(cluster['workers'])} workers"
    if _shares_hosts(cluster):
        racks += f", {_values(cluster['workers_per_host'])} to a host"
    links = (("nic", "NIC"), ("uplink", "uplink"), ("pod_uplink", "pod uplink"), ("master_nic", "master"))
    keys = [f"{label} {_values(cluster[key])}" for key, label in links if key in cluster]
    if cluster["latency"] != "0 s":
        keys.append(f"latency {cluster['latency']}")
    multicast = cluster["multicast"] if isinstance(cluster["multicast"], str) else "gamma table"
    operands = ", ".join(f"{key} = {job[key]}" for key in "ab" if key in job)
    details = {"a": ", A preloaded", "all": ", all preloaded"}.get(job["preloaded"], "")
    if job.get("replicas", 1) > 1:
        details += f" on {job['replicas']} hosts"
    if job.get("task_overhead", "0 s") != "0 s":
        details += f", task overhead {job['task_overhead']}"
    trials = result.schemes[0].trials
    return [
        f"{racks}: {', '.join(keys)}, speed {_values(cluster['speed'])}, {multicast} multicast",
        f"{_job_name(job)} with {operands}{details}: "
        f"{show_time(result.one_node_s)} on one node; "
        f"arithmetic {job['arithmetic']}, {counted(trials, 'trial')}",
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
        yield f"{', '.join(names)}: sending a chunk to {cost} (γ)."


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


def _time(seconds: float | None, missing: str = "-") -> str:
    return missing if seconds is None else show_time(seconds) if seconds else "0"


def _link(link: BusiestLink | None) -> str:
    """Short, so that the table fits 80 columns."""
    return f"{link.name.replace(' NIC ', ' ')} {link.use:.0%}".replace(" 0%", " <1%") if link else "-"


def _speedup(scheme: SchemeResult) -> str:
    if not scheme.speedup:
        return "-"
    interval = scheme.speedup.ci95
    return f"{scheme.speedup.ratio:.2f}" + (f" ({interval[0]:.2f}-{interval[1]:.2f})" if interval else "")
