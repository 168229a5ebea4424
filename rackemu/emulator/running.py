"""What is under way in a trial, for its faults to strike."""

from dataclasses import dataclass, field

from rackemu.emulator.causes import Cause
from rackemu.emulator.emulation import Emulation
from rackemu.emulator.holdings import Holdings
from rackemu.emulator.site import TrialSite
from rackemu.stragglers.faults import Strike


@dataclass(eq=False)
class Running:
    """An iterative job changes the first two with every round. Only it has the next two."""

    emulation: Emulation
    sites: list[TrialSite] = field(default_factory=list)
    set_ups: list[Emulation] = field(default_factory=list)
    stored: list[Holdings] = field(default_factory=list)
    strikes: list[Strike] = field(default_factory=list)
    """Those that have begun and not ended."""

    @property
    def master(self) -> TrialSite:
        return self.sites[-1]

    @property
    def emulations(self) -> list[Emulation]:
        return [*self.set_ups, self.emulation]

    @property
    def is_busy(self) -> bool:
        return any(emulation.is_busy for emulation in self.emulations)

    @property
    def is_stuck(self) -> bool:
        """Whether only faults are left to happen, and no collector could use a node that returns."""
        return not self.is_busy and not self.emulation.dataflow.workload.listeners

    def open_sites(self) -> None:
        self.sites = [TrialSite(self.emulation, post) for post in self.emulation.wiring.plan.posts]
        self.emulation.dataflow.listeners = [site.attempts for site in self.sites]

    def announce_idle_workers(self, cause: Cause) -> None:
        emulation = self.emulation
        if emulation.dataflow.workload.listeners:
            for worker in range(emulation.cluster.workers):
                emulation.dataflow.workload.announce(worker, cause)
