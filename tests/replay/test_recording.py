import csv
import gzip
import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

TRACES = Path(__file__).parents[2] / "traces"


def test_every_process_is_timed_once_a_round_and_the_trace_replays(cli, tmp_path):
    path = tmp_path / "mine.csv"
    assert cli("record", path, "--jobs", 2, "--rounds", 3, "--shape", "20x30x40")[0] == 0
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["round"], row["worker"]) for row in rows] == [(r, f"m0-w{w}") for r in "012" for w in "01"]
    assert json.loads(cli("replay", path, "--json")[1])["schemes"][0]["trials"] == 3


def test_a_larger_product_takes_longer(cli, tmp_path):
    words = "record", tmp_path / "mine.csv", "--jobs", 1, "--rounds", 3, "--json", "--overwrite"
    small, large = (json.loads(cli(*words, "--shape", side)[1])["median_s"] for side in (2, 500))
    assert 0 < small < large


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["old.csv"], "--overwrite"),
        (["nowhere/new.csv"], "no folder"),
        (["--shape", "10x10"], "one size or three"),
        (["--shape", "10000000"], "smaller shape"),
        (["--rounds", 0], "rounds = 0"),
    ],
)
def test_refusals(cli, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    Path("old.csv").write_text("kept")
    status, _, err = cli("record", *options)
    assert status == 2 and message in err
    assert Path("old.csv").read_text() == "kept" and not Path("trace.csv").exists()


def test_the_readme_counts_the_bundled_traces_as_they_are_read(cli):
    counts = re.findall(
        r"`(\S+\.csv)` \|.*\| (\d+) \D*(?:8 racks)? x (\d+) rounds", (TRACES / "README.md").read_text()
    )
    assert {name for name, *_ in counts} == {path.name for path in TRACES.glob("*.csv")}
    for name, workers, rounds in counts:
        assert json.loads(cli("trace", TRACES / name, "--json")[1])["hosts"] == int(workers)
        assert len((TRACES / name).read_text().splitlines()) == int(workers) * int(rounds) + 1


def test_the_synthetic_tail_has_the_published_mean():
    durations_s = runpy.run_path(TRACES / "make/synthetic.py")["long_tail"](np.random.default_rng(0))
    slowdown = durations_s / np.median(durations_s)
    assert slowdown[slowdown > 2].mean() == pytest.approx(8, rel=0.15)


def test_the_spark_log_names_no_machine():
    text = gzip.decompress((TRACES / "spark-local.jsonl.gz").read_bytes()).decode()
    assert not re.search(r'[" :=]/\w+/', text)
    assert set(re.findall(r'"(?:Host|User)":"([^"]*)"', text)) <= {"localhost", "127.0.0.1", "user"}
