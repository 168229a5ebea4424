"""Running every point of a grid."""

import copy
from collections import OrderedDict, deque
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from rackemu.errors import InputError, PoolError
from rackemu.runs.experiment import Experiment
from rackemu.runs.parallel.batches import Batches
from rackemu.runs.parallel.pool import Call, Progress, SharedInput, WorkerPool
from rackemu.runs.result import FORMAT, Result
from rackemu.runs.stage_experiment import experiment_of
from rackemu.runs.summary import summarise
from rackemu.runs.tally import Tally
from rackemu.scenario import Scenario
from rackemu.scenario.paths import shareable, shareable_text
from rackemu.sweeps.grid import Grid
from rackemu.sweeps.store import Inputs, Store, digest

STORE_NAME = "points.sqlite"
_KEPT_TALLIES = 1000


@dataclass(frozen=True)
class Point:
    settings: dict[str, Any]
    result: Result | None = None
    error: str | None = None
    """Why this combination is invalid."""

    def to_json(self) -> dict[str, Any]:
        figures = self.result.to_json() if self.result else {"schemes": []}
        figures = {key: value for key, value in figures.items() if key not in ("format", "interrupted")}
        return {"settings": self.settings, "error": self.error, **figures}


@dataclass(frozen=True)
class Sweep:
    axes: dict[str, list[Any]]
    points: list[Point]
    """In the grid's order. After Ctrl-C, only those that were finished."""
    reused: int
    """How many points an earlier sweep had stored."""
    interrupted: bool
    listed: list[dict[str, Any]] = field(default_factory=list)
    """The points that were given as a list."""

    def to_json(self) -> dict[str, Any]:
        shared = self.for_sharing()
        return {"format": FORMAT, **vars(shared), "points": [point.to_json() for point in shared.points]}

    def for_sharing(self) -> "Sweep":
        """Without the user's folders in its swept values and its errors."""
        axes, *settings = shareable([self.axes, *(point.settings for point in self.points)])
        points = [
            Point(own, point.result, point.error and shareable_text(point.error))
            for own, point in zip(settings, self.points)
        ]
        return replace(self, axes=axes, points=points, listed=shareable(self.listed))


def run_grid(
    grid: Grid, pool: WorkerPool, store_path: Path | None, progress: Progress | None = None
) -> Sweep:
    if store_path:
        store_path.parent.mkdir(parents=True, exist_ok=True)
    with closing(Store(store_path)) as store:
        return _Sweeper(grid, pool, store, progress).run()


class _Job(NamedTuple):
    position: int
    key: str
    scheme_keys: list[str]
    shared: SharedInput[Experiment]


_Outcome = tuple[Result, list[Tally]] | str
"""A point's figures, or why it has none."""


class _Sweeper:
    def __init__(self, grid: Grid, pool: WorkerPool, store: Store, progress: Progress | None) -> None:
        self._grid, self._pool, self._store, self._progress = grid, pool, store, progress
        self._settings = grid.settings()
        self._waiting = deque(range(len(self._settings)))
        self._points: dict[int, Point] = {}
        self._reused = 0
        self._inputs = Inputs()
        self._stopwatch = store.stopwatch()
        self._tallies: OrderedDict[str, Tally] = OrderedDict()
        self._timed: set[str] = set()

    def run(self) -> Sweep:
        interrupted = False
        try:
            while self._waiting:
                if len(self._waiting) >= self._pool.most_slots:
                    for job, outcome, _ in self._pool.completed(self._whole_points()):
                        self._keep(job, outcome)
                else:
                    self._share_trials_of_next()
        except KeyboardInterrupt:
            interrupted = True
        self._inputs.require_unchanged()
        points = [self._points[index] for index in sorted(self._points)]
        if not any(point.result for point in points):
            if interrupted:
                raise KeyboardInterrupt
            raise InputError(
                f"{self._grid.origin}no combination is valid; the first fails with: {points[0].error}"
            )
        return Sweep(self._grid.axes, points, self._reused, interrupted, self._grid.listed)

    def _whole_points(self) -> Iterator[Call]:
        """While there are enough to keep every process busy."""
        while len(self._waiting) >= self._pool.most_slots:
            if job := self._next():
                yield Call(job, job.shared, partial(_attempt, self._known(job)))

    def _share_trials_of_next(self) -> None:
        if job := self._next():
            self._keep(job, _attempt(self._known(job), job.shared.value, self._pool))

    def _next(self) -> _Job | None:
        """The next point, unless it is invalid or already stored."""
        position = self._waiting.popleft()
        try:
            scenario = self._grid.scenario(self._settings[position])
            key = self._inputs.key_of(scenario)
            if not (stored := self._store.result(key)):
                experiment = self._experiment(scenario)
                return _Job(
                    position,
                    key,
                    _scheme_keys(experiment, self._inputs),
                    SharedInput(experiment, experiment.memory_bytes),
                )
            self._reused += 1
            self._finish(position, result=stored)
        except InputError as error:
            self._finish(position, error=str(error))
        return None

    def _known(self, job: _Job) -> dict[int, Tally]:
        """Varying one scheme's keys leaves the others' trials as they were."""
        return {
            index: self._tallies[key] for index, key in enumerate(job.scheme_keys) if key in self._tallies
        }

    def _experiment(self, scenario: Scenario) -> Experiment:
        """Points share one set of measured timings, so that noise in them is not taken for an effect."""
        experiment = experiment_of(scenario, self._stopwatch)
        if not experiment.is_measured:
            return experiment
        tables = scenario.tables()
        shapes = digest([tables["job"], tables["scheme"], scenario.racks.rack_sizes])
        if shapes not in self._timed:
            try:
                experiment.take_timings()
            finally:
                self._stopwatch.frozen = False
            self._timed.add(shapes)
            self._store.keep_timings(self._stopwatch)
        timings = copy.deepcopy(self._stopwatch)
        timings.freeze()
        return Experiment(scenario, timings)

    def _keep(self, job: _Job, outcome: _Outcome) -> None:
        if isinstance(outcome, str):
            return self._finish(job.position, error=outcome)
        result, tallies = outcome
        self._inputs.require_unchanged()
        self._store.keep(job.key, result)
        for key, tally in zip(job.scheme_keys, tallies):
            self._tallies[key] = tally
            self._tallies.move_to_end(key)
        while len(self._tallies) > _KEPT_TALLIES:
            self._tallies.popitem(last=False)
        return self._finish(job.position, result=result)

    def _finish(self, position: int, result: Result | None = None, error: str | None = None) -> None:
        self._points[position] = Point(self._settings[position], result, error)
        if self._progress:
            self._progress(len(self._points), len(self._settings))


def _scheme_keys(experiment: Experiment, inputs: Inputs) -> list[str]:
    """None for a precision, which makes each scheme's count depend on the others."""
    scenario = experiment.scenario
    alone = (scenario.model_copy(update={"scheme": (scheme,)}) for scheme in scenario.scheme)
    return [] if experiment.precision else [f"{inputs.key_of(one)} {experiment.trials}" for one in alone]


def _attempt(known: dict[int, Tally], experiment: Experiment, pool: WorkerPool | None = None) -> _Outcome:
    schemes = range(len(experiment.scenario.scheme))
    try:
        if missing := [index for index in schemes if index not in known]:
            batches = Batches(experiment.only(missing), pool or WorkerPool(jobs=1))
            batches.run()
            known = known | dict(zip(missing, batches.tallies))
        tallies = [known[index] for index in schemes]
        return summarise(experiment, tallies, {}), tallies
    except PoolError:
        raise
    except InputError as error:
        return str(error)
