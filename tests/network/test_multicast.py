"""Each strategy against times derived by hand. The chunk is 1 MB, so a 1 MB/s link carries it in 1 s."""

import json

import pytest
from builders import experiment, outcome, tables

from rackemu.network.multicast import GammaTable, strategy_of
from rackemu.runs.gamma import delivery_s, gamma
from rackemu.scenario import parse_scenario

LINKS = {"cluster__nic": "1 MB/s", "cluster__uplink": "1 MB/s"}
# Eight workers in two racks all need the 1 MB of x, and then answer in no time to speak of.
BROADCAST = {
    "racks": 2,
    "workers": 4,
    "job": {"kind": "matvec", "a": [8, 125_000], "preloaded": "a"},
    **LINKS,
}


def cluster(**settings):
    return parse_scenario(tables(racks=2, workers=4, **LINKS | settings)).racks


@pytest.mark.parametrize(
    ("strategy", "seconds", "links_waited"),
    [
        ("unicast", 8, 3),  # eight copies share the master's NIC
        ("relay", 2 + 4, 3 + 2),  # two copies leave the master, then four leave each submaster
        ("tree", 2 + 2, 3 + 3 + 2 + 2),  # two sends in turn across racks, then two rounds inside the last
        ("chain", 1, 3 + 3 * 2 + 4 + 3 * 2),  # no link is crossed twice
        ("switch", 1, 3),
        ("log", 1 + 3, 3),
        (GammaTable(gamma=[(4, 2.0), (12, 3.0)]), 2.5, 3),
    ],
)
def test_eight_receivers_in_two_racks(strategy, seconds, links_waited):
    racks = cluster(cluster__latency="1 ms")
    took_s = delivery_s(racks, strategy_of(strategy), racks.master, range(8), 1e6)
    assert took_s == pytest.approx(seconds + links_waited * 1e-3, rel=1e-12)
    assert gamma(cluster(), strategy_of(strategy), racks.master, range(8), 1e6) == pytest.approx(seconds)


def test_relay_goes_straight_to_a_lone_receiver():
    racks = cluster()
    assert delivery_s(racks, strategy_of("relay"), racks.master, [0, 4], 1e6) == pytest.approx(2)


def test_the_papers_model_loads_no_uplink():
    racks = cluster(cluster__uplink="1 B/s")
    assert delivery_s(racks, strategy_of("log"), racks.master, range(4), 1e6) == pytest.approx(3)


def test_a_gamma_table_starts_at_one_and_runs_on():
    table = GammaTable(gamma=[(3, 2.0), (5, 2.5)])
    assert [table(m) for m in (1, 2, 3, 4, 9)] == [1, 1.5, 2, 2.25, 3.5]


@pytest.mark.parametrize(
    ("strategy", "victim", "at_s", "distribute_s"),
    [
        # Submaster 0 dies half way through relaying; the master then sends its four workers a copy each.
        ("relay", {"rack": 0, "submaster": True}, 4, 4 + 4),
        # Dead from the start: four direct copies and one for the other submaster, which then relays four.
        ("relay", {"rack": 0, "submaster": True}, 0, 5 + 4),
        # Worker 4 heads rack 1 and dies while receiving. The master starts over: at 1.5 s rack 1 has it, at
        # 2.5 s rack 0, whose head then needs two rounds.
        ("tree", {"worker": 4}, 0.5, 0.5 + 2 + 2),
        # The chain closes round the dead worker, and the others keep the half that they have.
        ("chain", {"worker": 1}, 0.5, 1),
        ("switch", {"worker": 1}, 0.5, 1),
        # Its share is freed at once: 4 s at an eighth, then the other half at a seventh.
        ("unicast", {"worker": 1}, 4, 4 + 3.5),
    ],
)
def test_the_source_sends_past_a_dead_node(strategy, victim, at_s, distribute_s):
    fault = [{"kind": "crash", "at": f"{at_s} s", **victim}]
    k = 8 if "submaster" in victim else 7
    got = outcome(
        {"kind": "mds", "k": k}, **BROADCAST, cluster__multicast=strategy, fault=fault, job__arithmetic="none"
    )
    assert got.total_s == pytest.approx(distribute_s, abs=1e-3)


def test_a_send_window_of_one_sends_in_turn():
    run = experiment({"kind": "uncoded"}, **BROADCAST, cluster__multicast="unicast", cluster__send_window=1)
    spans = run.timeline(0, 0).spans
    assert spans["end_s"][spans["size_bytes"] == 1e6] == pytest.approx(range(1, 9))


def test_the_command_draws_every_strategy(cli, tmp_path):
    status, out, _ = cli(
        "multicast", "scenarios/multicast.toml", "--json", "--size", "1GB", "--plot", tmp_path / "g.png"
    )
    curves = json.loads(out)["strategies"]
    at_100 = {name: curve[-1]["gamma"] for name, curve in curves.items()}
    # Ten racks of ten: relay is 10 + 10, and a tree takes 4 rounds across racks and 4 inside.
    expected = {"unicast": 100, "relay": 20, "tree": 8, "chain": 1, "switch": 1, "log": 7.644}
    assert status == 0 and at_100 == pytest.approx(expected, rel=0.01)
    assert (tmp_path / "g.png").read_bytes().startswith(b"\x89PNG")
    assert "unicast" in cli("multicast", "scenarios/multicast.toml")[1]
