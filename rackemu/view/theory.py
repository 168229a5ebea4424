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

_OTHERS = {
    "lower_bound_s": "lower bound",
    "lemma2_s": "Lemma 2",
    "theorem2_s": "Theorem 2",
    "k_prime": "K'",
    "k_prime_s": "time by K'",
    "k_prime_finite": "finite-n estimate",
}


def theory_view(result: Result, predictions: Sequence[Prediction]) -> RenderableType:
    header = ["formula", "emulated", "95% ±", "ratio", "results: formula", "emulated"]
    report = Group(
        *(plain(line, "dim") for line in setting(result)),
        "",
        table(Sheet("Mean time", header, list(map(_row, predictions)))),
        "",
        plain("In the papers' terms", "bold"),
        bullets([f"{prediction.emulated.name}: {_terms(prediction)}." for prediction in predictions]),
        "",
        *_assumptions(predictions),
        *map(plain, result.notes),
    )
    return Trimmed(report)


def _row(prediction: Prediction) -> list[str]:
    formula, emulated = prediction.formula, prediction.emulated
    mean_s, interval = emulated.total_s.mean, emulated.total_s.ci95
    return [
        emulated.name,
        _time(formula.total_s if formula else None),
        _time(mean_s),
        _time(interval[1] - mean_s if interval and mean_s is not None else None),
        f"{mean_s / formula.total_s:.2f}" if formula and formula.total_s and mean_s is not None else "-",
        _count(formula.results_needed if formula else None),
        _count(emulated.results_needed),
    ]


def _terms(prediction: Prediction) -> str:
    if not (formula := prediction.formula):
        return "the papers have no formula for it"
    link = f" and a link {_shifted(prediction.link_s)}" if prediction.link_s else ""
    others = [
        f"{_OTHERS[name]} {(_time if name.endswith('_s') else _count)(value)}"
        for name, value in formula.others.items()
    ]
    return f"{formula.method}, where a worker takes {_shifted(prediction.worker_s)}{link}" + (
        f"; {', '.join(others)}" if others else ""
    )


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
    if modelled and not reasons:
        yield plain("The scenario keeps every assumption of the papers.", "bold")
    for assumption, found in reasons.items():
        yield plain(f"The papers assume that {assumption}, but here", "bold")
        yield bullets(found)


def _shifted(time_s: Shifted) -> str:
    parts = [show_time(time_s.least)] if time_s.least > 0 else []
    if time_s.mean > time_s.least:
        parts.append(f"Exp(mean {show_time(1 / time_s.rate)})")
    return " + ".join(parts) or "no time"


def _time(seconds: float | None) -> str:
    return "-" if seconds is None else show_time(seconds) if seconds else "0"


def _count(count: float | None) -> str:
    return "-" if count is None else f"{count:,.1f}".removesuffix(".0")
