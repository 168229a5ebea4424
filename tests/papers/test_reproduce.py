import csv
import json
import re

import pytest
from pytest import approx

from rackemu.papers import hierarchical
from rackemu.papers.catalogue import EXHIBITS, Runs, chosen
from rackemu.papers.decoding import guideline
from rackemu.papers.scaling import scaling
from rackemu.papers.winners import winners
from rackemu.view.exhibit import exhibit_view
from rackemu.view.terminal import console


@pytest.fixture(scope="module")
def runs():
    return Runs(trials=1)


@pytest.fixture(autouse=True)
def few_samples(monkeypatch):
    """No test here reads the figures that they give. tests/theory checks the samplers."""
    monkeypatch.setattr(hierarchical, "_SAMPLES", 100)


def by_first_cell(exhibit):
    return {next(iter(row.values())): row for row in exhibit.records()}


def test_figure_6a_as_a_table_a_plot_and_a_csv_file(cli, tmp_path, papers):
    status, out, _ = cli("reproduce", "Hierarchical-Fig6a", "--trials", 20, "--save", tmp_path / "new")
    assert status == 0
    assert float(re.search(r"200 trials the emulator is within (\S+) s of eq", out)[1]) < 1e-12
    assert (tmp_path / "new" / "hierarchical-fig6a.png").read_bytes().startswith(b"\x89PNG")
    with (tmp_path / "new" / "hierarchical-fig6a.csv").open(newline="") as file:
        rows = [{key: float(cell) for key, cell in row.items()} for row in csv.DictReader(file)]
    for row, case in zip(rows, papers["hierarchical"]["cases"]["fig6a"], strict=True):
        ours = [row[key] for key in ("k2", "exact", "lower bound", "Lemma 2", "Theorem 2")]
        assert ours == approx(
            [case[key] for key in ("k2", "expected_time", "lower_bound", "lemma2", "theorem2")]
        )
        assert row["emulated"] == approx(row["exact"], abs=2 * row["emulated 95% margin"])


def test_figure_6b_is_the_large_rack(runs):
    exhibit = hierarchical.figure_6b(runs, outers=[1])
    assert by_first_cell(exhibit)[1]["exact"] == approx(0.1691578205)
    assert float(re.search(r"emulator is within (\S+) s of eq", " ".join(exhibit.findings))[1]) < 1e-12


def test_real_peeling_wins_a_range_of_lambda(runs):
    table = by_first_cell(EXHIBITS["hierarchical-table1"](runs))
    # One trial each: four standard deviations.
    assert table["product"]["emulated"] == approx(0.5134, abs=0.03)
    assert table["polynomial"]["emulated"] == approx(0.2877, abs=0.013)
    figure = EXHIBITS["hierarchical-fig7"](runs)
    weights = [list(map(float, re.findall(r"λ = ([^,]+),", finding))) for finding in figure.findings]
    assert weights[0] == [7.8e-8]
    assert weights[1] == approx([7.261e-9, 5.128e-6], rel=1e-3, abs=0)
    assert weights[2] == approx([3.723e-9, 7.784e-8, 5.128e-6], rel=0.01, abs=0)
    assert by_first_cell(figure)[1e-8]["fastest"] == "peeled product"


def test_peeling_counts_of_figure_5(runs):
    rows = by_first_cell(EXHIBITS["product-fig5"](runs))
    for code, mean, deviation in ("(10,9,4)", 6913.0, 49.81), ("(100,81,2)", 7360.2, 34.06):
        assert rows[code]["Monte Carlo"] == approx(mean, abs=2 * rows[code]["Monte Carlo 95% margin"])
        assert rows[code]["emulated"] == approx(mean, abs=4 * deviation)


@pytest.mark.parametrize(
    ("name", "order"),
    [
        ("product-fig6", ["reed-solomon", "(10,9,4)", "(100,81,2)", "uncoded"]),
        ("product-fig7", ["reed-solomon", "(10,9,4)", "uncoded"]),
    ],
)
def test_schemes_lead_in_the_papers_order(runs, name, order):
    rows = EXHIBITS[name](runs).records()
    assert list(dict.fromkeys(row["fastest"] for row in rows)) == order
    assert rows[0]["reed-solomon emulated"] == approx(3.151e-4, rel=0.03)


def test_the_formula_only_exhibits_as_json(cli):
    status, out, _ = cli("reproduce", "product-fig4", "product-table2", "product-table3", "--json")
    curve, etas, costs = (exhibit["rows"] for exhibit in json.loads(out)["exhibits"])
    assert status == 0
    assert [row["whole code"] for row in curve[:4]] == ["(100,81,2)", "(21,19,3)", "(10,9,4)", None]
    assert (etas[2]["d"], etas[2]["r = 1"]) == (4, approx(1.2949, abs=3e-4))
    assert (costs[1]["scheme"], costs[1]["count"]) == ("reed-solomon", approx(3439e16))


def test_with_a_free_network_work_stealing_beats_the_codes_under_severe_stragglers(runs, capsys):
    sweep = {"cluster.uplink": ["32 Gbit/s"], "stragglers.slowdown.mean": [0.001, 3]}
    exhibit = winners(runs, {"sweep": sweep, "job.a": [10, 720], "job.b": [10, 720], "job.work": "1000 s"})
    calm, severe = exhibit.records()
    # Compute is all that counts here, and an uncoded task is a hundredth of it.
    assert (calm["fastest"], calm["mean (ms)"]) == ("uncoded", approx(10_000, rel=0.02))
    assert severe["fastest"] == "dynamic"
    assert exhibit.panels[0].values[0] == [0]
    console().print(exhibit_view(exhibit))
    out = capsys.readouterr().out
    assert out.index("A code is fastest in none of the 2 settings") < out.index("32 Gbit/s     0.001")


def test_scaling_measures_each_cost(runs):
    rows = {(row["cost"], row["scheme"]): row for row in scaling(runs, sides=(3, 4)).records()}
    # The master sends each 1.296 MB input to at least one rack through 10 Gbit/s.
    assert rows["communicate", "uncoded"]["ms at 81"] > 2 * 1.0368
    assert rows["encode", "reed-solomon"]["Table III"] == 0.86  # log(175 / 65) / log(256 / 81)
    assert rows["encode", "reed-solomon"]["ms at 81"] > 0
    assert ("encode", "uncoded") not in rows
    # Nine racks decode side by side, of which the master waits for four.
    assert (
        0 < rows["decode", "hierarchical"]["ms at 81"] < rows["decode", "hierarchical, in turn"]["ms at 81"]
    )


def test_the_guideline_sets_measured_gains_beside_table_1(runs):
    rows = guideline(runs, k2=3, powers=(1, 2)).records()
    assert [(row["k1"], row["workers"]) for row in rows] == [(3, 36), (9, 108)]
    assert [row["Table I, product"] for row in rows] == [(27 + 27) / (27 + 9), (81 + 243) / (81 + 81)]
    assert all(row["gain over product"] > 0 for row in rows)
    assert chosen(["scaling"]) == ["scaling", "scaling-guideline"]


def test_a_papers_word_names_all_its_exhibits(cli):
    assert chosen(["product-fig5", "product"]) == [
        f"product-{n}" for n in ["fig5", "fig4", "fig6", "fig7", "table2", "table3"]
    ]
    assert [line.split()[0] for line in cli("reproduce", "--list")[1].splitlines()] == chosen([])


@pytest.mark.parametrize(
    ("words", "message"),
    [(["product-fig8"], 'did you mean "product-fig'), (["--trials", "0"], "trials = 0, but")],
)
def test_bad_input_is_refused_before_anything_runs(cli, tmp_path, words, message):
    status, out, err = cli("reproduce", *words, "--save", tmp_path / "out")
    assert (status, out, list(tmp_path.iterdir())) == (2, "", [])
    assert message in err
