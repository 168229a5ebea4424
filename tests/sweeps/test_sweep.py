import csv
import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
import tomli_w
from builders import delays, tables

import rackemu
from rackemu.runs.experiment import Experiment
from rackemu.runs.parallel.pool import WorkerPool
from rackemu.sweeps import store
from rackemu.sweeps.grid import grid_of
from rackemu.sweeps.sweeper import run_grid

BUNDLED = Path(__file__).parents[2] / "scenarios" / "sweep.toml"
# Only compute takes time: 12 s of work over the k workers whose results are needed.
BY_HAND = """
trials = 2
[cluster]
racks = 2
nic = "unlimited"
uplink = "unlimited"
speed = "unlimited"
[job]
kind = "matvec"
a = [120, 4]
work = "12 s"
[[scheme]]
name = "=code"
kind = "mds"
[sweep]
"""


@pytest.fixture
def by_hand(tmp_path):
    def write(lines):
        (tmp_path / "hand.toml").write_text(BY_HAND + lines)
        return tmp_path / "hand.toml"

    return write


@pytest.mark.parametrize(
    "lines",
    [
        '"cluster.workers" = [1, 3]\n"scheme.=code.k" = [2, 4]',
        'cluster.workers = [1, 3]\n[sweep.scheme."=code"]\nk = [2, 4]',
    ],
)
def test_a_grid_by_hand_with_one_invalid_point(cli, by_hand, lines):
    status, out, _ = cli("sweep", by_hand(lines), "--json")
    points = json.loads(out)["points"]
    assert status == 0
    assert [tuple(point["settings"].values()) for point in points] == [(1, 2), (1, 4), (3, 2), (3, 4)]
    assert [[s["total_s"]["mean"] for s in point["schemes"]] for point in points] == [[6], [], [6], [3]]
    assert "k = 4, but there are 2 workers" in points[1]["error"]


def test_the_report_and_the_saved_files(cli, by_hand, tmp_path):
    path = by_hand('"scheme.=code.k" = [2, 4, 9]')
    words = "--set", "cluster.workers=3", "--vary", "cluster.latency=1 ns,2 ns", "--save", tmp_path / "out"
    status, out, _ = cli("sweep", path, *words, "--format", "PDF")
    assert status == 0 and max(map(len, out.splitlines())) <= 80
    for text in (
        "invalid",
        "Mean against scheme.=code.k",
        "cluster.latency is not the bottleneck",
        "time is 3 s, for =code",
    ):
        assert text in out
    with (tmp_path / "out/sweep.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["mean_s"]) for row in rows[:4]] == pytest.approx([6, 6, 3, 3])
    assert rows[0]["scheme"] == "'=code" and "k = 9" in rows[5]["invalid"]
    assert {path.stem for path in tmp_path.glob("out/*.pdf")} == {
        "mean",
        "p99",
        "redundancy",
        "traffic",
        "fastest",
    }


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("", "nothing to sweep"),
        ('"cluster.workers" = 3', "needs a list"),
        ('"cluster.workers" = []', "needs a list"),
        ('"cluster.wrokers" = [1, 2]', 'did you mean "workers"'),
        ('"scheme.other.k" = [1, 2]', 'there is no "other"'),
        ("\n".join(f"k{n} = [1, 2]" for n in range(40)), "past the limit"),
    ],
)
def test_refusals(cli, by_hand, tmp_path, lines, message):
    status, _, err = cli("sweep", by_hand(lines))
    assert status == 2 and message in err
    assert not list(tmp_path.glob("cache/rackemu/*"))


def test_python_takes_ranges_and_arrays_and_holds_what_is_set():
    values = {"seed": range(2), "cluster.racks": np.arange(4, 6)}
    held = {"cluster.uplink": "1 Gbit/s", "scheme.two-level.inner": 4}
    swept = rackemu.sweep(BUNDLED, values, held, trials=2)
    assert swept.axes == {"seed": [0, 1], "cluster.racks": [4, 5]}
    alone = rackemu.run(BUNDLED, held | {"cluster.racks": 5}, trials=2, seed=1)
    assert swept.points[-1].result.schemes == alone.schemes


def test_a_scheme_whose_keys_are_not_varied_runs_once(monkeypatch):
    ran, finished = [], Experiment.finished
    monkeypatch.setattr(
        Experiment, "finished", lambda e, s, n: ran.append(e.scenario.scheme[s].name) or finished(e, s, n)
    )
    held = {"cluster.uplink": "1 Gbit/s"}
    swept = rackemu.sweep(BUNDLED, {"scheme.two-level.inner": [3, 4, 5]}, held, trials=2, jobs=1)
    assert (ran.count("uncoded"), ran.count("two-level")) == (2, 6)
    assert swept.points[-1].result.schemes == rackemu.run(BUNDLED, held, trials=2).schemes


def test_a_tie_is_still_one_when_its_point_is_reused(tmp_path):
    schemes = {"kind": "uncoded", "name": "a"}, {"kind": "uncoded", "name": "b"}
    grid = grid_of(tables(*schemes), {"scheme.b.split": [[1, 1], None]}, {"job.work": "16 s"})
    for reused in (0, 2):
        swept = run_grid(grid, WorkerPool(1), tmp_path / "store")
        assert swept.reused == reused
        assert [point.result.too_close_to_call for point in swept.points] == [False, True]


def test_points_from_other_code_are_not_reused(tmp_path, monkeypatch):
    grid = grid_of(tables({"kind": "uncoded"}), {"seed": [1]}, {"trials": 1})
    assert [run_grid(grid, WorkerPool(1), tmp_path / "store").reused for _ in range(2)] == [0, 1]
    (tmp_path / "__init__.py").write_text("# the same version, edited")
    monkeypatch.setattr(store, "_PACKAGE", tmp_path)
    monkeypatch.setattr(store, "_build", store._build.__wrapped__)
    assert run_grid(grid, WorkerPool(1), tmp_path / "store").reused == 0


def test_vary_keeps_a_list_whole_among_bare_words(cli, by_hand):
    path = by_hand('"scheme.=code.k" = [2]')
    _, out, _ = cli("sweep", path, "--set", "cluster.workers=1", "--vary", "job.a=no.npy,[60, 4]", "--json")
    assert json.loads(out)["axes"]["job.a"] == ["no.npy", [60, 4]]


def test_many_schemes_fit_80_columns_and_a_tie_has_no_winner(cli, by_hand):
    twins = "".join(f'[[scheme]]\nname = "a-long-name-{n}"\nkind = "uncoded"\n' for n in range(6))
    path = by_hand(f'"cluster.workers" = [1, 0]\nseed = [1, 2, 3]\n"scheme.0.k" = [2]\n{twins}')
    status, out, _ = cli("sweep", path)
    means, words = out.partition("critical path")[0], " ".join(out.split())
    assert status == 0 and max(map(len, out.splitlines())) <= 80
    assert all(f"a-long-name-{n}" in means for n in range(6)) and "=code?" in means
    assert words.count("Invalid") == 1 and "Invalid at 3 points with cluster.workers = 0:" in words
    assert words.startswith("The best schemes are too close to call at 3 points.")


def test_changed_keys_and_files_are_never_mixed_with_old_points(tmp_path):
    def swept(**settings):
        job = {"kind": "matvec", "a": str(tmp_path / "a.npy")}
        source = {"delay": {"trace": str(tmp_path / "delays.csv")}}
        scenario = tables({"file": str(tmp_path / "mine.py")}, job=job, stragglers=source, **settings)
        result = run_grid(grid_of(scenario, {"seed": [1, 2]}, {}), WorkerPool(1), tmp_path / "store")
        return result.reused, result.points[0].result.best.total_s.mean

    code = "from rackemu.schemes.uncoded import Uncoded\nclass Mine(Uncoded):\n    kind: str = 'mine'\n"
    (tmp_path / "mine.py").write_text(code)
    np.save(tmp_path / "a.npy", np.ones((20, 3)))
    delays(tmp_path, [1])
    assert [swept(), swept(), swept(racks=3)] == [(0, 1), (2, 1), (0, 1)]
    delays(tmp_path, [2])
    assert swept() == (0, 2)
    np.save(tmp_path / "a.npy", np.zeros((20, 3)))
    assert swept() == (0, 2)
    (tmp_path / "mine.py").write_text(f"{code}# edited\n")
    assert [swept(), swept()] == [(0, 2), (2, 2)]


def test_points_share_measured_timings_even_after_a_resume(tmp_path):
    def means(seeds):
        grid = grid_of(tables({"kind": "uncoded"}, cluster__speed="measured"), {"seed": seeds}, {})
        return {p.result.best.total_s.mean for p in run_grid(grid, WorkerPool(1), tmp_path / "store").points}

    assert len(means([1, 2]) | means([3])) == 1


def test_a_damaged_store_is_named(cli, tmp_path):
    (tmp_path / "points.sqlite").write_text("not a database" * 100)
    status, _, err = cli("sweep", BUNDLED, "--save", tmp_path)
    assert status == 2 and "points.sqlite is damaged" in err


def test_a_killed_sweep_leaves_no_process_and_resumes_to_the_same_numbers(cli, tmp_path):
    def stored():
        for path in tmp_path.glob("cache/rackemu/*.sqlite"):
            with closing(sqlite3.connect(path)) as database, suppress(sqlite3.OperationalError):
                return database.execute("SELECT count(*) FROM kept").fetchone()[0]
        return 0

    words = ["sweep", str(BUNDLED), "--json", "--vary", "seed=1,2,3,4", "--trials", "8"]
    process = subprocess.Popen(
        [sys.executable, "-m", "rackemu", *words, "--jobs", "2"], stderr=subprocess.DEVNULL
    )
    while stored() < 3 and process.poll() is None:
        time.sleep(0.005)
    children = psutil.Process(process.pid).children()
    process.kill()
    process.wait()
    resumed, fresh = (json.loads(cli(*words, "--jobs", 1)[1]) for _ in range(2))
    assert 3 <= resumed["reused"] < 32 and fresh["reused"] == 0
    assert resumed["points"] == fresh["points"]
    assert not list(tmp_path.glob("cache/rackemu/*"))
    _, alive = psutil.wait_procs(children, timeout=5)
    assert len(children) >= 2 and all(child.status() == psutil.STATUS_ZOMBIE for child in alive)


OWN_SCHEME = """
from rackemu.schemes.uncoded import Uncoded
from sweep_helpers import outer

class Mine(Uncoded):
    kind: str = "mine"

    def resolved(self, job, cluster):
        return {}

    def build(self, plan):
        Uncoded(split=(outer.TASKS, 1)).build(plan)
"""


@pytest.fixture
def with_imports(tmp_path, monkeypatch):
    """A scenario whose scheme imports a module, which imports the file that says how many tasks there are."""
    monkeypatch.syspath_prepend(tmp_path)
    (package := tmp_path / "sweep_helpers").mkdir()
    (package / "outer.py").write_text("from .inner import TASKS")
    (package / "inner.py").write_text("TASKS = 2")
    (tmp_path / "mine.py").write_text(OWN_SCHEME)
    yield tables({"file": str(tmp_path / "mine.py")}, sweep={"seed": [1, 2]}), package / "inner.py"
    for name in ("sweep_helpers", "sweep_helpers.outer", "sweep_helpers.inner"):
        sys.modules.pop(name, None)


def stored_sweep(scenario, path, progress=None):
    return run_grid(grid_of(scenario, {}, {}), WorkerPool(1), path, progress)


def test_points_are_not_reused_once_an_imported_module_changed(with_imports, tmp_path):
    scenario, module = with_imports
    assert [stored_sweep(scenario, tmp_path / "store").reused for _ in range(2)] == [0, 2]
    module.write_text("TASKS = 10")
    assert [point.result.best.workers for point in stored_sweep(scenario, tmp_path / "store").points] == [
        10,
        10,
    ]


def test_it_stops_if_an_input_changes_meanwhile(with_imports, tmp_path):
    scenario, module = with_imports
    with pytest.raises(rackemu.InputError, match=r"inner\.py changed during the sweep"):
        stored_sweep(scenario, tmp_path / "store", lambda *_: module.write_text("TASKS = 10"))


def test_a_point_whose_k_was_lowered_says_so(cli, saved):
    job = {"a": [2000, 1500], "b": [2000, 1500], "arithmetic": "none"}
    keys = {"cluster__nic": "25 Gbit/s", "cluster__speed": "10 GFLOP/s", "racks": 6, "workers": 6}
    scenario = tables({"kind": "mds", "k": 25}, job=job, sweep={"scheme.mds.k": [28, 29]}, **keys)
    words = " ".join(cli("sweep", saved(tomli_w.dumps(scenario), "k.toml"))[1].split())
    assert "mds with scheme.mds.k = 29: the job is cut 7 x 4" in words and "k = 28: the job" not in words
