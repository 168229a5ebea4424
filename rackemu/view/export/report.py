"""A result as HTML: its tables, and a report in one file that fetches nothing and runs nothing."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape
from importlib.resources import files

import tomli_w

from rackemu.figure import Plot
from rackemu.runs.picks import PICKS
from rackemu.runs.result import Result
from rackemu.scenario.paths import without_folders
from rackemu.timeline import PHASES
from rackemu.units import show_time
from rackemu.view.comparison import Sheet, remarks, setting, sheets
from rackemu.view.export.plots import latency_plot, svg_of, uplink_plot
from rackemu.view.timeline.captions import which_trials
from rackemu.view.timeline.palette import LOOKS, UPLINK, Activity
from rackemu.view.timeline.svg import markup, timeline_svg

_OPENING = '<!doctype html>\n<html lang="en" class="rackemu">'
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_PHASE_COLOURS = {
    "encode": LOOKS[Activity.ENCODE].colour,
    "distribute": LOOKS[Activity.TRANSFER].colour,
    "compute": LOOKS[Activity.COMPUTE].colour,
    "collect": UPLINK,
    "decode": LOOKS[Activity.DECODE].colour,
}


def report(result: Result, schemes: Sequence[str], pick: str) -> str:
    """The timelines are of these `schemes`, and those of `pick` come first."""
    *times, phases, costs = (f'<div class="card">{_table(sheet, result)}</div>' for sheet in sheets(result))
    timelines = {each: [result.timeline(name, each) for name in schemes] for each in PICKS}
    pictures = {each: timeline_svg(lines, which_trials(lines, each)) for each, lines in timelines.items()}
    others = "".join(
        f"<details><summary>The {each} trial</summary>{pictures[each]}</details>"
        for each in PICKS
        if each != pick
    )
    first, stop, reason = result.verdict.partition(". ")
    headline = first + stop.strip()
    return f"""{_OPENING}
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>rackemu: {markup(headline)}</title>
<style>{files(__package__).joinpath("report.css").read_text(encoding="utf-8")}</style>
<main>
<p class="muted">rackemu report</p>
<h1>{markup(headline)}</h1>
<p class="lead">{markup(reason)}</p>
{"".join(f'<p class="muted">{markup(line)}</p>' for line in setting(result))}
{"".join(times)}
{_notes(result)}
{_assumptions(result)}
<h2>Timeline of one trial</h2>
<p class="muted">Time runs to the right, and each lane is a node or a group of nodes. A task is drawn as
compute for its normal time, and as straggling after that.</p>
{pictures[pick]}{others}
<h2>Latency over all trials</h2>
<p class="muted">Each curve shows the share of a scheme's trials that have finished by each time. Further left
is faster.</p>
{_image(latency_plot(result))}
<h2>Where the time goes</h2>
<p class="muted">Each bar is a scheme's mean time, split along the critical path: the chain of tasks and
transfers that the answer waited for. Only completed trials count.</p>
{_phase_bars(result)}
{phases}
<h2>Network use and other costs</h2>
<p class="muted">An uplink joins a rack to the other racks. The plot shows how full the busiest one is,
in {markup(which_trials(timelines[pick], pick))}. The table covers all the trials.</p>
{_image(uplink_plot(timelines[pick]))}
{costs}
<h2>The scenario, with its defaults filled in</h2>
<pre>{escape(tomli_w.dumps(without_folders(result.scenario)))}</pre>
</main>
</html>
"""


def tables(result: Result) -> str:
    """A fragment with no style sheet, for a notebook, which has its own."""
    drawn = "".join(_table(sheet, result) for sheet in sheets(result))
    # The classes stop MathJax from reading a name's dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{markup(result.verdict)}</strong></p>'
        f"{drawn}{_notes(result)}<p>{'<br>'.join(map(markup, setting(result)))}</p></div>"
    )


def _table(sheet: Sheet, result: Result) -> str:
    head = "".join(f"<th>{markup(cell)}</th>" for cell in (sheet.title, *sheet.header))
    rows = (
        ('<tr style="font-weight:600">' if row[0] == result.best.name else "<tr>")
        + "".join(f"<td>{markup(cell)}</td>" for cell in row)
        + "</tr>"
        for row in sheet.rows
    )
    legend = f'<p class="muted">{markup(sheet.legend)}</p>' if sheet.legend else ""
    return f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>{legend}"


def _notes(result: Result) -> str:
    return "".join(f'<p class="muted">{markup(note)}</p>' for note in remarks(result))


def _assumptions(result: Result) -> str:
    if "replay" not in result.extra:
        return ""
    items = "".join(f"<li>{markup(line)}</li>" for line in result.extra["replay"]["assumptions"])
    return f"<h2>What the replay assumed</h2><ul>{items}</ul>"


def _phase_bars(result: Result) -> str:
    longest_s = max(scheme.total_s.mean or 0.0 for scheme in result.schemes)
    rows = []
    for scheme in result.schemes:
        bar = "".join(
            f'<span title="{phase}: {show_time(seconds)}" '
            f'style="width:{seconds / longest_s:.3%};background:{_PHASE_COLOURS[phase]}"></span>'
            for phase in PHASES
            if longest_s and (seconds := scheme.phases_s[phase])
        )
        total = "never" if scheme.total_s.mean is None else show_time(scheme.total_s.mean)
        rows.append(
            f'<tr><td>{markup(scheme.name)}</td><td><div class="bar">{bar}</div></td><td>{total}</td></tr>'
        )
    keys = "".join(
        f'<span class="key" style="background:{colour}"></span>{phase}'
        for phase, colour in _PHASE_COLOURS.items()
    )
    return f'<div class="card"><table class="bars">{"".join(rows)}</table><p class="muted">{keys}</p></div>'


def _image(plot: Plot) -> str:
    source = f"data:image/svg+xml;base64,{b64encode(svg_of(plot).encode()).decode()}"
    return f'<div class="card"><img alt="{markup(plot.title)}" src="{source}"></div>'
