"""What the network remembers: bundles of alike flows, and the paces at which they move.

Counts of flows are floats, as Python's arithmetic and comparisons are much slower on mixed types.
"""

from math import inf
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rackemu.network.flow import Message

# A link counts as exactly full within this share of its capacity, so that rounding breaks no tie.
ROUNDING = 1e-13


class Pace:
    """One rate for many flows, and a virtual clock: the bytes that each of them has been served.

    A plain Pace is a fixed rate, for flows that are held back by a link that they have to themselves.
    """

    __slots__ = (
        "alarm_s",
        "ceiling",
        "due_s",
        "finishes",
        "rate",
        "serial",
        "served_bytes",
        "since_s",
        "unsettled",
        "watchers",
    )

    def __init__(self, serial: int, rate: float) -> None:
        self.serial = serial  # breaks ties in heaps
        self.rate = rate
        self.served_bytes = 0.0  # as of since_s
        self.since_s = inf  # idle
        self.finishes: list[Finish] = []  # a heap: each bundle's next finish, on this clock
        self.due_s = inf  # the first of them, in seconds
        self.alarm_s = inf  # its entry among the solver's alarms, never later than due_s
        self.watchers: dict[Link, float] = {}  # links to tell of a new rate, and the flows on each
        self.ceiling = inf  # up to this rate, no cap and no other link needs a look
        self.unsettled = False


class Link(Pace):
    """A link that flows share. It is the pace of those whose bottleneck it is."""

    __slots__ = (
        "bundles",
        "capacity",
        "count",
        "credit",
        "guest_load",
        "guest_peak",
        "guests",
        "limit",
        "own",
        "watching",
        "widest",
    )

    def __init__(self, serial: int, capacity: float) -> None:
        Pace.__init__(self, serial, 0.0)
        self.capacity = self.widest = capacity
        self.limit = capacity * (1 + ROUNDING)
        self.bundles: dict[Bundle, int] = {}  # and how often each crosses it
        self.count = 0.0  # flows that cross it
        self.own = 0.0  # those that move at its pace
        self.guests: dict[Pace, float] = {}  # the others, by pace
        self.watching = False  # only then are the next three kept up
        self.guest_load = 0.0
        self.guest_peak = 0.0  # no guest is faster
        self.credit = 0.0  # updates use it up; then the two are worked out afresh


class Bundle:
    """Flows with the same shared links and the same cap, and so the same rate at all times."""

    __slots__ = (
        "cap",
        "count",
        "counted",
        "finish",
        "flows",
        "links",
        "marks",
        "offset_bytes",
        "origins_bytes",
        "pace",
        "serial",
    )

    def __init__(self, serial: int, links: tuple[Link, ...], cap: float) -> None:
        self.serial = serial
        self.links = links
        self.cap = cap  # the narrowest of the links that each flow has to itself
        self.pace = UNPLACED
        self.offset_bytes = 0.0  # its clock less its pace's, so that a new pace touches no flow
        self.marks: list[float] = []  # a heap: the readings of its clock at which flows end
        self.flows: dict[float, list[Message]] = {}  # by mark; some may have left
        self.finish: Finish | None = None  # its one valid entry in pace.finishes
        self.count = 0.0
        self.counted = 0.0  # the count that its links know of
        self.origins_bytes = 0.0  # the sum of its flows' origins
        for link in links:
            link.bundles[self] = link.bundles.get(self, 0) + 1

    def clock_bytes(self, now: float) -> float:
        pace = self.pace
        return pace.served_bytes + pace.rate * (now - pace.since_s) + self.offset_bytes

    def running(self) -> list["Message"]:
        listed = (flow for flows in self.flows.values() for flow in flows)
        return list(dict.fromkeys(flow for flow in listed if flow._bundle is self))


Finish = tuple[float, int, Bundle]

UNPLACED = Pace(-1, 0.0)  # of a bundle made this instant
UNPLACED.since_s = 0.0
