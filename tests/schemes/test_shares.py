import pytest
from builders import tables

import rackemu
from rackemu.runs.running import as_scenario
from rackemu.scenario import parse_scenario
from rackemu.tuning.constraints import Constraints
from rackemu.tuning.space import Space


def resolved(scheme, **settings):
    return parse_scenario(tables(scheme, **settings)).tables()["scheme"][0]


@pytest.mark.parametrize("kind", ["mds", "polynomial"])
@pytest.mark.parametrize(
    ("share", "k"), [("75%", 12), (" 75 % ", 12), ("62,5%", 10), ("60 percent", 10), ("100%", 16), ("1%", 1)]
)
def test_k_is_the_nearest_count(kind, share, k):
    assert resolved({"kind": kind, "k": share}) == resolved({"kind": kind, "k": k})


def test_a_share_is_of_the_workers_in_use():
    assert resolved({"kind": "mds", "k": "50%", "workers": 12})["k"] == 6


def test_inner_is_a_share_of_each_rack():
    table = resolved({"kind": "hierarchical", "inner": "50%", "outer": "66%"}, racks=3, workers=[4, 5, 8])
    assert (table["inner"], table["outer"]) == ([2, 3, 4], 2)


def test_a_product_codes_share_is_of_each_axis():
    assert resolved({"kind": "product", "n": [2, 8], "k": [2, "75%"]})["k"] == [2, 6]


def test_shares_follow_the_cluster_of_a_scenario_that_is_already_resolved():
    schemes = [
        {"kind": "mds", "k": "75%"},
        {"kind": "hierarchical", "inner": "75%", "outer": "50%"},
        {"kind": "product", "k": "75%"},
    ]
    values = {"cluster.racks": [2, 8]}
    swept = rackemu.sweep(as_scenario(tables(*schemes)), values, {"cluster.workers": 8}, jobs=1)
    small, large = (point.result.scenario["scheme"] for point in swept.points)
    assert [small[0]["k"], small[1]["outer"], small[2]["n"], small[2]["k"]] == [12, 1, 4, 3]
    assert [large[0]["k"], large[1]["outer"], large[2]["n"], large[2]["k"]] == [48, 4, 8, 6]


@pytest.mark.parametrize("scheme", [{"kind": "mds", "k": "75%"}, {"kind": "product", "k": "75%"}])
def test_the_tuner_moves_on_from_a_share(scheme):
    scenario = parse_scenario(tables(scheme))
    near = Space(scenario, Constraints("mean", 0, None, [])).near(scenario.scheme[0], 0)
    assert len({one.k for one in near}) > 1


@pytest.mark.parametrize(
    ("k", "message"),
    [
        ("120%", 'k = "120%": a share must be above 0% and at most 100%'),
        ("0%", "above 0%"),
        (0.8, 'a share in quotes: "80%"'),
        ("most", 'or a share such as "80%"'),
        ("12", "a whole number, without quotes"),
    ],
)
def test_a_bad_share_is_refused(k, message):
    with pytest.raises(rackemu.InputError, match=message):
        resolved({"kind": "mds", "k": k})
