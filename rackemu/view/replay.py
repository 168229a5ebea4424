"""What a replay found, for the terminal: the answer first."""

from rich.console import Group, RenderableType

from rackemu.replay.report import Findings
from rackemu.runs.advice import CAUSE_NAMES
from rackemu.runs.result import Result
from rackemu.traces.model import quoted
from rackemu.units import show_time
from rackemu.view.bullets import bullets
from rackemu.view.comparison import Sheet, remarks, remedy_sheet, setting, sheets, table
from rackemu.view.terminal import plain
from rackemu.view.trimmed import Trimmed


def replay_report(result: Result, findings: Findings, with_details: bool) -> RenderableType:
    parts: list[RenderableType] = [plain(findings.summary), plain(result.verdict, "bold")]
    parts += (plain(f"  {setting}") for setting in findings.settings)
    if "stage" in result.scenario:
        shown = [remedy_sheet(result, findings.application_s)]
    else:
        shown = sheets(result)[: None if with_details else 1]
    for sheet in shown:
        parts += ["", table(sheet, bold=findings.advised_scheme)]
    if findings.other_stages:
        parts += ["", table(_other_stages(findings))]
    if findings.unscreened_stages:
        parts += [
            "",
            plain(f"Also long, but too large to check on the side: {quoted(findings.unscreened_stages)}."),
        ]
    if with_details:
        notes = [note for note in remarks(result) if note != findings.summary]
        parts += ["", table(_causes(findings)), "", plain("Assumed", "bold")]
        parts.append(bullets([*setting(result), *findings.assumptions, *notes]))
    else:
        if result.withheld:
            parts += ["", bullets(result.withheld)]
        others = (
            "--group replays another, and " if findings.other_stages or findings.unscreened_stages else ""
        )
        parts += ["", plain(f"{others}--details shows each cause and what was assumed.", "dim")]
    return Trimmed(Group(*parts))


def _other_stages(findings: Findings) -> Sheet:
    rows = [
        [other.group, show_time(other.emulated_s), show_time(other.saves_s), CAUSE_NAMES[other.cause]]
        for other in findings.other_stages
    ]
    return Sheet("Others to look at", ["takes", "could save up to", "main cause"], rows)


def _causes(findings: Findings) -> Sheet:
    rows = [[CAUSE_NAMES[cause], show_time(seconds)] for cause, seconds in findings.causes_s.items()]
    return Sheet("Cause", ["time saved without it"], rows)
