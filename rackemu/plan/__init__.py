"""The vocabulary between schemes and the emulator: a static data-flow graph, plus collectors."""

from rackemu.codes.copies import CopiesDecoder
from rackemu.codes.decoder import Cost, Decoder, Recipe, mixing_cost
from rackemu.plan.collector import Collector, Observer, Site, Undo
from rackemu.plan.gather import Gather
from rackemu.plan.goal import Goal
from rackemu.plan.job import Job
from rackemu.plan.plan import Plan, ResultGrid, Step
from rackemu.timeline import Phase, Status

__all__ = [
    "Collector",
    "CopiesDecoder",
    "Cost",
    "Decoder",
    "Gather",
    "Goal",
    "Job",
    "Observer",
    "Phase",
    "Plan",
    "Recipe",
    "ResultGrid",
    "Site",
    "Status",
    "Step",
    "Undo",
    "mixing_cost",
]
