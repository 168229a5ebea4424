"""What `Result.plot` gives."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from rackemu.errors import InputError, suggestion
from rackemu.figure import Plot
from rackemu.files import write_text
from rackemu.runs.result import Result
from rackemu.view.export.plots import latency_plot, svg_of, uplink_plot
from rackemu.view.figure import SCREEN, figure_file, save_figure
from rackemu.view.timeline.captions import which_trials
from rackemu.view.timeline.svg import timeline_svg

_KINDS = ("latency", "timeline", "uplinks")


@dataclass(frozen=True, repr=False)
class Picture:
    """A notebook shows it."""

    content: Plot | str

    @classmethod
    def of(cls, result: Result, kind: str, trial: int | str) -> "Picture":
        if kind not in _KINDS:
            raise InputError(f'there is no plot "{kind}"; {suggestion(kind, _KINDS)}')
        if kind == "latency":
            return cls(latency_plot(result))
        timelines = [result.timeline(scheme.name, trial) for scheme in result.schemes]
        if kind == "uplinks":
            return cls(uplink_plot(timelines))
        return cls(timeline_svg(timelines, which_trials(timelines, trial if isinstance(trial, str) else "")))

    def save(self, path: str | PathLike[str]) -> None:
        """As .svg or, except for a timeline, .png or .pdf."""
        if isinstance(self.content, str) and Path(path).suffix.lower() != ".svg":
            raise InputError(f"{path}: a timeline's name must end in .svg")
        with figure_file(Path(path)).writing() as (scratch,):
            if isinstance(self.content, Plot):
                save_figure(scratch, self.content, size=SCREEN)
            else:
                write_text(scratch, self.content)

    def _repr_svg_(self) -> str:
        return svg_of(self.content) if isinstance(self.content, Plot) else self.content
