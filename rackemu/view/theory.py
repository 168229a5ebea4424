"""The papers' formulas beside the emulated result, on the terminal."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType

from rackemu.papers.assumptions import Broken
from rackemu.papers.formulas import Prediction
from rackemu.runs.result import Result
from rackemu.theory.formula import Shifted
from rackemu.units import show_time
from rackemu.view.bullets import bullets
from rackemu.view.comparison import Sheet, setting, table
from rackemu.view.terminal import plain
from rackemu.view.trimmed import Trimmed

_METHODS = {
    "order statistic": "the formula is the exact mean wait for the results that it needs",
    "exact E[T]": "the formula is the exact mean, by numerical integration",
    "sampled peeling": "the formula is the mean of random samples, each decoded by peeling",
}
_OTHERS = {
    "lower_bound_s": "The paper's lower bound is {}.",
    "lemma2_s": "Its upper bound in Lemma 2 is {}.",
    "theorem2_s": "Its bound for large racks, Theorem 2, is {}.",
    "k_prime": "The paper estimates that it needs {} results (K').",
    "k_prime_s": "Waiting for that many takes {}.",
    "k_prime_finite": "Our estimate for a grid of this size is {} results.",
}


def theory_view(result: Result, predictions: Sequence[Prediction]) -> RenderableType:
    header = ["formula", "emulated", "95% ±", "ratio", "results: formula", "emulated"]
    report = Group(
        plain(_verdict(predictions), "bold"),
        "",
        *(plain(line, "dim") for line in setting(result)),
        "",
        table(Sheet("Mean time", header, list(map(_row, predictions)))),
        plain("The ratio is emulated / formula. The last two columns count the results needed.", "dim"),
        "",
        *_assumptions(predictions),
        plain("How each scheme was modelled", "bold"),
        bullets([f"{prediction.emulated.name}: {_terms(prediction)}" for prediction in predictions]),
        *([Group("", bullets(result.notes))] if result.notes else []),
    )
    return Trimmed(report)


def _verdict(predictions: Sequence[Prediction]) -> str:
    if not any(prediction.formula for prediction in predictions):
        return "The papers have no formula for any of these schemes."
    broken = {one.assumption for prediction in predictions for one in prediction.broken}
    assumptions = f"The scenario {f'breaks {len(broken)}' if broken else 'keeps all'} of their assumptions."
    if not (ratios := sorted(filter(None, map(_ratio, predictions)))):
        return f"No emulated time can be compared with the papers' formulas. {assumptions}"
    spread = " to ".join(dict.fromkeys(f"{ratio:.2f}" for ratio in (ratios[0], ratios[-1])))
    subject = "Depending on the scheme, the job" if " to " in spread else "The job"
    return f"{subject} takes {spread} times as long as the papers predict. {assumptions}"


def _ratio(prediction: Prediction) -> float | None:
    formula, mean_s = prediction.formula, prediction.emulated.total_s.mean
    return mean_s / formula.total_s if formula and formula.total_s and mean_s is not None else None


def _row(prediction: Prediction) -> list[str]:
    formula, emulated = prediction.formula, prediction.emulated
    mean_s, interval = emulated.total_s.mean, emulated.total_s.ci95
    return [
        emulated.name,
        _time(formula.total_s if formula else None),
        _time(mean_s),
        _time(interval[1] - mean_s if interval and mean_s is not None else None),
        "-" if (ratio := _ratio(prediction)) is None else f"{ratio:.2f}",
        _count(formula.results_needed if formula else None),
        _count(emulated.results_needed),
    ]


def _terms(prediction: Prediction) -> str:
    if not (formula := prediction.formula):
        return "the papers have no formula for it."
    link = f", and sending a rack's result takes {_shifted(prediction.link_s)}" if prediction.link_s else ""
    others = (
        _OTHERS[name].format((_time if name.endswith("_s") else _count)(value))
        for name, value in formula.others.items()
    )
    worker = f"A worker takes {_shifted(prediction.worker_s)}{link}."
    return " ".join([f"{_METHODS[formula.method]}.", worker, *others])


def _assumptions(predictions: Sequence[Prediction]) -> Iterator[RenderableType]:
    modelled = [prediction for prediction in predictions if prediction.formula]
    names: dict[Broken, list[str]] = {}
    for prediction in modelled:
        for broken in prediction.broken:
            names.setdefault(broken, []).append(prediction.emulated.name)
    reasons: dict[str, list[str]] = {}
    for broken, schemes in names.items():
        where = "" if len(schemes) == len(modelled) else f" ({', '.join(schemes)})"
        reasons.setdefault(broken.assumption, []).append(broken.reason + where)
    for assumption, found in reasons.items():
        yield plain(f"The papers assume that {assumption}, but here:", "bold")
        yield bullets(found)
        yield ""


def _shifted(time_s: Shifted) -> str:
    parts = [show_time(time_s.least)] if time_s.least > 0 else []
    if time_s.mean > time_s.least:
        parts.append(f"Exp(mean {show_time(1 / time_s.rate)})")
    return " + ".join(parts) or "no time"


def _time(seconds: float | None) -> str:
    return "-" if seconds is None else show_time(seconds) if seconds else "0"


def _count(count: float | None) -> str:
    return "-" if count is None else f"{count:,.1f}".removesuffix(".0")
