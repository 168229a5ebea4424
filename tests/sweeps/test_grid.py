import json
import tomllib

import numpy as np
import pytest
from builders import tables

import rackemu
from rackemu.sweeps import store
from rackemu.sweeps.grid import grid_of

RACKS_AND_K = [{"cluster.racks": 2, "scheme.mds.k": 4}, {"cluster.racks": 3, "scheme.mds.k": 6}]


def settings(text, values=(), held=()):
    return grid_of(tomllib.loads(text), values or {}, dict(held)).settings()


@pytest.mark.parametrize(
    "text",
    [
        "[sweep]\npoints = [{cluster.racks = 2, scheme.mds.k = 4}, {cluster.racks = 3, scheme.mds.k = 6}]",
        '[[sweep.Points]]\n"cluster.racks" = 2\nscheme.mds.k = 4\n'
        '[[sweep.Points]]\n"scheme.mds.k" = 6\nCluster.Racks = 3',
    ],
)
def test_listed_points_in_any_spelling(text):
    assert settings(text) == RACKS_AND_K


def test_listed_points_meet_each_value_of_the_other_keys():
    found = settings("[sweep]\nseed = [7, 8]\ncluster.racks = [9]", RACKS_AND_K)
    assert [tuple(point.values()) for point in found] == [(2, 4, 7), (2, 4, 8), (3, 6, 7), (3, 6, 8)]


def test_a_key_that_is_set_or_varied_leaves_the_points():
    text = "[sweep]\npoints = [{ a = 1, b = 1 }, { a = 1, b = 2 }, { a = 2, b = 3 }]"
    assert settings(text, held={"b": 5}) == [{"a": 1}, {"a": 2}]
    assert settings(text, {"B": [5]}) == [{"a": 1, "B": 5}, {"a": 2, "B": 5}]


def test_a_distribution_in_a_point_is_one_value():
    text = '[sweep]\npoints = [{ stragglers.delay = { dist = "pareto" } }, { stragglers.delay.mean = "1 s" }]'
    assert settings(text) == [{"stragglers.delay": {"dist": "pareto"}}, {"stragglers.delay.mean": "1 s"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[sweep]]\nseed = 1", r"write \[\[sweep.points\]\]"),
        ("[sweep]\npoints = [1, 2]", "each point must be a table"),
        ("[sweep]\npoints = []", "needs a list"),
        ("[sweep]\npoints = [{}]", "nothing to sweep"),
        ("[sweep]\nseed = [1]\npoints = [{ seed = 2 }]", "also in a point"),
    ],
)
def test_bad_points_are_refused(text, message):
    with pytest.raises(rackemu.InputError, match=message):
        settings(text)


def test_a_huge_range_is_refused_before_it_is_listed():
    with pytest.raises(rackemu.InputError, match="past the limit"):
        settings("", {"seed": range(10**12)})


def test_the_command_runs_listed_points_and_blames_no_key_that_moves_with_another(cli, saved):
    path = saved(
        'trials = 1\n[cluster]\nracks = 2\nworkers = 2\nnic = "unlimited"\nuplink = "unlimited"\n'
        'speed = "unlimited"\n[job]\nkind = "matvec"\na = [120, 4]\nwork = "12 s"\n[[scheme]]\n'
        'kind = "uncoded"\n[sweep]\npoints = [{}, { cluster.racks = 4, job.work = "24 s" }]',
        "weak.toml",
    )
    points = json.loads(cli("sweep", path, "--json")[1])["points"]
    assert [point["schemes"][0]["total_s"]["mean"] for point in points] == [12 / 4, 24 / 8]
    status, out, _ = cli("sweep", path, "--against", "Job.Work")
    assert status == 0 and "Mean against job.work" in out and "bottleneck" not in out
    assert 'did you mean "job.work"' in cli("sweep", path, "--against", "job.wrok")[2]


def test_a_scheme_files_imports_are_listed_once_for_all_points(saved, monkeypatch):
    code = "from rackemu.schemes.uncoded import Uncoded\nclass Mine(Uncoded):\n    kind: str = 'mine'\n"
    path, walked = saved(code, "mine.py"), []
    monkeypatch.setattr(store, "imported_by", lambda file: walked.append(file) or {})
    swept = rackemu.sweep(tables({"file": str(path)}), [{"seed": seed} for seed in np.arange(3)], jobs=1)
    assert len(swept.points) == 3 and walked == [path.resolve()]
