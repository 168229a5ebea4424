"""What is shared names none of the user's folders."""

import shutil
from pathlib import Path

import pytest
from builders import delays

from rackemu.scenario.paths import loadable_from, shareable, shareable_text

SCENARIOS = Path(__file__).parents[2] / "scenarios"


@pytest.fixture
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "someone" / "project").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(folder.parent))
    monkeypatch.chdir(folder)
    return folder


def test_a_path_starts_here_or_keeps_only_what_tells_it_apart(project):
    paths = [str(project / "in/a.csv"), "~/client/b.csv", "/data/x/1/log", "/data/x/2/log", "10 Gbit/s"]
    short = ["./in/a.csv", "<elsewhere>/b.csv", "<elsewhere>/1/log", "<elsewhere>/2/log", "10 Gbit/s"]
    assert shareable(paths) == shareable(short) == short


def test_a_path_never_starts_from_above_the_home_folder(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert shareable(str(project / "a.csv")) == "<elsewhere>/a.csv"


def test_a_message_loses_its_folders_and_keeps_its_units():
    message = 'a = "/my data/x/a.npy": 1 Gbit/s / 2 B/s'
    assert shareable_text(message) == 'a = "<elsewhere>/a.npy": 1 Gbit/s / 2 B/s'


def test_a_saved_scenario_says_no_more_than_leads_to_its_files(project):
    tables = {"more": [str(project / "a"), str(project.parent / "b"), "/data/c"]}
    assert loadable_from(tables, project / "out") == {"more": ["../a", "~/b", "/data/c"]}


@pytest.mark.parametrize("command", ["run", "theory", "sweep", "tune"])
def test_no_output_names_the_users_folders(cli, project, tmp_path, monkeypatch, command):
    monkeypatch.setenv("HOME", str(tmp_path / "another"))
    monkeypatch.setattr("rackemu.view.sweep.files.save_figure", lambda *_, **__: None)
    for name in ("own-scheme.toml", "own_scheme.py"):
        shutil.copy(SCENARIOS / name, project)
    trace = delays(project, range(4))["delay"]["trace"]
    settings = [f"stragglers={{delay={{trace='{trace}'}}}}", "job.arithmetic=none"]
    words = {"sweep": ["--vary", f"stragglers.delay.trace={trace},gone.csv"], "tune": ["--effort", 0.001]}
    saving = [] if command == "theory" else ["--save", "out"]
    options = [*(f"--set={setting}" for setting in settings), *words.get(command, ()), *saving]
    status, out, _ = cli(command, "own-scheme.toml", "--trials", 1, "--jobs", 1, "--json", *options)
    assert status == 0 and "delays.csv" in out and "someone" not in out
    assert [path.name for path in project.glob("out/*") if b"someone" in path.read_bytes()] == []
