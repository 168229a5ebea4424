"""What a collector can ask of its Site, with times derived by hand."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from builders import experiment, outcome, tables
from emulator.policies import Pieces

import rackemu
from rackemu.codes.decoder import FREE
from rackemu.plan import Collector, CopiesDecoder, Gather, Site, Status
from rackemu.timeline import Phase

# Two tasks of 1 s, each of a 1 MB chunk. x is 1 MB too, and a result 8 bytes.
PAIR = {
    "racks": 2,
    "workers": 1,
    "job": {"kind": "matvec", "a": [2, 125_000], "preloaded": "all", "work": "2 s"},
}
STALLED = [{"kind": "pause", "worker": 1, "duration": "100 s"}]


class Helper(Gather):
    """The first worker to fall idle takes on task 1. All that it is told is noted."""

    def __init__(self, site, goal, decoder, note):
        super().__init__(site, goal, decoder)
        self.note, self.has_helped = note, False

    def on_idle(self, worker):
        self.note((round(self.site.now, 4), "idle", worker))
        if not self.has_helped and 1 not in self.arrived:
            self.has_helped = True
            self.site.start(1, worker)

    def on_attempt_end(self, index, worker, status):
        self.note((round(self.site.now, 4), index, worker, status))

    def on_loss(self, index):
        self.note((round(self.site.now, 4), "loss", index))


def helped(**settings):
    log = []
    scheme = Pieces(collector=partial(Helper, note=log.append))
    return outcome(scheme, **PAIR | settings), log


def acting(act):
    """A scheme whose collector does this at 0.5 s."""

    def collector(site, goal, decoder):
        site.after(0.5, partial(act, site, goal))
        return Gather(site, goal, decoder)

    return Pieces(collector=collector)


def test_notices_orders_inputs_and_results_each_take_the_latency():
    # A route has three links of 10 ms. The notice is in at 1.03 s, the order at 1.06 s, the chunk at 1.09 s.
    got, log = helped(cluster__latency="10 ms", fault=STALLED)
    assert got.total_s == pytest.approx(2.12) and got.error < 1e-14
    assert got.phases_s == pytest.approx((0, 0.06, 2, 0.06, 0))
    assert log[-2:] == [(2.12, 1, 0, Status.DONE), (2.12, 1, 1, Status.CANCELLED)]
    assert got.wasted_share == pytest.approx(2.12 / 4.12)


def test_every_attempt_pays_the_overhead():
    assert helped(job__task_overhead="0.25 s", fault=STALLED)[0].total_s == 2 * 1.25
    settings = PAIR | {"job__a": [10, 4], "job__task_overhead": "0.25 s", "stragglers": {"slowdown": 3}}
    assert outcome(Pieces(pieces=5), **settings).total_s == pytest.approx(3 + 5 * 0.25)


@pytest.mark.parametrize(
    ("settings", "fetching_s"),
    [({}, 1), ({"job__replicas": 2}, 0), ({"racks": 1, "workers": 2, "cluster__workers_per_host": 2}, 0)],
)
def test_only_what_the_host_lacks_is_fetched(settings, fetching_s):
    got, _ = helped(cluster__nic="1 MB/s", fault=STALLED, **settings)
    assert got.total_s == pytest.approx(2 + fetching_s, abs=1e-4)


def test_the_planned_attempt_may_win():
    got, log = helped(fault=[{"kind": "pause", "worker": 1, "duration": "0.5 s"}])
    assert got.total_s == 1.5 and log[-2:] == [(1.5, 1, 1, Status.DONE), (1.5, 1, 0, Status.CANCELLED)]


def test_a_task_is_lost_only_with_its_last_attempt():
    crashes = [{"kind": "crash", "worker": worker, "at": at} for worker, at in ((1, "1.2 s"), (0, "1.5 s"))]
    got, log = helped(fault=STALLED + crashes)
    assert got.total_s is None
    assert log[-3:] == [(1.2, 1, 1, Status.CRASHED), (1.5, 1, 0, Status.CRASHED), (1.5, "loss", 1)]


def test_a_worker_comes_back_empty():
    # It is back at 0.3 s, and needs x again as well as its chunk: 2 MB through one NIC.
    crash = {"kind": "crash", "worker": 1, "at": "0.1 s", "duration": "0.2 s"}
    got, log = helped(cluster__nic="1 MB/s", fault=[crash])
    assert (0.3, "idle", 1) in log and got.total_s == pytest.approx(0.3 + 2 + 1, abs=1e-4)


@pytest.mark.parametrize(("victim", "fetching_s"), [({"worker": 1}, 0), ({"host": 0}, 2)])
def test_a_host_keeps_its_blocks_while_any_of_its_workers_lives(victim, fetching_s):
    crash = {"kind": "crash", "at": "0.1 s", "duration": "0.2 s", **victim}
    run = experiment(
        Pieces(collector=partial(Helper, note=id)),
        **PAIR | {"racks": 1, "workers": 2, "cluster__workers_per_host": 2, "cluster__nic": "1 MB/s"},
        fault=[crash],
    )
    spans = run.timeline(0, 0).spans
    assert spans["start_s"][spans["phase"] == Phase.COMPUTE].max() == pytest.approx(0.3 + fetching_s)


def test_a_cut_link_holds_up_a_notice():
    _, log = helped(fault=[*STALLED, {"kind": "cut", "rack": 0, "duration": "7 s"}])
    assert min(entry[0] for entry in log if entry[1] == "idle") == 7


def test_two_workers_of_a_host_fetch_one_copy():
    def both_help(site, goal):
        site.start(3, 0)
        site.start(3, 1)

    settings = PAIR | {"workers": 2, "job__a": [4, 125_000], "cluster__workers_per_host": 2}
    run = experiment(acting(both_help), **settings, cluster__nic="1 MB/s", fault=[STALLED[0] | {"worker": 3}])
    timeline = run.timeline(0, 0)
    assert (timeline.spans["phase"] == Phase.DISTRIBUTE).sum() == 1
    assert timeline.end_s == pytest.approx(0.5 + 1 + 0.5, abs=1e-4)


def test_stopping_an_attempt_frees_its_worker_at_once():
    def swap(site, goal):
        site.start(1, 0)
        site.stop(0, 0)
        site.start(0, 1)
        site.stop(1, 1)

    assert outcome(acting(swap), **PAIR).total_s == 1.5


def test_a_worker_has_one_attempt_at_a_task_at_a_time():
    started = []
    outcome(acting(lambda site, _: started.extend(site.start(0, worker) for worker in (0, 1, 1))), **PAIR)
    assert started == [False, True, False]


def test_holders_follow_sends_and_crashes():
    seen = []

    def look(site, goal):
        chunk = site.inputs(0)[0]
        seen.append(site.holders(chunk))
        site.send(chunk, 0, 1, lambda: seen.append(site.holders(chunk)))
        site.after(0.4, lambda: seen.append(site.holders(chunk)))

    outcome(acting(look), **PAIR, fault=[{"kind": "crash", "worker": 0, "at": "0.7 s", "duration": "0.1 s"}])
    assert seen == [[4, 0], [4, 0, 1], [4, 1]]  # host 4 is the master's


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda site, goal: site.send(goal.results[0], 0, 1, print), "worker 0 reads a result of worker 0"),
        (lambda site, goal: site.compute(0, FREE, site.inputs(1), None, 0, print), "worker 0 reads a chunk"),
        (lambda site, goal: site.offer(goal.results, print), "master reads a result of worker 0"),
        (lambda site, goal: site.offer([10**6, 10**6], print), "reads block 1000000"),
        (lambda site, goal: site.offer([-1, -1], print), "reads block -1"),
        (lambda site, goal: site.offer([], print), "offers 0 data blocks for a split of 2 x 1"),
        (lambda site, goal: site.start(0, 2), "workers are 0 to 1"),
        (lambda site, goal: site.after(float("nan"), print), "timer for nan"),
    ],
)
@pytest.mark.parametrize("arithmetic", ["full", "none"])
def test_what_cannot_be_is_refused_with_the_scheme_s_name(act, message, arithmetic):
    with pytest.raises(rackemu.InputError, match=f'^scheme "pieces": .*{message}'):
        rackemu.run(tables(acting(act), **PAIR, job__arithmetic=arithmetic))


def test_the_manual_documents_all_that_a_collector_can_ask_and_hear():
    page = Path("docs/own-scheme.md").read_text(encoding="utf-8")
    names = [name for kind in (Site, Collector) for name in vars(kind) if not name.startswith("_")]
    assert (
        len(names) > 15
        and [name for name in names if f"{name}`" not in page and f"{name}(" not in page] == []
    )


class Coded(Pieces):
    """Its chunks take the master a while to make."""

    def build(self, plan):
        chunks = plan.encode(plan.a, 2, 2, np.copy)
        decoder = partial(CopiesDecoder, 2)
        plan.collect(plan.multiply([0, 1], chunks, plan.b), (2, 1), partial(self.collector, decoder=decoder))


@pytest.mark.parametrize(("scheme", "total_s"), [(Pieces, 1), (Coded, 3)])
def test_a_collector_may_call_off_the_plan_and_deal_the_tasks_itself(scheme, total_s):
    class Dealer(Gather):
        def __init__(self, site, goal, decoder):
            super().__init__(site, goal, decoder)
            self.left = [0, 1]
            site.cancel(self.left)

        def on_idle(self, worker):
            if self.left:
                self.site.start(self.left.pop(), worker)

    settings = PAIR | {"job__preloaded": "none", "cluster__master_speed": "500 kFLOP/s"}  # 1 s a chunk
    assert outcome(scheme(collector=Dealer), **settings).total_s == total_s


def test_a_dead_worker_takes_no_order_and_giving_up_ends_the_trial():
    class Stubborn(Gather):
        def on_loss(self, index):
            self.tick()
            if not self.site.start(index, index):
                super().on_loss(index)

        def tick(self):
            self.site.after(0.1, self.tick)

    crash = {"kind": "crash", "worker": 1, "duration": "2 s"}
    assert "lacks 1" in outcome(Pieces(collector=Stubborn), **PAIR, fault=[crash]).failure


def test_silence_is_told_for_a_crash_a_pause_and_a_cut_but_not_a_slow_link():
    heard = []

    class Listener(Gather):
        def on_silence(self, workers):
            heard.append((workers, self.site.silent_since(workers[0])))

    faults = [
        {"kind": "slow", "rack": 0, "slowdown": 9, "duration": "1 s"},
        {"kind": "cut", "rack": 1, "at": "0.1 s", "duration": "0.1 s"},
        {"kind": "pause", "worker": 2, "at": "0.3 s", "duration": "0.1 s"},
        {"kind": "crash", "worker": 0, "at": "0.4 s"},
    ]
    outcome(Pieces(collector=Listener), **PAIR | {"workers": 2}, fault=faults)
    assert heard == [([2, 3], 0.1), ([2], 0.3), ([0], 0.4)]
