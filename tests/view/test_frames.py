import re
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from builders import JITTER, delays, tables
from rich.cells import cell_len

import rackemu
from rackemu.runs.picks import pick_trial
from rackemu.timeline import OUTAGE, PROGRESS, SPAN, Grid, Phase, Status, Timeline
from rackemu.view.timeline.captions import describe_span
from rackemu.view.timeline.frame import Scene, draw
from rackemu.view.timeline.grid import draw_grid
from rackemu.view.timeline.lanes import lay_out
from rackemu.view.timeline.palette import LOOKS, TO_ASCII, Activity
from rackemu.view.timeline.svg import timeline_svg


def texts(lines):
    return ["".join(segment.text for segment in line) for line in lines]


def screen(timelines, width=80, height=24, ascii_only=False, **changes):
    end_s = max(timeline.end_s for timeline in timelines)
    scene = Scene(timelines, "", **{"now_s": end_s, "start_s": 0.0, "end_s": end_s} | changes)
    return texts(draw(scene, width, height, ascii_only).lines)


def timelines_of(result):
    return [result.timeline(scheme.name) for scheme in result.schemes]


def by_hand():
    """One rack of three workers (0 to 2), its submaster (3) and the master (4), over 20 s."""
    done, cancelled, crashed = Status.DONE, Status.CANCELLED, Status.CRASHED
    spans = [
        (4, -1, Phase.ENCODE, done, True, 0, 2, 2, 0),
        *((4, worker, Phase.DISTRIBUTE, done, worker == 0, 2, 5, 0, 1e6) for worker in range(3)),
        (0, -1, Phase.COMPUTE, done, True, 5, 16, 4, 0),
        (1, -1, Phase.COMPUTE, cancelled, False, 5, 12, 4, 0),
        (2, -1, Phase.COMPUTE, crashed, False, 5, 7, 4, 0),
        (0, 4, Phase.COLLECT, done, True, 16, 18, 0, 1e6),
        (4, -1, Phase.DECODE, done, True, 18, 20, 2, 0),
    ]
    return Timeline(
        "hand",
        0,
        (3,),
        20.0,
        True,
        np.array(spans, SPAN),
        np.array([(0, 4, 0, 1), (18, 4, 1, 1)], PROGRESS),
        np.array([(2, 7, np.inf)], OUTAGE),
        np.array([2.0, 5, 16, 18, 20]),
        np.array([[[0, 0]], [[0, 1]], [[0, 0]], [[0.5, 0]], [[0, 0]]], float),
    )


ONE_SECOND_A_COLUMN = 54  # 20 for the labels, 20 and 2 spare for the lanes, 12 for the margin


def test_each_activity_is_drawn_where_it_happened():
    assert screen([by_hand()], ONE_SECOND_A_COLUMN)[2:9] == [
        "hand  ✓ 20 s     waited 7 s for worker 0",
        " master             ▒▒━━━           ━━◆◆ │         1/1",
        " rack 0 ┬ submaster                      │            ",
        "        ├ worker 0    ━━━▇▇▇▇▅▅▅▅▅▅▅━━   │   2.8x slow",
        "        ├ worker 1    ━━━▇▇▇▇▅▅▅○        │  >1.8x slow",
        "        ├ worker 2    ━━━▇▇✗┄┄┄┄┄┄┄┄┄┄┄┄ │            ",
        "        └ uplink      ⣿⣿⣿           ⣤⣤   │            ",
    ]


def test_a_worker_s_tasks_alternate_and_a_stolen_one_stands_out():
    """Worker 0 does its own three tasks of 2 s, and then the three of worker 1, which is dead."""
    job = {"kind": "matvec", "a": [6, 1], "preloaded": "all", "work": "12 s"}
    scenario = tables({"kind": "dynamic", "tasks": 3}, racks=1, workers=2, job=job)
    timeline = rackemu.run(scenario | {"fault": [{"kind": "crash", "worker": 1}]}).timeline("dynamic")
    lines = screen([timeline], ONE_SECOND_A_COLUMN, end_s=20.0, now_s=20.0)
    assert "worker 0  ▇▇██▇▇▓▓▓▓▓▓" in lines[5] and "moved 3 tasks" in lines[2]


def test_a_folded_lane_tapers_with_the_workers_still_at_work():
    assert screen([by_hand()], 42, 7)[4] == " rack 0   ━━━▇▇✗▇▅▅▅○▃▃▃━━┄┄ │   2.8x slow"


def test_zooming_shows_a_window_and_earlier_times_show_earlier_counts():
    lines = screen([by_hand()], ONE_SECOND_A_COLUMN, start_s=8.0, end_s=18.0, now_s=11.0)
    assert lines[5] == "        ├ worker 0  ▇▇▅▅▅▅▅▅▅▅▅▅▅▅▅▅━━━━    >1.5x slow"
    assert lines[3].endswith("0/1") and "✓" not in lines[2]


def test_the_critical_path_alone_keeps_its_colour():
    lines = draw(Scene([by_hand()], "", 20, 0, 20, critical=True), 80, 24).lines
    amber = [
        n
        for n, line in enumerate(lines[:-1])
        for text, style, _ in line
        if "▅" in text and "ffaf" in str(style)
    ]
    assert amber == [5]


def test_activities_differ_in_colour_and_in_glyph_even_in_ascii():
    looks = [LOOKS[kind] for kind in Activity]
    assert len({look.colour for look in looks}) == len(Activity)
    assert len({look.glyph.translate(TO_ASCII) for look in looks}) == len(Activity)


def test_the_race_says_who_won_and_why(race):
    text = "\n".join(screen(timelines_of(race), 200, 60))
    assert re.search(r"uncoded +✓ 10 s +waited 10 s for worker 2\n", text)
    assert re.search(r"hierarchical +✓ 3 s +3.33x as fast as uncoded .* cancelled 3 tasks\n", text)
    assert len(re.findall(r"submaster .* 2/2\n", text)) == 3


def test_a_failed_trial_says_who_lacks_what_and_names_stay_text(wired):
    text = "\n".join(screen(timelines_of(wired), 120, 40))
    assert re.search(r"<b>\[/x\]\\x1b\[31m& +✗ failed +master lacks 1 result", text)
    assert "\x1b" not in text and "═ paused" in text


@pytest.mark.parametrize("sizes", [(1,), (9,), (3, 3, 3), (1, 40, 2), (1,) * 70, (800,) * 40, (32_000,)])
def test_every_node_has_one_lane_at_any_height(sizes):
    for height in (1, 2, 3, 4, 7, 12, 19, 55):
        layout = lay_out(sizes, height)
        assert len(layout.lanes) <= height
        assert [w for lane in layout.lanes for w in lane.workers] == list(range(sum(sizes)))
        assert (layout.lane_of[:-1] < len(layout.lanes)).all()


def test_lanes_fold_from_workers_to_groups_to_racks():
    def labels(height, scope=None):
        return [lane.label.split("├ ")[-1] for lane in lay_out((800,) * 40, height, scope).lanes]

    assert labels(12)[:3] == ["master", "racks 0-3", "racks 4-7"]
    assert labels(55)[9:12] == ["rack 8", "rack 9", "rack 10"]
    assert labels(19, range(800, 1600))[1:4] == ["rack 1 ┬ submaster", "800-849", "850-899"]
    assert labels(19, range(800, 804))[2:4] == ["worker 800", "worker 801"]


KINDS = [
    {"kind": "uncoded"},
    {"kind": "replication", "copies": 2},
    {"kind": "speculative"},
    {"kind": "mds", "split": [3, 3]},
    {"kind": "polynomial", "split": [3, 3]},
    {"kind": "product", "n": 4, "k": 3},
    {"kind": "product", "name": "cube", "n": 2, "k": [2, 1, 2], "encode": "workers", "decode": "workers"},
    {"kind": "hierarchical", "inner": 3, "outer": 3},
]


@pytest.mark.parametrize(
    "settings",
    [
        {"stragglers": JITTER, "cluster__nic": "1 Mbit/s", "cluster__multicast": "chain"},
        {},
        {"fault": [{"kind": "crash", "rack": "each"}]},
    ],
    ids=["ordinary", "no time at all", "all dead at once"],
)
def test_every_kind_of_scheme_fits_every_window(settings):
    timelines = timelines_of(rackemu.run(tables(*KINDS, **settings)))
    for schemes, (width, height) in product((1, 3, 8), [(80, 24), (200, 60), (40, 10), (5, 3), (1, 1)]):
        lines = screen(timelines[-schemes:], width, height, ascii_only=True)
        assert len(lines) <= height and max(map(cell_len, lines)) <= width
        assert "".join(lines).isascii()
        if height >= 24:
            assert all(any(line.startswith(t.scheme) for line in lines) for t in timelines[-schemes:])
    assert "nan" not in timeline_svg(timelines, "")


def test_schemes_past_the_last_line_are_counted(race):
    assert screen(timelines_of(race) * 3, 80, 8)[0].startswith("no room for 3 more schemes")


def test_the_grid_fills_and_peels():
    never = np.inf
    arrived_s = np.array([[1, 2, never], [1, 4, never], [3, 3, never]])
    grid = Grid((2, 2), arrived_s, np.array([[1, 2, 2], [1, 3, 3], [1, 3, 3]]))
    assert texts(draw_grid(grid, 2, 20, 20))[3:] == [
        *("■ ■ ◆ ", "■ · · ", "◆ · · ", ""),
        *("■ 3 arrived", "◆ 2 peeled", "· 4 missing"),
    ]
    assert texts(draw_grid(grid, 5, 20, 20))[4] == "■ ◆ ◆ "
    assert texts(draw_grid(grid, 2, 4, 11))[3:5] == ["▪ ▪ ", "▪ · "]


def test_the_typical_trial_is_near_every_schemes_median_and_a_failure_is_the_slowest():
    totals_s = np.array([[5, 4, 6, 1, 9], [1, 11, 10, np.nan, 9]])
    assert [pick_trial(totals_s, 1, pick) for pick in ("typical", "median", "slowest")] == [2, 2, 3]
    assert [pick_trial(totals_s, 0, pick) for pick in ("typical", "median", "slowest")] == [2, 0, 4]


def test_a_task_cut_short_gives_a_lower_bound():
    assert "2.8x its normal 4 s" in describe_span(by_hand(), 4).split(", ")
    assert ">1.8x its normal 4 s" in describe_span(by_hand(), 5).split(", ")


def test_a_huge_slowdown_fits_the_margin():
    timeline = by_hand()
    timeline.spans["nominal_s"][4:6] = 11 / 1234, 7e-6
    assert [line[-12:] for line in screen([timeline])[5:7]] == ["  1234x slow", ">1e+06x slow"]


def test_a_crowded_picture_names_the_worst_straggler(tmp_path):
    stragglers = delays(tmp_path, [1] * 17 + [8] + [1] * 18)
    result = rackemu.run(tables({"kind": "uncoded"}, racks=6, workers=6, stragglers=stragglers))
    timeline = result.timeline("uncoded")
    timeline.spans["nominal_s"] = 0.5
    assert "16.0x slow" in timeline_svg([timeline], "")


def test_a_job_with_iterations_shows_its_rounds_and_all_its_waits(iterated):
    timeline = iterated.timeline("uncoded")
    assert "3 rounds, of which the first took 2 s · waited 3 s for worker 1" in screen([timeline], 120)[2]
    assert "round 2: the master has 1 result and needs 2" in screen([timeline], 120, now_s=3.5)[2]
    assert re.search(r'<path d="(M[^M"]+){2}"[^>]*><title>a round starts', timeline_svg([timeline], ""))
    last_wait = np.flatnonzero(timeline.spans["critical"] & (timeline.spans["phase"] == Phase.COMPUTE))[-1]
    spans = timeline.spans.copy()
    spans["node"][last_wait] = 0
    assert "waited 3 s for 2 workers" in screen([replace(timeline, spans=spans)], 120)[2]


def test_the_masters_encoding_shows_through_the_chunks_that_it_sends():
    sends = np.array([(4, 0, Phase.DISTRIBUTE, Status.DONE, False, 0, 5, 0, 1e6)] * 100, SPAN)
    timeline = replace(by_hand(), spans=np.append(sends, by_hand().spans))
    assert " ▒▒━━━ " in screen([timeline], ONE_SECOND_A_COLUMN)[3]


def test_a_tie_is_called_one(race):
    assert "3 s      as fast as hierarchical" in "".join(screen(timelines_of(race)[1:]))


def test_the_grid_accounts_for_results_that_came_after_it_was_full():
    grid = Grid((1,), np.array([1.0, 2]), np.array([1.0, 1]))
    assert texts(draw_grid(grid, 2, 20, 20))[-4:] == [
        "■ 1 arrived",
        "◆ 1 peeled",
        "· 0 missing",
        "  1 came late",
    ]
