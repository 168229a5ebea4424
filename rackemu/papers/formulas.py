"""What the papers' formulas predict for a scenario, beside what the emulator finds."""

from dataclasses import asdict, dataclass
from typing import Any

from rackemu.errors import InputError
from rackemu.papers.assumptions import Broken, PaperModel
from rackemu.runs.experiment import Experiment
from rackemu.runs.result import FORMAT, Result, SchemeResult
from rackemu.scenario import Scenario
from rackemu.theory.formula import Formula, Shifted, Times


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


def require_one_product(scenario: Scenario) -> None:
    if scenario.job.iterations:
        raise InputError(
            f'job.kind = "{scenario.job.kind}" has iterations, but the papers\' formulas are for a single '
            'product; use "matvec" or "matmul"'
        )


def predict(experiment: Experiment, result: Result) -> list[Prediction]:
    """One for each scheme of an experiment that has run."""
    predictions = []
    for index, emulated in enumerate(result.schemes):
        model = PaperModel(experiment, index)
        times, plan = Times(model.worker_s, model.link_s), experiment.plans[index]
        formula = None if model.scheme.file else model.scheme.formula(plan, times, experiment.scenario.seed)
        broken = model.broken(emulated) if formula else []
        predictions.append(Prediction(emulated, model.worker_s, model.link_s, formula, broken))
    return predictions


def predictions_json(result: Result, predictions: list[Prediction]) -> dict[str, Any]:
    schemes = [prediction.to_json() for prediction in predictions]
    return {
        "format": FORMAT,
        "scenario": result.to_json()["scenario"],
        "schemes": schemes,
        "notes": result.notes,
    }
