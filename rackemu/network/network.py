"""Starts and ends flows in SimPy's time, sorts them into bundles, and counts the bytes carried."""

from collections import deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from heapq import heappop, heappush
from math import inf
from typing import Any

from simpy.core import Environment
from simpy.events import Event, EventPriority

from rackemu.network.flow import Flow, Message, Then
from rackemu.network.solver import Solver
from rackemu.network.state import Bundle, Link

# The network wakes after the instant's ordinary events, so that one repair serves them all.
LAST = EventPriority(2)
# A longer route's links count as shared from the start, or it would change bundle for each of them.
LONG_ROUTE = 8
# Marks this close on a clock differ by rounding alone, and their flows end together.
SAME_MARK = 1 + 1e-15
# Clocks that ran this many times faster than a link's new capacity are too coarse for it.
STEEP_DROP = 1024


class Network:
    """Links that flows share max-min fairly.

    `capacities` gives each link's bytes per second, by name or by position; `math.inf` is unlimited.
    A sequence is read only as its links are used, and never changed.
    """

    def __init__(self, env: Environment, capacities: Mapping[Any, float] | Sequence[float]) -> None:
        self.env = env
        self._capacities: Any = capacities
        if isinstance(capacities, Mapping):
            self._capacities = dict(capacities)
            for name in capacities:
                self._stated_capacity(name)
        self._solver = Solver()
        # A link with a single flow needs no state but that flow.
        self._users: dict[Hashable, Message | Link] = {}
        self._ended_bytes: dict[Hashable, float] = {}
        self._start_times: list[float] = []  # a heap
        self._starting: dict[float, list[Message]] = {}
        self._arrived: deque[Message] = deque()  # yet to fire
        # One event, queued once for each of these times. Only an earlier one is ever added.
        self._wake_times = [inf]
        self._timer = env.timeout(0)  # only an event that has fired can be queued with a priority
        self._timer.callbacks.append(self._rewind)
        self._on_timer: list[Any] = [self._wake]

    def send(self, links: Iterable[Hashable], size_bytes: float, latency_s: float = 0.0) -> Flow:
        """Waits the latency, then moves the bytes over all the links at once."""
        flow = Flow(self, tuple(links), size_bytes)
        self._launch(flow, latency_s)
        return flow

    def start(self, links: Iterable[Hashable], size_bytes: float, latency_s: float, then: Then) -> Message:
        """As `send`, with a call in place of the event, which is faster."""
        message = Message(self, tuple(links), size_bytes, then)
        self._launch(message, latency_s)
        return message

    def set_capacity(self, link: Hashable, rate: float) -> None:
        """Holds from now on, for running flows too. At 0 they stall until the link is restored."""
        if not rate >= 0:
            raise ValueError(f"link {link!r}: the capacity must be 0 or more, not {rate}")
        self._stated_capacity(link)
        now = self.env.now
        self._collect(now)  # a flow that is due at this instant is through
        user = self._users.get(link)
        if type(user) is Link and rate < inf and (not rate or rate * STEEP_DROP > user.widest):
            self._solver.resize(user, rate)
        else:
            self._share(link, rate, now)
        self._wake_at(now, now)

    def carried_bytes(self, link: Hashable) -> float:
        """The bytes that have crossed the link up to now."""
        total = self._ended_bytes.get(link, 0.0)
        user = self._users.get(link)
        if isinstance(user, Link):
            now = self.env.now
            for bundle, crossings in user.bundles.items():
                if bundle.count:
                    sent_bytes = bundle.count * bundle.clock_bytes(now) - bundle.origins_bytes
                    total += sent_bytes * crossings
        elif user:
            total += user.sent_bytes
        return total

    def carried(self) -> dict[Any, float]:
        """`carried_bytes` for every link that has carried any."""
        totals = dict(self._ended_bytes)
        for link in self._users:
            if total := self.carried_bytes(link):
                totals[link] = total
        return totals

    def count_in(self, other: "Network") -> None:
        """Starts its counts of bytes from those of another, whose flows have all ended."""
        self._ended_bytes = other._ended_bytes.copy()

    def _launch(self, flow: Message, latency_s: float) -> None:
        size_bytes = flow.size_bytes
        if not (0.0 <= size_bytes < inf and 0.0 <= latency_s < inf):
            raise ValueError(
                f"size_bytes and latency_s must be finite and not negative, not {size_bytes} and {latency_s}"
            )
        start_s = now = self.env.now
        if latency_s:
            start_s += latency_s
            if start_s in self._starting:
                self._starting[start_s].append(flow)
            else:
                self._starting[start_s] = [flow]
                heappush(self._start_times, start_s)
        else:
            self._admit(flow, now)
            wake_s = self._wake_times[-1]
            if self._solver.settled_s < now < wake_s and flow._bundle:
                # An instant's first flow is often its only one, and settling now saves a wake-up.
                self._wake_at(self._solver.settle(now, wake_s), now)
                return
        if start_s < self._wake_times[-1]:
            self._wake_times.append(start_s)
            self.env.schedule(self._timer, LAST, latency_s)

    def _stated_capacity(self, link: Hashable) -> float:
        capacity: float = self._capacities[link]
        if not capacity > 0:
            raise ValueError(f"link {link!r}: the capacity must be above 0, not {capacity}")
        return capacity

    def _admit(self, flow: Message, now: float) -> None:
        """Puts a flow in the bundle for its shared links and its cap."""
        if flow.size_bytes + flow._origin_bytes <= 0.0:
            return self._arrive(flow)
        users, links = self._users, flow.links
        found: list[Link] = []
        cap = inf
        try:
            if len(links) > LONG_ROUTE:
                for link in links:
                    if type(users.get(link)) is not Link:
                        self._share(link, self._stated_capacity(link), now)
            for link in links:
                user = users.get(link)
                if user is None:
                    capacity = self._capacities[link]
                    if not capacity >= cap:
                        cap = capacity if capacity > 0.0 else self._stated_capacity(link)
                    users[link] = flow
                elif type(user) is Link:
                    found.append(user)
                elif user is flow:  # it crosses the link twice
                    self._vacate(flow, 0.0)
                    self._share(link, self._capacities[link], now)
                    return self._admit(flow, now)
                else:
                    found.append(self._share(link, self._capacities[link], now))
        except (LookupError, TypeError, ValueError):
            self._vacate(flow, 0.0)  # a refused flow holds no link
            raise
        shared = tuple(found)
        if cap == inf and all(user.capacity == inf for user in shared):
            return self._arrive(flow)

        solver = self._solver
        bundle = solver.bundles.get((shared, cap))
        if bundle is None:
            bundle = solver.bundles[shared, cap] = Bundle(next(solver.serials), shared, cap)
        solver.changed[bundle] = None
        flow._bundle = bundle
        flow._origin_bytes = origin_bytes = flow._origin_bytes + bundle.clock_bytes(now)
        bundle.origins_bytes += origin_bytes
        bundle.count += 1.0
        mark = origin_bytes + flow.size_bytes
        if mark in bundle.flows:
            bundle.flows[mark].append(flow)
        else:
            bundle.flows[mark] = [flow]
            heappush(bundle.marks, mark)
        return None

    def _share(self, link: Hashable, capacity: float, now: float) -> Link:
        """Gives the link fresh state, and its flows the bundles that follow from that."""
        user = self._users.get(link)
        if isinstance(user, Link):
            flows = [flow for bundle in user.bundles for flow in bundle.running()]
        else:
            flows = [user] if user else []
        self._users[link] = state = Link(next(self._solver.serials), capacity)
        for flow in flows:
            self._withdraw(flow)
            self._vacate(flow, 0.0)
            self._admit(flow, now)
        return state

    def _withdraw(self, flow: Message) -> None:
        """Takes a flow out of its bundle. Its mark stays behind, and is skipped in its turn."""
        bundle = flow._bundle
        assert bundle
        bundle.count -= 1.0
        bundle.origins_bytes -= flow._origin_bytes
        self._solver.changed[bundle] = None
        flow._origin_bytes = -flow.sent_bytes
        flow._bundle = None

    def _vacate(self, flow: Message, sent_bytes: float) -> None:
        """Books the bytes to the flow's links, and gives up those that it had to itself."""
        users, ended_bytes = self._users, self._ended_bytes
        for link in flow.links:
            if sent_bytes:
                ended_bytes[link] = ended_bytes.get(link, 0.0) + sent_bytes
            if users.get(link) is flow:
                del users[link]

    def _abort(self, flow: Message) -> None:
        self._withdraw(flow)
        self._vacate(flow, -flow._origin_bytes)
        now = self.env.now
        self._wake_at(now, now)

    def _arrive(self, flow: Message) -> None:
        flow._bundle = None
        flow._origin_bytes = -flow.size_bytes
        self._vacate(flow, flow.size_bytes)
        self._arrived.append(flow)

    def _collect(self, now: float) -> None:
        """Ends the flows that are due. The first of a due pace always ends, so no remainder can spin."""
        alarms, changed = self._solver.alarms, self._solver.changed
        while alarms and alarms[0][0] <= now:
            alarm_s, serial, pace = heappop(alarms)
            if alarm_s != pace.alarm_s:
                continue
            if pace.due_s > now:
                pace.alarm_s = pace.due_s
                heappush(alarms, (pace.due_s, serial, pace))
                continue
            pace.alarm_s = inf
            finishes = pace.finishes
            first, clock_bytes = finishes[0][0], pace.served_bytes + pace.rate * (now - pace.since_s)
            reach = (clock_bytes if clock_bytes > first else first) * SAME_MARK
            while finishes and finishes[0][0] <= reach:
                finish = heappop(finishes)
                bundle = finish[2]
                if bundle.finish is not finish:
                    continue
                bundle.finish = None
                changed[bundle] = None
                marks = bundle.marks
                while marks and marks[0] - bundle.offset_bytes <= reach:
                    mark = heappop(marks)
                    for flow in bundle.flows.pop(mark):
                        if flow._bundle is bundle and flow._origin_bytes + flow.size_bytes == mark:
                            bundle.count -= 1.0
                            bundle.origins_bytes -= flow._origin_bytes
                            self._arrive(flow)

    def _wake_at(self, wake_s: float, now: float) -> None:
        if wake_s < self._wake_times[-1]:
            self._wake_times.append(wake_s)
            self.env.schedule(self._timer, LAST, wake_s - now if wake_s > now else 0.0)

    def _rewind(self, timer: Event) -> None:
        timer.callbacks = self._on_timer

    def _wake(self, timer: Event) -> None:
        timer.callbacks = self._on_timer
        now = self.env.now
        start_times, arrived = self._start_times, self._arrived
        self._wake_times[-1] = -inf  # what the callbacks change is settled below
        try:
            alarms = self._solver.alarms
            if alarms and alarms[0][0] <= now:
                self._collect(now)
            while start_times and start_times[0] <= now:
                for flow in self._starting.pop(heappop(start_times)):
                    if not flow.cancelled:
                        self._admit(flow, now)
            while arrived:
                flow = arrived.popleft()
                if not flow.cancelled and (then := flow._then):
                    flow._then = None
                    then(flow)
                    if type(flow) is Flow:
                        break  # whoever waits for its event may yet cancel the next
        finally:
            self._wake_times.pop()
            wake_s = self._solver.settle(now, start_times[0] if start_times else inf)
            self._wake_at(now if arrived else wake_s, now)
