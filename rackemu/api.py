"""The Python API. Like the commands, it stands above the studies and the views, and joins them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rackemu.errors import InputError
from rackemu.runs import result, saved
from rackemu.runs.parallel.pool import WorkerPool
from rackemu.runs.running import AnyScenario, as_scenario, run_experiment
from rackemu.runs.stage_experiment import experiment_of
from rackemu.sweeps import sweeper
from rackemu.sweeps.grid import Values, grid_of
from rackemu.sweeps.sweeper import STORE_NAME, run_grid
from rackemu.tuning.constraints import Constraints
from rackemu.tuning.report import Tuning
from rackemu.tuning.tuner import tune_scenario

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from rackemu.view.export.frames import Table
    from rackemu.view.export.picture import Picture


class _Tabular(ABC):
    def to_polars(self, rows: str = "schemes") -> "pl.DataFrame":
        """A row for each of the `"schemes"`, or for each of their `"trials"`."""
        return self._table(rows).to_polars()

    def to_pandas(self, rows: str = "schemes") -> Any:
        """The same as a pandas DataFrame, if pandas is installed."""
        return self._table(rows).to_pandas()

    @abstractmethod
    def _table(self, rows: str) -> "Table": ...


class Result(result.Result, _Tabular):
    """A run's figures, which can also save and draw themselves."""

    def save(self, folder: str | PathLike[str]) -> None:
        """Writes what `--save` does."""
        saved.save(self, Path(folder))

    def plot(self, kind: str = "latency", trial: int | str = "typical") -> "Picture":
        """The `"latency"` CDFs, or one trial's `"timeline"` or `"uplinks"`. A notebook shows it."""
        from rackemu.view.export.picture import Picture

        return Picture.of(self, kind, trial)

    def figure(self, kind: str = "ccdf", y: str | None = None, *, ax: "Axes | None" = None) -> "Figure":
        """The `"ccdf"` or `"cdf"`, or each scheme's measure `y` against another, such as `"redundancy"`.

        It is one column wide, unless it is drawn on your own `ax`.
        """
        from rackemu.view.export.plots import result_plot
        from rackemu.view.figure import draw_on, figure_of

        plot = result_plot(self, kind, y)
        return figure_of([plot]) if ax is None else draw_on(ax, plot)

    def _table(self, rows: str) -> "Table":
        from rackemu.view.export.frames import table_of

        return table_of(self.schemes, rows)

    def _repr_html_(self) -> str:
        from rackemu.view.export.report import tables

        return tables(self)


class Sweep(sweeper.Sweep, _Tabular):
    """A sweep's points, which can also draw themselves."""

    def figure(
        self,
        x: str | None = None,
        y: str | None = None,
        *,
        where: Mapping[str, Any] | None = None,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """A line for each scheme: the measure `y` against a swept key or another measure.

        `where` holds other keys at one value. Each combination of the rest gets a panel, or lines on `ax`.
        """
        from rackemu.view.figure import draw_on, figure_of
        from rackemu.view.sweep.plots import MOST_PANELS, narrowed, sweep_plots

        plots = sweep_plots(narrowed(self, where or {}), x, y, merged=ax is not None)
        if len(plots) > MOST_PANELS:
            raise InputError(
                f"the figure would have {len(plots):,} panels, past the limit of {MOST_PANELS}; "
                "hold some keys with where={KEY: VALUE}"
            )
        return figure_of(plots) if ax is None else draw_on(ax, plots[0])

    def _table(self, rows: str) -> "Table":
        from rackemu.view.sweep.frames import sweep_table

        return sweep_table(self, rows)

    def __repr__(self) -> str:
        """Short, as a notebook stores it beside the table."""
        return f"Sweep(keys={list(self.axes)}, points={len(self.points)})"

    def _repr_html_(self) -> str:
        return self.to_polars()._repr_html_()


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
    values: Values | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    trials: int | str | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    save: str | PathLike[str] | None = None,
    format: str = "png",
) -> Sweep:
    """Runs every combination of the scenario's `[sweep]` and of `values`: lists by key, or points.

    `save` is a folder for the files that `--save` writes, with figures in this `format`.
    A sweep resumes from the points stored there.
    """
    from rackemu.view.sweep.files import save_sweep, sweep_files

    grid = grid_of(scenario, {} if values is None else values, _with_shorthands(settings, trials, seed))
    if files := None if save is None else sweep_files(Path(save), format):
        files.check()
    with WorkerPool(jobs, scheduler) as pool:
        swept = run_grid(grid, pool, None if save is None else Path(save, STORE_NAME))
    if files and not swept.interrupted:
        save_sweep(swept, files)
    points = [replace(point, result=point.result and _public(point.result)) for point in swept.points]
    return Sweep(**vars(replace(swept, points=points)))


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
