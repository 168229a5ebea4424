"""A layout from a GraphML or node-link file."""

import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import networkx as nx

from rackemu import limits, units
from rackemu.cluster.keys import ClusterKeys
from rackemu.cluster.layout import Cable, Layout, Nodes, Rack
from rackemu.errors import InputError, about, suggestion
from rackemu.keys import one_each
from rackemu.names import natural_key

_ROLES = ("master", "submaster", "worker", "switch")
_RATE_NAMES = ("rate", "bandwidth", "capacity")


def layout_from_file(path: Path, keys: ClusterKeys) -> Layout:
    with about(f"topology {path}"):
        return _layout(_read(path), keys)


def _read(path: Path) -> nx.MultiGraph:
    if not path.is_file():
        raise InputError("no such file")
    if path.stat().st_size > limits.TOPOLOGY_BYTES:
        raise InputError(f"larger than the limit of {limits.TOPOLOGY_BYTES // 2**20} MiB")
    try:
        if path.suffix.lower() == ".json":
            data = json.loads(path.read_bytes())
            graph = nx.node_link_graph(data, edges="links" if "links" in data else "edges")
            declared = len(data["nodes"])
        else:
            graph, declared = _graphml(path)
    except Exception as error:  # networkx lets its parsers' many error types through
        raise InputError(f"expected GraphML, or node-link JSON in a .json file ({error})") from None
    if len(graph) > declared:
        raise InputError(f'an edge names "{list(graph)[declared]}", which is not among the nodes')
    spellings: dict[str, object] = {}
    for node in graph:
        if (other := spellings.setdefault(str(node).strip().casefold(), node)) != node:
            raise InputError(f'the nodes "{other}" and "{node}" differ only in spelling')
    for kind, tables in (("node", graph.nodes.values()), ("edge", graph.edges.values())):
        for table in tables:
            given = graph.graph.get(f"{kind}_default", {}) | table
            table.update({str(key).lower(): value for key, value in given.items()})
    return nx.relabel_nodes(_undirected(graph), str)


def _graphml(path: Path) -> tuple[nx.Graph, int]:
    """With nested graphs flattened, which networkx would drop; and how many nodes it declares."""
    root = ElementTree.parse(path).getroot()
    top, *nested = root.findall(".//{*}graph")
    for graph in nested:
        for member in [*graph.findall("{*}node"), *graph.findall("{*}edge")]:
            graph.remove(member)
            top.append(member)
    declared = {node.get("id") for node in top.findall("{*}node")}
    return nx.parse_graphml(ElementTree.tostring(root, "unicode")), len(declared)


def _undirected(graph: nx.Graph) -> nx.MultiGraph:
    """An edge that is drawn both ways is one link."""
    drawn = nx.MultiDiGraph(graph) if graph.is_directed() else nx.MultiGraph(graph)
    links, seen = nx.MultiGraph(), set()
    links.add_nodes_from(drawn.nodes(data=True))
    for a, b, attributes in drawn.edges(data=True):
        if graph.is_directed() and (b, a) in seen:
            there, back = (
                sorted(_link(f'the edge "{a}" - "{b}"', one, 0.0) for one in edges.values())
                for edges in (drawn[a][b], drawn[b][a])
            )
            if there != back:
                raise InputError("links are full duplex, so the two directions of an edge cannot differ")
        else:
            seen.add((a, b))
            links.add_edges_from([(a, b, attributes)])
    return links


def _layout(drawn: nx.MultiGraph, keys: ClusterKeys) -> Layout:
    graph = nx.Graph()
    graph.add_nodes_from(drawn.nodes(data=True))
    for a, b, attributes in drawn.edges(data=True):
        rate, latency_s = _link(f'the edge "{a}" - "{b}"', attributes, keys.latency)
        bonded = graph.edges[a, b]["rate"] if graph.has_edge(a, b) else 0.0
        graph.add_edge(a, b, rate=rate + bonded, latency_s=latency_s)
    roles = {node: _role(node, attributes) for node, attributes in graph.nodes(data=True)}
    if list(roles.values()).count("master") != 1:
        raise InputError('exactly one node must be named "master" or have role = "master"')
    if not nx.is_connected(graph):
        raise InputError("some nodes cannot reach the master")

    hosts: dict[tuple[str, str], list[Nodes]] = {}
    for node in sorted(graph, key=natural_key):
        if roles[node] != "switch":
            if graph.degree[node] != 1 or roles[switch := next(iter(graph[node]))] != "switch":
                raise InputError(f'the {roles[node]} "{node}" must have one edge, to a switch')
            edge = graph.edges[node, switch]
            hosts.setdefault((switch, roles[node]), []).append(Nodes(1, edge["rate"], edge["latency_s"]))
    switches = nx.Graph(graph)
    switches.remove_nodes_from(node for node in graph if roles[node] != "switch")
    sizes = {node: _rack_size(node, switches.nodes[node]) for node in sorted(switches, key=natural_key)}
    tors = [node for node, size in sizes.items() if size or (node, "worker") in hosts]
    if not tors:
        raise InputError('no workers: set workers = N on each rack switch, or add nodes with role = "worker"')
    if not keys.nic and any(sizes.values()):
        raise InputError("a switch has workers = N, so cluster.nic must give the rate of their links")

    racks = []
    for tor, nic in zip(tors, one_each("nic", keys.nic or (0.0,), len(tors), "racks")):
        workers = hosts.get((tor, "worker"), [])
        if sizes[tor]:
            workers.append(Nodes(sizes[tor], nic, keys.latency))
        like_a_worker = max(workers, key=lambda group: group.rate)._replace(number=1)
        racks.append(Rack(tor, workers, hosts.get((tor, "submaster"), [like_a_worker])[0]))
    master_switch = next(switch for switch, role in hosts if role == "master")
    master = hosts[master_switch, "master"][0]
    cables = {(a, b): Cable(edge["rate"], edge["latency_s"]) for a, b, edge in switches.edges(data=True)}
    paths = nx.shortest_path(switches, master_switch) if nx.is_tree(switches) else {}
    return Layout(cables, paths, racks, master_switch, master._replace(rate=keys.master_nic or master.rate))


def _role(node: str, attributes: dict[str, Any]) -> str:
    role = str(attributes.get("role", "master" if node.lower() == "master" else "switch")).strip().lower()
    if role in ("tor", "leaf", "spine", "pod", "core"):
        return "switch"
    if role not in _ROLES:
        raise InputError(f'node "{node}" has role = "{role}"; {suggestion(role, _ROLES)}')
    return role


def _rack_size(node: str, attributes: dict[str, Any]) -> int:
    size = str(attributes.get("workers", 0)).strip().removesuffix(".0")
    if not size.isdecimal() or len(size) > 12:
        raise InputError(f'node "{node}" has workers = {size}, which is not a count')
    return int(size)


def _link(name: str, attributes: dict[str, Any], default_latency_s: float) -> tuple[float, float]:
    rate = next((attributes[key] for key in _RATE_NAMES if key in attributes), None)
    if rate is None:
        raise InputError(f'{name} needs a rate, such as rate = "10 Gbit/s"')
    latency = attributes.get("latency")
    with about(name):
        return units.RATE.parse(rate), default_latency_s if latency is None else units.TIME.parse(latency)
