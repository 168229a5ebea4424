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

_STRAY = "A stray slow task is one that took longer than its input size, its host and warm-up can explain."


def replay_report(result: Result, findings: Findings, with_details: bool) -> RenderableType:
    parts: list[RenderableType] = [plain(result.verdict, "bold")]
    if findings.settings:
        parts += ["", plain("In Spark, add these options to spark-submit:")]
        parts += (plain(f"  {option}") for option in findings.settings)
    parts += ["", plain(findings.summary)]
    if findings.causes_s["noise"]:
        parts.append(plain(_STRAY, "dim"))
    if "stage" in result.scenario:
        shown = [remedy_sheet(result, findings.application_s)]
    else:
        shown = sheets(result)[: None if with_details else 1]
    for sheet in shown:
        parts += ["", table(sheet, bold=findings.advised_scheme)]
    if findings.other_stages:
        parts += ["", table(_other_stages(findings))]
    if findings.unscreened_stages:
        unscreened = quoted(findings.unscreened_stages)
        parts += ["", plain(f"These stages are long too, but were too large to check quickly: {unscreened}.")]
    if with_details:
        notes = [note for note in remarks(result) if note != findings.summary]
        parts += ["", table(_causes(findings)), "", plain("What the replay assumed", "bold")]
        parts.append(bullets([*setting(result), *findings.assumptions, *notes]))
    else:
        if notes := [*findings.trace_notes, *result.withheld]:
            parts += ["", bullets(notes)]
        hint = "Add --details to see what each cause cost, and what the replay assumed."
        if findings.other_stages or findings.unscreened_stages:
            hint += " To replay another stage, add --group and its name."
        parts += ["", plain(hint, "dim")]
    return Trimmed(Group(*parts))


def _other_stages(findings: Findings) -> Sheet:
    rows = [
        [other.group, show_time(other.emulated_s), show_time(other.saves_s), CAUSE_NAMES[other.cause]]
        for other in findings.other_stages
    ]
    return Sheet("Other slow stages", ["takes", "could save up to", "main cause"], rows)


def _causes(findings: Findings) -> Sheet:
    rows = [[CAUSE_NAMES[cause], show_time(seconds)] for cause, seconds in findings.causes_s.items()]
    return Sheet("Cause", ["time saved without it"], rows)
