import gc
from pathlib import Path

import pytest
import tomli_w
from builders import JITTER, MATVEC, experiment, tables

import rackemu
from rackemu.emulator.emulation import Emulation
from rackemu.emulator.trial import no_garbage_collection
from rackemu.runs.experiment import Experiment

JOB = MATVEC | {"a": [10**6, 10], "arithmetic": "none"}


def test_a_run_that_would_die_in_its_trials_is_refused_before_them(monkeypatch):
    """With A to send out too, a trial was measured at 5.5 kB a worker."""
    monkeypatch.setattr("rackemu.runs.memory.available_bytes", lambda: 70e6)
    monkeypatch.delattr("rackemu.runs.experiment.Trial")
    with pytest.raises(rackemu.InputError, match="25,000 workers needs about"):
        rackemu.run(tables({"kind": "uncoded"}, racks=25, workers=1000, job=JOB, job__preloaded="none"))


LONG = {"kind": "power", "a": [100, 100], "iterations": 100_000, "arithmetic": "none"}


def emulations():
    return sum(isinstance(one, Emulation) for one in gc.get_objects())


def test_a_run_that_would_die_while_saving_is_refused_before_its_trials(cli, saved, tmp_path, monkeypatch):
    """Each of 16 workers has a task and two transfers in each round: 4.8 million spans of 43 bytes."""
    monkeypatch.setattr("rackemu.runs.memory.available_bytes", lambda: 200e6)
    monkeypatch.delattr("rackemu.runs.experiment.Trial")
    scenario = saved(tomli_w.dumps(tables({"kind": "uncoded"}, job=LONG)))
    status, _, err = cli("run", scenario, "--save", tmp_path / "run")
    assert status == 2 and "leave out --save" in err
    with pytest.raises(rackemu.InputError, match="recording a trial's timeline needs about"):
        experiment({"kind": "uncoded"}, job=LONG).timeline(0, 0)


def test_an_animation_that_would_not_fit_is_skipped(cli, monkeypatch):
    monkeypatch.setattr("rackemu.runs.memory._BYTES_PER_SPAN", 1e15)
    status, out, err = cli("run", Path(__file__).parents[2] / "scenarios" / "by-hand.toml", "--live")
    assert status == 0 and out.startswith("mds takes 5.25 s") and "animation is skipped" in err


def test_recorded_trials_do_not_pile_up():
    run = experiment({"kind": "uncoded"}, job=JOB, stragglers=JITTER)
    gc.collect()
    before = emulations()
    with no_garbage_collection():
        timelines = [run.timeline(0, number) for number in range(3)]
        assert all(timeline.completed for timeline in timelines) and emulations() == before


def test_the_rounds_of_a_long_trial_do_not_pile_up(monkeypatch):
    monkeypatch.setattr("rackemu.emulator.rounds._TASKS_BETWEEN_COLLECTIONS", 16 * 20)
    gc.collect()
    before = emulations()
    with no_garbage_collection():
        experiment({"kind": "uncoded"}, job=LONG | {"iterations": 100}).finished(0, 0)
        assert emulations() - before < 30


def test_large_trials_do_not_pile_up(monkeypatch):
    def counting(*words):
        alive.append(emulations())
        return finished(*words)

    alive, finished = [], Experiment.finished
    monkeypatch.setattr(Experiment, "finished", counting)
    gc.collect()
    rackemu.run(tables({"kind": "uncoded"}, workers=250, job=JOB, stragglers=JITTER), trials=5, jobs=1)
    assert alive[2] == alive[4]
