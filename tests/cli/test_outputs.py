import errno
import os
import tempfile
from pathlib import Path

import pytest
from builders import JITTER, delays, tables

import rackemu
from rackemu.cli import options, record
from rackemu.errors import InputError
from rackemu.scenario import parse_scenario, scenario_toml

QUICK = "--effort", 0.001, "--trials", 2, "--jobs", 1


@pytest.fixture
def scenario(tmp_path):
    stragglers = JITTER | delays(tmp_path, [1], [2])
    parsed = parse_scenario(tables({"kind": "uncoded"}, racks=1, workers=1, stragglers=stragglers))
    (tmp_path / "one.toml").write_text(scenario_toml(parsed, tmp_path))
    return tmp_path / "one.toml"


def visible(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != ".rackemu-checksums"}


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (["sweep", "SCENARIO", "--vary", "seed=1,2"], "sweep.csv"),
        (["sweep", "SCENARIO", "--vary", "seed=1,2"], "fastest.png"),
        (["tune", "SCENARIO", *QUICK], "candidates.csv"),
        (["reproduce", "product-table2"], "product-table2.csv"),
    ],
)
def test_a_user_s_file_stops_the_command_before_the_work(cli, scenario, tmp_path, words, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("mine")
    status, out, err = cli(*(scenario if w == "SCENARIO" else w for w in words), "--save", tmp_path / "out")
    assert (status, out) == (2, "") and f"{name} is not overwritten" in err
    assert visible(tmp_path / "out") == {name: "mine"}


def test_tune_saves_again_but_never_over_its_inputs(cli, scenario, tmp_path):
    assert [cli("tune", scenario, *QUICK, "--save", tmp_path)[0] for _ in range(2)] == [0, 0]
    assert str(tmp_path) not in (tmp_path / "winner.toml").read_text()
    assert rackemu.run(tmp_path / "winner.toml").best.completed == 2
    for words in (
        [tmp_path / "winner.toml", "--save", tmp_path],
        [scenario, "--save-scenario", tmp_path / "delays.csv"],
    ):
        status, _, err = cli("tune", *words, *QUICK)
        assert status == 2 and "it is an input" in err


def test_the_winner_is_saved_even_if_nobody_reads_the_report(cli, scenario, tmp_path, monkeypatch):
    def closed(document):
        raise OSError("the reader has left")

    monkeypatch.setattr(options, "print_json", closed)
    cli("tune", scenario, *QUICK, "--json", "--save-scenario", tmp_path / "best.toml")
    assert (tmp_path / "best.toml").exists()


def test_a_recording_that_could_not_be_written_is_refused_first(cli, tmp_path, monkeypatch):
    def denied(**_):
        raise PermissionError(errno.EACCES, "Permission denied")

    os.mkfifo(tmp_path / "pipe")
    assert "name a file" in cli("record", tmp_path / "pipe", "--overwrite")[2]
    monkeypatch.setattr(tempfile, "TemporaryFile", denied)  # permissions do not bind root
    assert "Permission denied" in cli("record", tmp_path / "new.csv")[2]


def test_a_long_recording_is_written_as_it_goes(cli, tmp_path, monkeypatch):
    rows, replace = [], Path.replace
    monkeypatch.setattr(record, "_WRITE_EVERY_S", 0)
    monkeypatch.setattr(Path, "replace", lambda a, b: rows.append(a.read_text().count("\n")) or replace(a, b))
    cli("record", tmp_path / "trace.csv", "--rounds", 3, "--shape", 2, "--jobs", 1)
    assert rows[:3] == [2, 3, 4]


def test_a_plot_never_replaces_a_user_s_picture(cli, scenario, tmp_path):
    (photo := tmp_path / "photo.png").write_text("mine")
    assert "is not overwritten" in cli("multicast", scenario, "--plot", photo)[2]
    with pytest.raises(InputError, match="is not overwritten"):
        rackemu.run(scenario).plot().save(photo)
    assert photo.read_text() == "mine"
    assert [cli("multicast", scenario, "--plot", tmp_path / "new.png")[0] for _ in range(2)] == [0, 0]
