"""A sweep in the terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Group, RenderableType

from rackemu.names import counted
from rackemu.runs.result import SchemeResult
from rackemu.runs.verdict import listed
from rackemu.scenario.paths import without_folders
from rackemu.sweeps.grid import point_count
from rackemu.sweeps.sweeper import Point, Sweep
from rackemu.timeline import PHASES
from rackemu.units import show_time
from rackemu.view.bullets import bullets
from rackemu.view.comparison import Sheet, table
from rackemu.view.stragglers import stragglers_line
from rackemu.view.sweep.axis import spelled
from rackemu.view.sweep.curves import curves, held_keys, in_words, scheme_names
from rackemu.view.terminal import plain
from rackemu.view.text_plot import text_plot
from rackemu.view.trimmed import Trimmed

_MOST_ROWS, _MOST_PLOTS, _MOST_ERRORS = 60, 3, 8
_UNMOVED = 0.02
_GAP = 2

Column = list[str]
"""A heading, then a cell for each point."""


def sweep_report(sweep: Sweep, width: int, key: str | None = None) -> RenderableType:
    """Its plots are against `key`, or else the one with the most values."""
    shown = sweep.points[:_MOST_ROWS]
    # A recorded stage has no phases but compute, and no links.
    matrix_jobs = [point for point in shown if point.result and "stage" not in point.result.scenario]
    parts: list[RenderableType] = [plain(_verdict(sweep), "bold"), ""]
    parts += (plain(line, "dim") for line in _stragglers(sweep))
    parts.append(plain(f"Mean total time at each point, by {listed(list(sweep.axes), 'and')}", "dim"))
    parts += _by_point(sweep, shown, _means(shown), width)
    if matrix_jobs:
        parts += ["", plain("Where the fastest scheme's time goes (its critical path)", "dim")]
        parts += _by_point(sweep, matrix_jobs, _bottlenecks(matrix_jobs), width)
    panels = curves(sweep, key)
    for panel in panels[:_MOST_PLOTS]:
        means = {
            name: [e.scheme.total_s.mean if e else None for e in entries]
            for name, entries in panel.schemes.items()
        }
        if lines := text_plot(panel.axis.shares(), means, width):
            title = f"Mean against {panel.key}" + (f", with {panel.held}" if panel.held else "")
            parts += ["", plain(title, "dim"), *lines]
    if notes := list(_remarks(sweep, len(panels))):
        parts += ["", bullets(notes)]
    return Trimmed(Group(*parts))


def _stragglers(sweep: Sweep) -> Iterator[str]:
    scenarios = (without_folders(point.result.scenario) for point in sweep.points if point.result)
    lines = list(dict.fromkeys(stragglers_line(one) for one in scenarios if "stage" not in one))
    if lines:
        yield lines[0] + (" at the first point" if len(lines) > 1 else "")


def _means(points: Sequence[Point]) -> list[Column]:
    means = [{s.name: _mean(s) for s in point.result.schemes} if point.result else {} for point in points]
    columns = [[name, *(by_name.get(name, "-") for by_name in means)] for name in scheme_names(points)]
    return [["fastest", *map(_fastest, points)], *columns]


def _fastest(point: Point) -> str:
    if not point.result:
        return "invalid"
    best = point.result.best
    if not best.completed:
        return "-"
    return f"{best.name}?" if point.result.too_close_to_call else best.name


def _bottlenecks(points: Sequence[Point]) -> list[Column]:
    """Phases that take no time at any point are left out."""
    winners = [point.result.best for point in points if point.result]
    columns = [
        [phase, *(_percent(best.phases_s[phase], best.total_s.mean) for best in winners)]
        for phase in PHASES
        if any(best.phases_s[phase] for best in winners)
    ]
    links = (best.busiest_link for best in winners)
    return [
        *columns,
        ["busiest link", *(f"{one.name} {_percent(one.use, 1)}" if one else "-" for one in links)],
    ]


def _percent(part: float | None, whole: float | None) -> str:
    if part is None or not whole:
        return "-"
    return "<1%" if 0 < part / whole < 0.005 else f"{part / whole:.0%}"


def _by_point(
    sweep: Sweep, points: Sequence[Point], columns: list[Column], width: int
) -> list[RenderableType]:
    """A row for each point. Columns that do not fit go on in another table."""
    varied = _varied(sweep)
    endings = [key.rpartition(".")[2] for key in varied]
    headings = endings if len(set(endings)) == len(endings) else varied
    keys = [
        [heading, *(spelled(p.settings.get(key)) for p in points)] for heading, key in zip(headings, varied)
    ]
    pages = [[*keys, columns[0]]]
    for column in columns[1:]:
        if sum(max(map(cell_len, cells)) + _GAP for cells in [*pages[-1], column]) - _GAP > width:
            pages.append(list(keys))
        pages[-1].append(column)
    parts: list[RenderableType] = []
    for page in pages:
        (title, *header), *rows = map(list, zip(*page))
        parts += ["", table(Sheet(title, header, rows))]
    return parts[1:]


def _varied(sweep: Sweep) -> list[str]:
    return [key for key, values in sweep.axes.items() if len(values) > 1] or list(sweep.axes)


def _mean(scheme: SchemeResult) -> str:
    if scheme.total_s.mean is None:
        return "never"
    partly = f" ({scheme.completed}/{scheme.trials})" if scheme.completed < scheme.trials else ""
    return show_time(scheme.total_s.mean) + partly


def _remarks(sweep: Sweep, plots: int) -> Iterator[str]:
    if len(sweep.points) > _MOST_ROWS:
        yield f"These are the first {_MOST_ROWS} of {len(sweep.points):,} points. --save or --json gives all."
    if plots > _MOST_PLOTS:
        yield f"These are the first {_MOST_PLOTS} of {plots:,} plots."
    yield from _invalid(sweep)
    yield from _scheme_notes(sweep)
    results = [point.result for point in sweep.points if point.result]
    yield from list(dict.fromkeys(note for result in results for note in result.notes))[:_MOST_ERRORS]
    if any(scheme.completed < scheme.trials for result in results for scheme in result.schemes):
        yield "A count in brackets says how many trials completed. The mean covers only those."
    if any(result.too_close_to_call for result in results):
        yield "A ? after the fastest scheme means that its lead is within the noise of the trials."
    for key in sweep.axes:
        if len(held_keys(sweep, key)) < len(sweep.axes) - 1:  # others move with it
            continue
        if (change := _largest_change(sweep, key)) is not None and change < _UNMOVED:
            amount = f" by more than {max(change, 0.001):.1%}" if change else ""
            yield f"{key} is not the bottleneck: it changes no scheme's mean time{amount}."
    if sweep.reused:
        yield f"{sweep.reused:,} of the points were reused from an earlier run of this sweep."
    if sweep.interrupted:
        total = point_count(sweep.axes, sweep.listed)
        yield f"Interrupted after {len(sweep.points):,} of {total:,} points. Run it again to resume."


def _invalid(sweep: Sweep) -> Iterator[str]:
    """One line for each reason."""
    by_reason: dict[str, list[Point]] = {}
    for point in sweep.points:
        if point.error:
            by_reason.setdefault(point.error, []).append(point)
    for reason, points in list(by_reason.items())[:_MOST_ERRORS]:
        yield f"Invalid{_where(sweep, points)}: {reason}"
    if unlisted := sum(map(len, list(by_reason.values())[_MOST_ERRORS:])):
        yield f"{unlisted:,} more combinations are invalid."


def _scheme_notes(sweep: Sweep) -> Iterator[str]:
    """The rarest come first, as they say what sets a point apart, such as a k that was lowered."""
    by_note: dict[tuple[str, str], list[Point]] = {}
    for point in sweep.points:
        for scheme in point.result.schemes if point.result else ():
            for note in scheme.notes:
                by_note.setdefault((scheme.name, note), []).append(point)
    for (name, note), points in sorted(by_note.items(), key=lambda noted: len(noted[1]))[:_MOST_ERRORS]:
        yield f"{name}{_where(sweep, points)}: {note}."
    if len(by_note) > _MOST_ERRORS:
        yield f"--save or --json gives {counted(len(by_note) - _MOST_ERRORS, 'more note')} on the schemes."


def _where(sweep: Sweep, points: Sequence[Point]) -> str:
    """By the settings that these points have in common."""
    first, *rest = points
    common = {
        key: first.settings.get(key)
        for key in _varied(sweep)
        if all(point.settings.get(key) == first.settings.get(key) for point in rest)
    }
    return (f" at {len(points):,} points" if rest else "") + (f" with {in_words(common)}" if common else "")


def _largest_change(sweep: Sweep, key: str) -> float | None:
    changes = []
    for panel in curves(sweep, key) if key not in ("seed", "trials") else []:
        for entries in panel.schemes.values():
            schemes = [entry.scheme for entry in entries if entry]
            if len({scheme.completed / scheme.trials for scheme in schemes}) > 1:
                return None
            means = [scheme.total_s.mean for scheme in schemes if scheme.total_s.mean]
            if len(means) > 1:
                changes.append(max(means) / min(means) - 1)
    return max(changes, default=None)


def _verdict(sweep: Sweep) -> str:
    winners = [(p.result.best, p) for p in sweep.points if p.result and p.result.best.completed]
    if not winners:
        return "No trial completed."
    best, point = min(winners, key=lambda winner: winner[0].rank)
    where = in_words(point.settings) or "no key changed"
    lowest = f"The lowest mean time is {_mean(best)}, for {best.name} with {where}."
    if len(scheme_names(sweep.points)) == 1:
        return lowest
    wins = Counter(s.name for s, p in winners if p.result and not p.result.too_close_to_call)
    sentences = []
    if wins:
        tally = [f"{name} at {counted(count, 'point')}" for name, count in wins.most_common()]
        sentences.append(f"The fastest scheme is {listed(tally, 'and')}.")
    if close := len(winners) - wins.total():
        sentences.append(f"The best schemes are too close to call at {counted(close, 'point')}.")
    return " ".join([*sentences, lowest])
