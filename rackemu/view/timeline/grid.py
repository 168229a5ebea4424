"""A product code's grid as it fills and peels."""

from math import prod

import numpy as np

from rackemu.timeline import Grid
from rackemu.view.timeline.frame import Line, ink, runs
from rackemu.view.timeline.palette import FAINT, GOOD, LOOKS, MUTED, Activity, Look

_STATES = {
    "missing": Look("·", FAINT),
    "some known": Look("▪", MUTED),
    "arrived": Look("■", GOOD),
    "peeled": LOOKS[Activity.DECODE],
}
_CAPTION_LINES = 9


def draw_grid(grid: Grid, now_s: float, width: int, height: int) -> list[Line]:
    """The first half of the axes run down and the rest across. A large grid shows a block of cells as one."""
    shape = grid.known_s.shape
    rows = prod(shape[: (len(shape) + 1) // 2]) if len(shape) > 1 else 1
    known = (grid.known_s <= now_s).reshape(rows, -1)
    # What arrives once the grid is full, while it is being decoded, is too late to be used.
    arrived = (grid.arrived_s <= min(now_s, grid.known_s.max())).reshape(rows, -1)
    peeled = known & ~arrived
    block = -(-rows // max(height - _CAPTION_LINES, 1)), -(-known.shape[1] // max(width // 2, 1))

    def anywhere(cells: np.ndarray) -> np.ndarray:
        for axis, size in enumerate(block):
            cells = np.logical_or.reduceat(cells, np.arange(0, cells.shape[axis], size), axis)
        return cells

    state = np.where(anywhere(~known), anywhere(known), 2 + anywhere(peeled))
    looks = list(_STATES.values())
    lines = [
        [ink(f"{' x '.join(map(str, shape))} grid", "bold")],
        [ink(f"k = {', '.join(map(str, grid.k))}", MUTED)],
        [],
    ]
    lines += [
        runs([f"{looks[at].glyph} " for at in row], [looks[at].colour for at in row])
        for row in state.tolist()
    ]
    lines.append([])
    for name, cells in (("arrived", arrived), ("peeled", peeled), ("missing", ~known)):
        lines.append([ink(*_STATES[name]), ink(f" {cells.sum():{len(f'{cells.size:,}')},} {name}", MUTED)])
    if late := ((grid.arrived_s <= now_s).sum() - arrived.sum()):
        lines.append([ink(f"  {late:,} came late", MUTED)])
    if block != (1, 1):
        lines.append([ink(*_STATES["some known"]), ink(" partly known {} x {}".format(*block), MUTED)])
    return lines
