"""What the papers' formulas predict for a scenario, beside what the emulator finds."""

import math
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from rackemu import theory
from rackemu.codes.product import ProductCode
from rackemu.errors import InputError
from rackemu.keys import one_each
from rackemu.papers.assumptions import Broken, PaperModel, Shifted
from rackemu.runs.experiment import Experiment
from rackemu.runs.result import FORMAT, Result, SchemeResult
from rackemu.schemes.hierarchical import Hierarchical
from rackemu.schemes.replication import Replication
from rackemu.schemes.scheme import ThresholdScheme
from rackemu.schemes.uncoded import Uncoded

_PEELED_CELLS = 5_000_000
_MOST_PEELS = 20_000


@dataclass(frozen=True)
class Formula:
    method: str
    total_s: float
    results_needed: float
    others: dict[str, float] = field(default_factory=dict)
    """The papers' own bounds and estimates, where they are defined."""


@dataclass(frozen=True)
class Prediction:
    emulated: SchemeResult
    worker_s: Shifted
    link_s: Shifted | None
    formula: Formula | None
    """None where the papers have none."""
    broken: list[Broken]

    def to_json(self) -> dict[str, Any]:
        emulated = asdict(self.emulated)
        return {
            "name": emulated.pop("name"),
            "kind": emulated.pop("kind"),
            "model": {"worker_s": self.worker_s._asdict(), "link_s": self.link_s and self.link_s._asdict()},
            "formula": self.formula and asdict(self.formula),
            "broken": list(map(asdict, self.broken)),
            "emulated": emulated,
        }


def predict(experiment: Experiment, result: Result) -> list[Prediction]:
    """One for each scheme of an experiment that has run."""
    predictions = []
    for index, emulated in enumerate(result.schemes):
        model = PaperModel(experiment, index)
        formula = None if model.scheme.file else _formula(experiment, index, model, emulated.workers)
        broken = model.broken(emulated) if formula else []
        predictions.append(Prediction(emulated, model.worker_s, model.link_s, formula, broken))
    return predictions


def predictions_json(result: Result, predictions: list[Prediction]) -> dict[str, Any]:
    schemes = [prediction.to_json() for prediction in predictions]
    return {"format": FORMAT, "scenario": result.scenario, "schemes": schemes, "notes": result.notes}


def _formula(experiment: Experiment, index: int, model: PaperModel, workers: int) -> Formula | None:
    scheme, worker_s, plan = model.scheme, model.worker_s, experiment.programs[index].plan
    if isinstance(scheme, Hierarchical) and model.link_s:
        inner = one_each("inner", scheme.inner, plan.cluster.racks, "racks")
        return _hierarchical(list(zip(plan.cluster.rack_sizes, inner)), scheme.outer, worker_s, model.link_s)
    if plan.grid:
        return _product(plan.grid, worker_s, experiment.scenario.seed)
    if isinstance(scheme, Uncoded | Replication | ThresholdScheme):
        k = math.prod(scheme.chosen_split)
        # The first of a task's copies is one worker that many times faster.
        copies = scheme.copies if isinstance(scheme, Replication) else 1
        wait_s = theory.expected_kth(workers // copies, k, worker_s.rate * copies)
        return Formula("order statistic", worker_s.least + wait_s, k)
    return None


def _hierarchical(groups: list[tuple[int, int]], k2: int, worker_s: Shifted, link_s: Shifted) -> Formula:
    model, shift_s = (groups, k2, worker_s.rate, link_s.rate), worker_s.least + link_s.least
    bounds = {
        "lower_bound_s": theory.lower_bound,
        "lemma2_s": theory.upper_bound,
        "theorem2_s": theory.asymptotic_bound,
    }
    others = {}
    for name, bound in bounds.items():
        with suppress(InputError):  # a chain past its limit
            if math.isfinite(bound_s := bound(*model)):
                others[name] = shift_s + bound_s
    return Formula("exact E[T]", shift_s + theory.expected_time(*model), k2, others)


def _product(grid: ProductCode, worker_s: Shifted, seed: int) -> Formula:
    trials = min(_PEELED_CELLS // grid.cells, _MOST_PEELS)
    needed, waits_s = theory.sample_product(grid.n, grid.k, worker_s.rate, trials, seed)
    others = {}
    if len(grid.n) > 1 and len(set(zip(grid.n, grid.k))) == 1:
        code = grid.n[0], grid.k[0], len(grid.n)
        k_prime = theory.k_prime(*code)
        others = {
            "k_prime": k_prime,
            "k_prime_s": worker_s.least + theory.task_time(grid.cells, 1, k_prime, 0, worker_s.rate),
        }
        if (finite := theory.k_prime_finite(*code)) >= grid.data_count:  # below K, lines are too short for it
            others["k_prime_finite"] = finite
    return Formula("sampled peeling", worker_s.least + float(waits_s.mean()), float(needed.mean()), others)
