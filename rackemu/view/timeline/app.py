"""The viewer: keys and a screen for an `Explorer`."""

import time
from typing import ClassVar

from rich.console import Group, RenderableType
from rich.segment import Segments
from rich.table import Table
from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.events import Click
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Static

from rackemu.runs.result import Result
from rackemu.view.comparison import comparison
from rackemu.view.terminal import console, plain
from rackemu.view.timeline.explorer import Explorer
from rackemu.view.timeline.frame import Line
from rackemu.view.timeline.live import FRAME_S
from rackemu.view.timeline.palette import MUTED, UPLINK

KEYS: dict[str, dict[str, str]] = {
    "space: pause or play": {"space": "toggle_play"},
    "left right: step back or forward in time; with shift, ten times as far": {
        "left": "seek -1",
        "right": "seek 1",
        "shift+left": "seek -10",
        "shift+right": "seek 10",
    },
    "home end: go to the start or the end": {"home": "jump 0", "end": "jump 1"},
    "+ -: zoom in or out": {"plus,equals_sign": "magnify 2", "minus": "magnify 0.5"},
    "< >: play slower or faster": {"less_than_sign": "hasten 0.5", "greater_than_sign": "hasten 2"},
    "up down: choose a lane, or click to choose a lane and a time": {"up": "move -1", "down": "move 1"},
    "enter esc: open the lane to see its racks or workers, or go back": {
        "enter": "open",
        "escape,backspace": "back",
    },
    "n p: go to the lane's next or previous task or transfer": {"n": "step 1", "p": "step -1"},
    "c: highlight the critical path; n and p then follow it": {"c": "toggle_critical"},
    "s S: show the next or previous scheme alone, and then all again": {
        "s,tab": "switch_scheme 1",
        "S,shift+tab": "switch_scheme -1",
    },
    "t: switch between the typical, median and slowest trials": {"t": "switch_trial"},
    "g: show or hide a product code's grid of results": {"g": "toggle_grid"},
}
"""By their line in the help: keys, and the `Explorer` method that each calls."""
_READING = (
    "Time runs to the right. Each lane is a node, or a group of nodes. A task is drawn as compute for its "
    "normal time, and as straggling after that. The uplink lane shows how full the busiest uplink is.",
    "In the right margin, 12/16 means that 12 results have arrived and 16 are needed. 3.2x slow is the "
    "lane's worst slowdown so far, and > means that the task had not finished.",
    "The critical path is the chain of tasks and transfers that the answer waited for.",
)
_HINTS = ("? help", "q quit", "space pause", "enter open", "s scheme", "t trial", "c critical", "+- zoom")
_MORE_HINTS = ("n next", "g grid", "r results", "esc back")


class Lanes(Widget):
    def __init__(self, explorer: Explorer, ascii_only: bool) -> None:
        super().__init__()
        self.explorer, self._ascii_only = explorer, ascii_only
        self.lines: list[Line] = []

    def render_line(self, y: int) -> Strip:
        line = Strip(self.lines[y] if y < len(self.lines) else [])
        return line.adjust_cell_length(self.size.width).apply_style(self.rich_style)

    def on_resize(self) -> None:
        self.redraw()

    def on_click(self, click: Click) -> None:
        self.explorer.point(click.x, click.y)
        self.redraw()

    def redraw(self) -> None:
        width, height = self.size
        self.lines = self.explorer.lines(max(width, 20), max(height, 4), self._ascii_only)
        self.screen.query_one("#details", Static).update(plain(self.explorer.details()))
        self.refresh()


class Hints(Widget):
    """The first few keys: as many as fit."""

    def __init__(self, *hints: str) -> None:
        super().__init__()
        self._hints = [hint.split(" ", 1) for hint in hints]

    def render(self) -> Text:
        line = Text(no_wrap=True)
        for key, meaning in self._hints:
            if len(line) + len(key) + len(meaning) < self.size.width:
                line.append(key, f"bold {UPLINK}").append(f" {meaning}  ", MUTED)
        return line


class Sheet(ModalScreen[None]):
    """A page over the lanes."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,r,question_mark,enter", "dismiss")]

    def __init__(self, content: RenderableType) -> None:
        super().__init__()
        self._content = content

    def compose(self) -> ComposeResult:
        with VerticalScroll():
            yield Static(self._content)
        yield Hints("esc back", "up/down scroll")


class Viewer(App[None]):
    ENABLE_COMMAND_PALETTE = False
    CSS = """
    Screen, Sheet { background: #121212; overflow: hidden; }
    VerticalScroll { padding: 1 2; scrollbar-size-vertical: 0; }
    Lanes { height: 1fr; }
    #details { height: 2; background: #1c1c1c; }
    Hints { height: 1; background: #262626; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(keys, f"explore({move!r})") for moves in KEYS.values() for keys, move in moves.items()),
        Binding("question_mark", "help"),
        Binding("r", "results"),
        Binding("q", "quit"),
        Binding("ctrl+c", "quit", priority=True),
    ]

    def __init__(self, result: Result, explorer: Explorer) -> None:
        super().__init__()
        self._result, self.explorer = result, explorer
        # Textual draws on standard error, assumes UTF-8, and hides the real stream once it runs.
        self._options = console(stderr=True).options
        self.lanes = Lanes(explorer, self._options.ascii_only)
        self._ticked_s = time.monotonic()

    def compose(self) -> ComposeResult:
        yield self.lanes
        yield Static(id="details")
        yield Hints(*_HINTS, *_MORE_HINTS)

    def on_mount(self) -> None:
        self.set_interval(FRAME_S, self._tick)

    def action_explore(self, move: str) -> None:
        method, *amounts = move.split()
        getattr(self.explorer, method)(*(float(n) if "." in n else int(n) for n in amounts))
        self.lanes.redraw()

    def action_focus_next(self) -> None:
        """The screen keeps Tab for this, and there is nothing to focus."""
        self.action_explore("switch_scheme 1")

    def action_focus_previous(self) -> None:
        self.action_explore("switch_scheme -1")

    def action_help(self) -> None:
        table = Table.grid(padding=(0, 3))
        for line in [*KEYS, "r: compare the schemes over all the trials", "q: quit"]:
            keys, meaning = line.split(": ")
            table.add_row(Text(keys, f"bold {UPLINK}"), meaning)
        self.push_screen(Sheet(Group(table, *(f"\n{paragraph}" for paragraph in _READING))))

    def action_results(self) -> None:
        options = self._options.update_width(max(self.size.width - 4, 20))
        self.push_screen(Sheet(Segments(list(console().render(comparison(self._result), options)))))

    def _tick(self) -> None:
        elapsed_s, self._ticked_s = time.monotonic() - self._ticked_s, time.monotonic()
        if self.explorer.playing and len(self.screen_stack) == 1:
            self.explorer.tick(min(elapsed_s, 4 * FRAME_S))
            self.lanes.redraw()
