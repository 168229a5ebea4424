"""The cluster's graph, its routes, and topologies from files."""

import json

import networkx as nx
import pytest
from builders import outcome, tables

import rackemu
from rackemu.scenario import parse_scenario

# Two workers, each with a result of 1 MB to send at once.
JOB = {"kind": "matvec", "a": [250_000, 1], "preloaded": "all"}


def two_spines():
    graph = nx.Graph()
    graph.add_node("leaf", workers=2)
    graph.add_edge("master", "border", rate="100 MB/s")
    for spine in ("spine0", "spine1"):
        graph.add_edge("leaf", spine, rate="1 MB/s", latency="1 ms")
        graph.add_edge(spine, "border", rate="100 MB/s")
    return graph


def from_file(graph, path, **cluster):
    if path.suffix == ".json":
        path.write_text(json.dumps(nx.node_link_data(graph, edges="links")))
    else:
        nx.write_graphml(graph, path)
    return {"cluster": {"topology": str(path), "speed": "unlimited", **cluster}, "job": JOB}


@pytest.mark.parametrize("name", ["t.graphml", "t.json"])
def test_equal_cost_paths_share_the_flows(tmp_path, name):
    got = outcome({"kind": "uncoded"}, **from_file(two_spines(), tmp_path / name, nic="10 MB/s"))
    assert got.total_s == pytest.approx(1.001) and got.cross_rack_bytes == pytest.approx(2e6)


def test_workers_drawn_one_by_one_keep_their_links_in_natural_order(tmp_path):
    graph = nx.MultiGraph()
    graph.add_node("boss", role="Master")
    graph.add_edge("boss", "core", bandwidth="100 MB/s")
    for name, tor, rate in (("w10", "tor10", "0.5 MB/s"), ("w2", "tor2", "4 MB/s")):
        graph.add_node(name, role="worker")
        graph.add_edge(name, tor, rate=rate)
        graph.add_edges_from([(tor, "core")] * 2, rate="1 MB/s")  # bonded
    settings = from_file(graph, tmp_path / "t.graphml")
    cluster = parse_scenario(tables(**settings)).racks
    assert [cluster.capacities[link] for link in cluster.route(0, cluster.master)[0]] == [4e6, 2e6, 1e8]
    assert outcome({"kind": "uncoded"}, **settings).total_s == pytest.approx(2)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda graph: graph.add_node("island"), "cannot reach the master"),
        (lambda graph: graph.add_edge("Leaf", "border", rate="1 MB/s"), "differ only in spelling"),
        (lambda graph: graph.remove_node("master"), "exactly one node"),
        (lambda graph: graph.add_edge("leaf", "border"), "needs a rate"),
        (lambda graph: graph.add_edge("leaf", "border", rate=10), "needs a unit"),
        (lambda graph: graph.add_node("leaf", workers=0), "no workers"),
        (lambda graph: graph.add_node("leaf", workers=10**9), "past the limit"),
    ],
)
def test_a_bad_topology(tmp_path, spoil, message):
    graph = two_spines()
    spoil(graph)
    with pytest.raises(rackemu.InputError, match=f"t.json: .*{message}"):
        parse_scenario(tables(**from_file(graph, tmp_path / "t.json", nic="1 MB/s")))


def test_routes_are_the_graphs_shortest_paths():
    pods = {
        "cluster__racks_per_pod": 2,
        "cluster__pod_uplink": ["3 MB/s", "5 MB/s"],
        "cluster__latency": "1 s",
    }
    links = {"cluster__nic": ["1 MB/s", "2 MB/s", "4 MB/s"], "cluster__uplink": "7 MB/s"}
    cluster = parse_scenario(tables(racks=3, workers=[2, 1, 1], **pods, **links)).racks
    names = [*(f"worker {i}" for i in range(4)), *(f"submaster {i}" for i in range(3)), "master"]
    for source, a in enumerate(names):
        for target, b in enumerate(names[:source]):
            edges = list(nx.utils.pairwise(nx.shortest_path(cluster.graph, a, b)))
            route, latency_s = cluster.route(source, target)
            assert list(cluster.capacities[list(route)]) == [
                cluster.graph.edges[edge]["rate"] for edge in edges
            ]
            assert latency_s == len(edges)


def test_a_cable_between_two_tors_is_slowed_once(tmp_path):
    graph = nx.Graph()
    graph.add_nodes_from(["t0", "t1"], workers=1)
    graph.add_edge("master", "t0", rate="unlimited")
    graph.add_edge("t0", "t1", rate="1 MB/s")
    settings = from_file(graph, tmp_path / "t.json", nic="unlimited")
    assert outcome(
        {"kind": "uncoded"}, **settings, stragglers={"uplink_slowdown": 2}
    ).total_s == pytest.approx(2)


def graphml(tmp_path, nodes, edges, direction="undirected"):
    ends = [pair.split("-") for pair in edges.split()]
    (tmp_path / "t.graphml").write_text(
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
        '<key id="r" for="edge" attr.name="rate" attr.type="string"><default>1 MB/s</default></key>'
        '<key id="w" for="node" attr.name="workers" attr.type="int"/>'
        f'<graph edgedefault="{direction}"><node id="master"/>'
        f'<node id="a"><data key="w">2</data></node>{nodes}'
        + "".join(f'<edge id="e{at}" source="{a}" target="{b}"/>' for at, (a, b) in enumerate(ends))
        + "</graph></graphml>"
    )
    cluster = {"topology": str(tmp_path / "t.graphml"), "nic": "1 MB/s"}
    return parse_scenario({"cluster": cluster, "job": JOB}).racks


def test_graphml_that_is_nested_mistyped_or_drawn_both_ways(tmp_path):
    pod = '<node id="pod"><graph><node id="b"><data key="w">3</data></node></graph></node>'
    assert graphml(tmp_path, pod, "master-a a-pod pod-b").rack_sizes == (2, 3)
    with pytest.raises(rackemu.InputError, match='an edge names "aa"'):
        graphml(tmp_path, "", "master-a a-aa")
    assert graphml(tmp_path, "", "master-a a-master", "directed").graph.edges["master", "a"]["rate"] == 1e6
