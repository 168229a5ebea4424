"""Racks on one Linux machine: a network namespace for each node, a bridge for each switch, and tc's shaper.

It needs iproute2, and root or a user namespace. Everything is built inside a namespace of the benchmark's
own, so no packet can reach any other network, and all of it goes when the last process ends.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager

from rackemu.executor.clients import bare_scheduler, client_at, worker_process

QUEUE = "100ms"
_INSIDE = "RACKEMU_SHAPED_RACKS"
_CALLER = "10.78.0.1"


def enter_own_namespace():
    """Runs this script again with a network and a list of namespaces of its own."""
    if _INSIDE not in os.environ:
        as_root = ["--map-root-user"] if os.geteuid() else []
        command = ["unshare", *as_root, "--net", "--mount", sys.executable, *sys.argv]
        os.execvpe("unshare", command, os.environ | {_INSIDE: "1", "PATH": os.environ["PATH"] + ":/usr/sbin"})
    _run("mount -t tmpfs none /run", "ip link set lo up")


@contextmanager
def shaped_cluster(racks, workers, nic_mbit, uplink_mbit, master_mbit, tcp):
    """Gives the address of a scheduler, with a Dask worker for each worker, each submaster and the master.

    Orders and heartbeats have an unshaped network to themselves, as the emulator gives them no bandwidth.
    """
    switches = [f"tor{rack}" for rack in range(racks)]
    places = [(switch, nic_mbit) for switch in switches for _ in range(workers)]
    places += [*((switch, nic_mbit) for switch in switches), ("core", master_mbit)]
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        for bridge in ("core", "orders", *switches):
            _run(f"ip link add {bridge} type bridge", f"ip link set {bridge} up")
            stack.callback(_run, f"ip link del {bridge}")
        _run(f"ip addr add {_CALLER}/24 dev orders")
        for switch in switches:
            _run(f"ip link add {switch}up type veth peer name {switch}down")
            stack.callback(_run, f"ip link del {switch}up")
            _plug(f"{switch}up", switch, uplink_mbit)
            _plug(f"{switch}down", "core", uplink_mbit)
        address = stack.enter_context(bare_scheduler(_CALLER)).scheduler_address
        for node, (switch, mbit) in enumerate(places):
            name, host = f"node{node}", _add_node(node, switch, mbit, tcp)
            stack.callback(_run, f"ip link del d{node}", f"ip link del o{node}", f"ip netns del {name}")
            stack.enter_context(worker_process(address, name, folder, host, ("ip", "netns", "exec", name)))
        with client_at(address) as client:
            client.wait_for_workers(len(places), timeout=300)
        time.sleep(2)  # until they have stopped loading
        yield address


def _add_node(node, switch, mbit, tcp):
    name, host, for_orders = f"node{node}", f"10.77.0.{node + 2}", f"10.78.0.{node + 2}"
    inside = f"ip netns exec {name}"
    _run(f"ip netns add {name}", f"{inside} ip link set lo up")
    for outer, inner, address in ((f"d{node}", "data", host), (f"o{node}", "orders", for_orders)):
        _run(
            f"ip link add {outer} type veth peer name {inner} netns {name}",
            f"{inside} ip addr add {address}/24 dev {inner}",
            f"{inside} ip link set {inner} up",
        )
    _plug(f"d{node}", switch, mbit)
    _run(
        f"{inside} {_shaper('data', mbit)}",
        f"{inside} ip route replace 10.77.0.0/24 dev data congctl {tcp}",
        f"ip link set o{node} master orders up",
        f"ip route add {host} via {for_orders}",
    )
    return host


def _plug(device, bridge, mbit):
    _run(f"ip link set {device} master {bridge} up", _shaper(device, mbit))


def _shaper(device, mbit):
    return f"tc qdisc add dev {device} root tbf rate {mbit}mbit burst 32kb latency {QUEUE}"


def _run(*commands):
    for command in commands:
        subprocess.run(command.split(), check=True)
