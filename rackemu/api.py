"""The Python API. Like the commands, it stands above the studies and the views, and joins them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rackemu.runs import result, saved
from rackemu.runs.parallel.pool import WorkerPool
from rackemu.runs.running import AnyScenario, as_scenario, run_experiment
from rackemu.runs.stage_experiment import experiment_of
from rackemu.sweeps.grid import grid_of
from rackemu.sweeps.sweeper import STORE_NAME, Sweep, run_grid
from rackemu.tuning.constraints import Constraints
from rackemu.tuning.report import Tuning
from rackemu.tuning.tuner import tune_scenario

if TYPE_CHECKING:
    from rackemu.view.export.picture import Picture


class Result(result.Result):
    """A run's figures, which can also save and draw themselves."""

    def save(self, folder: str | PathLike[str]) -> None:
        """Writes what `--save` does."""
        saved.save(self, Path(folder))

    def plot(self, kind: str = "latency", trial: int | str = "typical") -> "Picture":
        """The `"latency"` CDFs, or one trial's `"timeline"` or `"uplinks"`. A notebook shows it."""
        from rackemu.view.export.picture import Picture

        return Picture.of(self, kind, trial)

    def _repr_html_(self) -> str:
        from rackemu.view.export.report import tables

        return tables(self)


def run(
    scenario: AnyScenario,
    settings: Mapping[str, Any] | None = None,
    *,
    trials: int | str | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Result:
    """Runs every scheme of a scenario file, a `Scenario` or a dict of its tables.

    `settings` changes keys by dotted name, as `--set` does. No event loop is needed or disturbed.
    """
    experiment = experiment_of(as_scenario(scenario, _with_shorthands(settings, trials, seed)))
    with WorkerPool(jobs, scheduler) as pool:
        return _public(run_experiment(experiment, pool).with_timelines(experiment))


def load(folder: str | PathLike[str]) -> Result:
    """Opens what `--save` or `Result.save` wrote. Answers are mapped from their files, not held in memory."""
    return _public(saved.load(Path(folder)))


def sweep(
    scenario: AnyScenario,
    values: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    trials: int | str | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    save: str | PathLike[str] | None = None,
) -> Sweep:
    """Runs every combination of the scenario's `[sweep]` and of `values`, a list for each dotted key.

    `save` is a folder for the files that `--save` writes. A sweep resumes from the points stored there.
    """
    from rackemu.view.sweep.files import save_sweep, sweep_files

    grid = grid_of(scenario, values or {}, _with_shorthands(settings, trials, seed))
    if save is not None:
        sweep_files(Path(save)).check()
    with WorkerPool(jobs, scheduler) as pool:
        swept = run_grid(grid, pool, None if save is None else Path(save, STORE_NAME))
    if save is not None and not swept.interrupted:
        save_sweep(swept, Path(save))
    points = [replace(point, result=point.result and _public(point.result)) for point in swept.points]
    return replace(swept, points=points)


def tune(
    scenario: AnyScenario,
    settings: Mapping[str, Any] | None = None,
    *,
    objective: str = "mean",
    survive_racks: int = 0,
    max_extra_work: float | None = None,
    multicast: str | Sequence[str] = (),
    effort: float = 1.0,
    trials: int | str | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Tuning:
    """Searches the schemes and their parameters for the lowest `"mean"` or `"p99"`.

    `max_extra_work` is a share: 0.25 lets the tasks add up to 1.25 jobs. `trials` are the final's.
    """
    settings = _with_shorthands(settings, trials, seed)
    strategies = [multicast] if isinstance(multicast, str) else list(multicast)
    constraints = Constraints(objective, survive_racks, max_extra_work, strategies)
    scenario = as_scenario(scenario, settings)
    with WorkerPool(jobs, scheduler) as pool:
        tuning = tune_scenario(scenario, constraints, pool, effort, "trials" in settings)
    return replace(tuning, result=_public(tuning.result))


def _with_shorthands(
    settings: Mapping[str, Any] | None, trials: int | str | None, seed: int | None
) -> dict[str, Any]:
    given = {key: value for key, value in (("trials", trials), ("seed", seed)) if value is not None}
    return {**(settings or {}), **given}


def _public(figures: result.Result) -> Result:
    return Result(**vars(figures))
