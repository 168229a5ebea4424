"""Measuring a Dask cluster, and describing it as a scenario."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, groupby, zip_longest
from statistics import median
from typing import Any

from rackemu import units
from rackemu.errors import InputError, PoolError
from rackemu.executor.clients import client_at, machine_of
from rackemu.executor.gauges import Gauges, Pair
from rackemu.executor.seats import Seats
from rackemu.executor.session import Session
from rackemu.executor.worker import Worker
from rackemu.names import counted
from rackemu.runs.parallel.pool import Progress
from rackemu.scenario import Scenario, parse_scenario

_LATE_S = 10.0
_RECEIVERS = 8
"""Enough to fill one sender's link, even if theirs are slower."""
_ALIKE = 1.1
"""Racks whose figures are within this ratio get one figure."""
_FULL = 0.8
_EXAMPLE_JOB = {"kind": "matmul", "a": [2000, 2000], "b": [2000, 2000]}


@dataclass(frozen=True)
class Calibration:
    scenario: Scenario
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        return {"scenario": self.scenario.tables(derived=False), "notes": self.notes}


def calibrate(scheduler: str, racks: int, workers: int | None, progress: Progress) -> Calibration:
    """Nothing in Dask says where a rack ends, so the caller does. `workers` are those in each."""
    with client_at(scheduler) as client, Session(client) as session:
        session.call(session.muster(_LATE_S))
        if silent := [worker.name for worker in session.workers if not worker.is_answering]:
            raise PoolError(f'the Dask worker "{silent[0]}" does not answer, so it cannot be measured')
        survey = _Survey(session, _layout(session.workers, racks, workers), progress)
        tables = session.call(survey.tables())
    count = survey.cluster.workers
    schemes: list[dict[str, Any]] = [{"kind": "uncoded"}, {"kind": "dynamic"}]
    if count > 1:
        schemes.append({"kind": "mds", "k": "80%"})
    return Calibration(parse_scenario(tables | {"scheme": schemes}), survey.notes)


def _layout(dask_workers: Sequence[Worker], racks: int, workers: int | None) -> dict[str, Any]:
    count = len(dask_workers)
    if workers is None and racks > 0:
        has_roles = racks > 1 and count % racks == 1 and count > 2 * racks
        workers = count // racks - has_roles
    if not workers or min(racks, workers) < 1 or racks * workers > count:
        raise InputError(f"{racks} racks of {workers or 1} do not fit the {counted(count, 'Dask worker')}")
    machines = [machine_of(worker.address) for worker in dask_workers[: racks * workers]]
    sizes = {len(list(run)) for _, run in groupby(machines)} | set(Counter(machines).values())
    is_even = len(sizes) == 1 and len(set(machines)) > 1 and workers % min(sizes) == 0
    return {"racks": racks, "workers": workers, "workers_per_host": min(sizes) if is_even else 1}


class _Survey:
    def __init__(self, session: Session, layout: dict[str, Any], progress: Progress) -> None:
        self._gauges, self._layout, self._progress = Gauges(session), layout, progress
        free = {"nic": "unlimited", "uplink": "unlimited"}
        self.cluster = cluster = parse_scenario({"cluster": layout | free, "job": _EXAMPLE_JOB}).racks
        self._slots = session.workers[: cluster.workers]
        self._seats = seats = Seats(cluster, session.workers)
        self._racks = [
            list(dict.fromkeys(map(seats.of, cluster.rack_workers(rack).tolist())))
            for rack in range(cluster.racks)
        ]
        self.notes: list[str] = []

    async def tables(self) -> dict[str, Any]:
        gauges, cluster = self._gauges, self.cluster
        self._progress(0, cluster.racks)
        overhead_s = await gauges.overhead_s(self._slots)
        flops, memory = zip(*await gauges.speeds(self._slots))
        speeds = [
            median(flops[worker] for worker in cluster.rack_workers(rack)) for rack in range(cluster.racks)
        ]
        measured = {"speed": _shown(units.SPEED, speeds), "memory": units.MEMORY_RATE.show(median(memory))}
        return {
            "cluster": self._layout | measured | await self._links(),
            "job": _EXAMPLE_JOB | {"task_overhead": units.TIME.show(overhead_s, 2)},
        }

    async def _links(self) -> dict[str, Any]:
        gauges, cluster = self._gauges, self.cluster
        if cluster.hosts == 1:
            self.notes.append("One host has no link to measure.")
            return {"nic": "unlimited", "uplink": "unlimited"}
        nics, uplinks = [], []
        for rack, (first, *mates) in enumerate(self._racks):
            elsewhere = self._across_racks(without=rack)
            nics.append(await gauges.rate([(first, other) for other in (mates or elsewhere)[:_RECEIVERS]]))
            if elsewhere:
                uplinks.append(await gauges.rate(list(zip([first, *mates], cycle(elsewhere)))))
            self._progress(rack + 1, cluster.racks)
        far = self._racks[0][0], self._racks[-1][-1]
        links_between = len(cluster.route(0, cluster.workers - 1)[0])
        links = {
            "nic": _shown(units.RATE, nics),
            "uplink": _shown(units.RATE, uplinks) if uplinks else "unlimited",
            "latency": units.TIME.show(await gauges.round_trip_s(far) / 2 / links_between, 2),
        }
        if not self._seats.is_shared(cluster.master):
            master = self._seats.of(cluster.master)
            pairs = [(master, worker) for worker in self._across_racks()[:_RECEIVERS]]
            links["master_nic"] = units.RATE.show(rate := await gauges.rate(pairs))
            if uplinks and rate > _FULL * min(sum(uplinks), len(pairs) * min(nics)):
                self.notes.append(
                    "The racks' links filled up first, so the master's may be faster than this."
                )
        if not uplinks:
            await self._look_for_racks(nics[0])
        elif all(rate > _FULL * nic * hosts for rate, nic, hosts in zip(uplinks, nics, cluster.rack_hosts)):
            self.notes.append("The hosts' own links filled up first, so the uplinks may be faster than this.")
        return links

    async def _look_for_racks(self, nic: float) -> None:
        hosts = self._racks[0]
        pairs: list[Pair] = list(zip(hosts[: len(hosts) // 2], hosts[len(hosts) // 2 :]))
        if len(pairs) > 1 and (rate := await self._gauges.rate(pairs)) < _FULL * nic * len(pairs):
            self.notes.append(
                f"{len(pairs)} transfers at once got only {units.RATE.show(rate)} in all, so they share "
                "a link or a machine. If the workers stand in several racks, give --racks."
            )

    def _across_racks(self, without: int | None = None) -> list[Worker]:
        """A host of each rack in turn."""
        racks = (hosts for rack, hosts in enumerate(self._racks) if rack != without)
        turns: Iterator[tuple[Worker | None, ...]] = zip_longest(*racks)
        return [worker for turn in turns for worker in turn if worker]


def _shown(dimension: units.Dimension, by_rack: Sequence[float]) -> str | list[str]:
    if max(by_rack) <= _ALIKE * min(by_rack):
        return dimension.show(median(by_rack))
    return list(map(dimension.show, by_rack))
