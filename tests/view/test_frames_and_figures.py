import re
from dataclasses import replace
from io import BytesIO

import matplotlib
import numpy as np
import polars as pl
import pytest
from builders import JITTER, tables
from matplotlib.figure import Figure
from scipy.stats import binomtest

import rackemu
from rackemu.view.export.plots import ccdf_plot
from rackemu.view.sweep.axis import axis_of

# Only compute takes time: the work over the k workers whose results are needed.
JOB = {"kind": "matvec", "a": [120, 4], "work": "12 s"}
CODES = tables({"kind": "uncoded"}, {"kind": "mds", "k": 2}, racks=2, workers=3, job=JOB)


@pytest.fixture(scope="module")
def grid():
    return rackemu.sweep(CODES, {"scheme.mds.k": [4, 2, 3, 9], "job.work": ["12 s", "1 min"]}, jobs=1)


@pytest.fixture(scope="module")
def jittery():
    return rackemu.run(tables({"kind": "uncoded"}, racks=1, workers=2, stragglers=JITTER), trials=40)


def lines(axes):
    """The points of each labelled line."""
    drawn = {line.get_label(): line.get_xydata() for line in axes.lines if line.get_label()[0] != "_"}
    return {label: xy[~np.isnan(xy).any(axis=1)].round(6).tolist() for label, xy in drawn.items()}


def with_samples(result, samples_s):
    return replace(result, schemes=[replace(result.schemes[0], samples_s=samples_s, trials=len(samples_s))])


def test_a_results_frames(race, wired):
    assert race.to_polars().select("scheme", "mean_s").rows()[:2] == [("uncoded", 13), ("hierarchical", 3)]
    assert race.to_polars()["p99_s"].dtype == pl.Float64
    assert race.to_polars("trials")["total_s"].to_list()[:4] == [9, 20, 10, 3]
    assert wired.to_polars("trials").row(0)[1:] == (0, False, None)


def test_a_sweeps_frame_has_the_keys_their_amounts_and_the_invalid_points(grid):
    frame = grid.to_polars().select("scheme.mds.k", "job.work", "job.work_s", "scheme", "mean_s", "invalid")
    assert frame.row(3) == (4, "1 min", 60, "mds", 15, None) and len(frame) == 6 * 2 + 2
    assert frame.row(-1)[:5] == (9, "1 min", 60, None, None) and "k = 9" in frame["invalid"][-1]
    assert "<table" in grid._repr_html_()


def test_pandas_gets_numbers_as_numbers(grid):
    pytest.importorskip("pandas")
    frame = grid.to_pandas()
    assert frame.groupby("scheme")["mean_s"].max().to_dict() == {"mds": 30, "uncoded": 10}
    assert frame["p99_s"].dtype == float


@pytest.mark.parametrize(
    ("values", "places", "label", "is_log"),
    [
        ([9, 16, 25, 28, 29, 30, 31], [9, 16, 25, 28, 29, 30, 31], "k", False),
        (range(1, 21), range(1, 21), "k", False),
        ([16, 2, 4, 8], [2, 4, 8, 16], "k", True),
        (["80%", "50 %", "62.5%"], [50, 62.5, 80], "k (%)", False),
        (["250 Mbit/s", "10 GbE", "125 MB/s"], [0.25, 1, 10], "k (Gbit/s)", True),
        (["1 GB/s", "500 MB/s"], [0.5, 1], "k (GB/s)", False),
        (["0 s", "100 us", "1 ms", "10 ms"], [0, 0.1, 1, 10], "k (ms)", True),
        (["1 Gbit/s", "unlimited"], [0, 1], "k", False),
        ([20, "80%"], [0, 1], "k", False),
        ([True, False], [0, 1], "k", False),
        ([[2, 3], "tree"], [0, 1], "k", False),
    ],
)
def test_an_axis_follows_its_values(values, places, label, is_log):
    axis = axis_of("k", values)
    assert list(axis.places.values()) == pytest.approx(list(places))
    assert (axis.scale.label, axis.scale.is_log) == (label, is_log)


def test_a_sweep_against_a_key_and_against_redundancy(grid):
    short, long = grid.figure().axes
    assert lines(short)["mds"] == [[2, 6], [3, 4], [4, 3]] and long.get_title() == "job.work = 1 min"
    assert short.get_ylim() == long.get_ylim()
    (axes,) = grid.figure("redundancy", where={"job.work": "60 s"}).axes
    assert lines(axes) == {"uncoded": [[1, 10]] * 3, "mds": [[1.5, 15], [2, 20], [3, 30]]}


def test_listed_points_are_one_line_for_each_scheme():
    points = [{"cluster.racks": racks, "scheme.mds.k": 2 * racks} for racks in (4, 1, 2)]
    swept = rackemu.sweep(CODES, points, jobs=1)
    (by_racks,), (by_workers,) = swept.figure().axes, swept.figure("workers").axes
    assert lines(by_racks)["mds"] == [[1, 6], [2, 3], [4, 1.5]]
    assert lines(by_workers) == {"uncoded": [[3, 4], [6, 2], [12, 1]], "mds": [[3, 6], [6, 3], [12, 1.5]]}


def test_a_zero_stays_on_a_logarithmic_axis():
    overheads = {"job.task_overhead": ["0 s", "1 ms", "10 ms", "100 ms"]}
    (axes,) = rackemu.sweep(CODES, overheads, jobs=1).figure().axes
    assert axes.get_xscale() == "symlog" and axes.get_xlim()[0] < 0


def test_the_users_axes_get_every_line_and_keep_their_style(grid):
    figure = Figure()
    axes = figure.add_subplot(title="mine")
    assert grid.figure(ax=axes) is figure and axes.get_title() == "mine"
    assert lines(axes)["mds, job.work = 1 min"] == [[2, 30], [3, 20], [4, 15]]
    assert axes.xaxis.label.get_fontsize() == matplotlib.rcParams["font.size"]
    assert len({line.get_marker() for line in axes.lines if line.get_label()[0] != "_"}) == 4


def test_a_ccdf_counts_the_later_trials_and_the_failed(jittery):
    (axes,) = with_samples(jittery, [3.0, None, 1.0, 2.0]).figure().axes
    assert lines(axes)["uncoded"] == [[1, 1], [1, 0.75], [2, 0.5], [3, 0.25], [3, 0.25]]
    assert axes.get_yscale() == "log"


def test_a_long_ccdf_keeps_its_slowest_trials(jittery):
    (series,) = ccdf_plot(with_samples(jittery, list(range(1, 100_001)))).series
    assert len(series.x) <= 2001 and list(series.x[-50:]) == list(range(99_951, 100_001))


def test_a_ccdfs_band_is_the_exact_binomial_one_and_needs_independent_trials(jittery, race):
    low, high = ccdf_plot(jittery).series[0].interval
    for done in (0, 10, 40):
        assert (low[done], high[done]) == pytest.approx(binomtest(40 - done, 40).proportion_ci())
    bursts = replace(jittery, scenario={"stragglers": {"delay": [{"dist": "share", "burst": 5}]}})
    assert ccdf_plot(race).series[0].interval is ccdf_plot(bursts).series[0].interval is None


def test_a_mean_has_its_interval(jittery):
    (bars,) = jittery.figure("redundancy").axes[0].collections
    assert bars.get_segments()[0][:, 1] == pytest.approx(jittery.best.total_s.ci95)


def test_work_against_traffic(wired):
    (axes,) = wired.figure("traffic").axes
    assert axes.get_xlabel() == "cross-rack traffic (kB)"
    assert lines(axes)["=1+1"] == [pytest.approx([wired["=1+1"].cross_rack_bytes / 1000, 10 / 6], rel=1e-5)]
    assert "hollow marker: some trials failed" in [text.get_text() for text in axes.figure.legends[0].texts]


def test_a_figure_with_no_points_says_why(jittery):
    assert "p99 needs 300" in jittery.figure("redundancy", "p99").axes[0].texts[0].get_text()


def test_a_pdf_is_one_column_wide_with_truetype_fonts(wired):
    figure = wired.figure()
    figure.savefig(pdf := BytesIO(), format="pdf")
    assert b"/FontFile2" in pdf.getvalue() and b"/Type3" not in pdf.getvalue()
    assert re.search(rb"/MediaBox \[ 0 0 237.6 ", pdf.getvalue()) and matplotlib.rcParams["pdf.fonttype"] == 3
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_export_writes_each_format(cli, race, tmp_path):
    race.save(tmp_path)
    words = "--ccdf", tmp_path / "a.pdf", "--redundancy", tmp_path / "b.SVG", "--traffic", tmp_path / "c.png"
    assert cli("export", tmp_path, *words)[0] == 0
    assert [path.read_bytes()[:4] for path in words[1::2]] == [b"%PDF", b"<?xm", b"\x89PNG"]
    assert "must end in .png" in cli("export", tmp_path, "--ccdf", tmp_path / "a.txt")[2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda race, grid: race.figure("cddf"), "did you mean"),
        (lambda race, grid: race.figure("ccdf", "p99"), "takes no y"),
        (lambda race, grid: race.to_polars("trial"), 'did you mean "trials"'),
        (lambda race, grid: grid.figure("scheme.k"), 'did you mean "scheme.mds.k"'),
        (lambda race, grid: grid.figure(y="p999"), 'did you mean "p99"'),
        (lambda race, grid: grid.figure(where={"seed": 1}), 'does not vary "seed"'),
        (lambda race, grid: grid.figure(where={"scheme.mds.k": 9}), "no valid point has scheme.mds.k = 9"),
        (lambda race, grid: rackemu.sweep(CODES, {"seed": [1]}, save="x", format="jpg"), 'no format "jpg"'),
    ],
)
def test_refusals(race, grid, call, message):
    with pytest.raises(rackemu.InputError, match=message):
        call(race, grid)


def test_the_terminals_axis_is_spaced_by_value():
    assert list(axis_of("k", [10, 20, 50]).shares().values()) == [0, 0.25, 1]
    assert list(axis_of("k", [0, 1, 10, 100]).shares().values()) == pytest.approx([0, 1 / 3, 2 / 3, 1])
