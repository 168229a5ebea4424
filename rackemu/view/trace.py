"""What a trace holds, for the terminal."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from rackemu.names import counted
from rackemu.traces.fits import FEWEST_ATTEMPTS
from rackemu.traces.model import by_reason
from rackemu.traces.summary import SKEWED
from rackemu.units import show_bytes, show_time
from rackemu.view.terminal import plain

_SHOWN_GROUPS, _SHOWN_PLACES = 8, 5
_POOR_FIT = 0.15


def print_trace(summary: Mapping[str, Any], out: Console) -> None:
    selected = summary["selected"]
    out.print(plain(f"{summary['name']}: {summary['format']}, {show_bytes(summary['bytes'])}", "bold"))
    out.print(_facts(_counts(summary)))
    for note in summary["notes"]:
        out.print(plain(note, "dim"))
    if summary["groups"] > 1:
        out.print("", _groups(summary, out.width))
    out.print()
    out.print(plain(selected["title"][0].upper() + selected["title"][1:], "bold"))
    out.print(_facts(_tail(selected)))
    out.print()
    out.print(_histogram(selected["histogram"], out))
    out.print()
    _print_fits(selected, out)


def _facts(pairs: Iterator[tuple[str, str]]) -> RenderableType:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for name, text in pairs:
        table.add_row(name, plain(text))
    return table


def _places(figures: Mapping[str, Any]) -> str:
    hosts = f" on {counted(figures['hosts'], 'host')}" if figures["hosts"] else ""
    return hosts + (f" in {counted(figures['racks'], 'rack')}" if figures["racks"] else "")


def _durations(figures: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {show_time(seconds)}" for name, seconds in figures["duration_s"].items())


def _counts(summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    yield "successful", counted(summary["successful"], "attempt") + _places(summary)
    if summary["columns"]:
        yield "columns", ", ".join(f"{role} = {title}" for role, title in summary["columns"].items())
    unused = dict(summary["not_counted"])
    if summary["failed_or_killed"]:
        yield "failed or killed", by_reason(summary["failed_by_status"])
    if unfinished := unused.pop("unfinished", 0):
        yield "unfinished", f"{unfinished:,}, whose times so far count as lower bounds"
    if unused:
        yield "not used", by_reason(unused)
    if summary["skipped_lines"]:
        yield "other lines", by_reason(summary["skipped_lines"])
    if summary["groups"] > 1:
        yield "durations", _durations(summary)


def _groups(summary: Mapping[str, Any], width: int) -> RenderableType:
    rows, noun = summary["ranked_groups"][:_SHOWN_GROUPS], summary["group_noun"]
    table = Table(box=None, pad_edge=False, header_style="bold", caption_justify="left")
    name_width = min(max(len(name) for name in [noun, *(row["id"] for row in rows)]), max(12, width - 52))
    table.add_column(noun, overflow="crop", no_wrap=True, max_width=name_width)
    for name in ("tasks", "total", "share", "median", "p99/med", "max/med"):
        table.add_column(name, justify="right", no_wrap=True)
    titled = any(row["title"] for row in rows) and width - name_width >= 70
    if titled:
        table.add_column("", no_wrap=True, overflow="crop", style="dim", max_width=width - name_width - 54)
    for row in rows:
        ratios = (
            "-" if row[key] is None else f"{row[key]:.3g}" for key in ("p99_over_median", "max_over_median")
        )
        cells = [
            row["id"],
            f"{row['successful']:,}",
            _long_time(row["total_s"]),
            f"{row['share']:.0%}",
            show_time(row["median_s"]),
            *ratios,
        ]
        table.add_row(*map(plain, [*cells, row["title"] or ""] if titled else cells))
    more = summary["groups"] - len(rows)
    unlisted = f"{more:,} more are not shown. " if more else ""
    table.caption = f"{unlisted}/med means divided by the median. Choose a {noun} with --group."
    return table


def _long_time(seconds: float) -> str:
    return f"{seconds / 3600:,.1f} h" if seconds >= 7200 else show_time(seconds)


def _tail(selected: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    others = "".join(
        f", {selected[key]:,} {name}"
        for key, name in (("censored", "killed or unfinished"), ("failed", "failed"))
        if selected[key]
    )
    yield "attempts", f"{selected['successful']:,} successful{_places(selected)}{others}"
    yield "durations", _durations(selected)
    slowdowns = ", ".join(
        f"{name} {factor:.3g}x" for name, factor in selected["slowdown"].items() if name != "p50"
    )
    if selected["censored"]:
        slowdowns += ", allowing for the attempts that were cut short (Kaplan-Meier)"
    yield "times the median", slowdowns
    if (selected["size_correlation"] or 0) > SKEWED:
        yield (
            "data skew",
            f"tasks with more input take longer (correlation {selected['size_correlation']:.2f});"
            " --normalize removes this effect",
        )
    for kind in ("host", "rack"):
        if (selected[f"{kind}s"] or 0) > 1:
            slow = [
                f"{place[kind]} ({place['median_slowdown']:.3g}x the median, in {place['attempts']:,} tasks)"
                for place in selected[f"slow_{kind}s"][:_SHOWN_PLACES]
            ]
            yield f"slow {kind}s", ", ".join(slow) or "none is slower than chance would explain"


def _histogram(bins: list[dict[str, Any]], out: Console) -> RenderableType:
    solid, hatched = ("#", "+") if out.options.ascii_only else ("█", "░")
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column("x median", justify="right", no_wrap=True)
    table.add_column("tasks", justify="right", no_wrap=True)
    table.add_column(
        f"{hatched} ran at least this long" if any(one["censored"] for one in bins) else "", no_wrap=True
    )
    per_task = max(10, min(out.width, 100) - 34) / max(one["successful"] + one["censored"] for one in bins)
    for one in bins:
        # One straggler among thousands must still show.
        done, cut = (max(round(one[key] * per_task), min(one[key], 1)) for key in ("successful", "censored"))
        bar = Text.assemble((solid * done, "cyan"), (hatched * cut, "yellow"))
        table.add_row(f"{one['from']:.3g} - {one['to']:.3g}", f"{one['successful'] + one['censored']:,}", bar)
    return table


def _print_fits(selected: Mapping[str, Any], out: Console) -> None:
    if not selected["fits"]:
        out.print(f"Fitting a distribution takes at least {FEWEST_ATTEMPTS} attempts.")
        return
    out.print(Text("Distributions that fit these times, best first", "bold"))
    out.print(Text("To use one, paste its line under [stragglers] in a scenario.", "dim"))
    for fit in selected["fits"]:
        keys = ", ".join(f"{key} = {json.dumps(value)}" for key, value in fit["slowdown"].items())
        remark = f"  # typical error {fit['error']:.0%}, p99 {fit['p99']:.3g}x"
        out.print(Text.assemble(f"slowdown = {{ {keys} }}", (remark, "dim")), soft_wrap=True)
    if selected["fits"][0]["error"] > _POOR_FIT:
        out.print('None fits well. To use the recorded times instead, write: slowdown = { trace = "FILE" }')
