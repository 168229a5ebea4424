import gc

import pytest
from builders import JITTER, MATVEC, tables

import rackemu
from rackemu.emulator.emulation import Emulation
from rackemu.runs.experiment import Experiment

JOB = MATVEC | {"a": [10**6, 10], "arithmetic": "none"}


def test_a_run_that_would_die_in_its_trials_is_refused_before_them(monkeypatch):
    """With A to send out too, a trial was measured at 5.5 kB a worker."""
    monkeypatch.setattr("rackemu.runs.memory.available_bytes", lambda: 70e6)
    monkeypatch.delattr("rackemu.runs.experiment.Trial")
    with pytest.raises(rackemu.InputError, match="25,000 workers needs about"):
        rackemu.run(tables({"kind": "uncoded"}, racks=25, workers=1000, job=JOB, job__preloaded="none"))


def test_large_trials_do_not_pile_up(monkeypatch):
    def counting(*words):
        alive.append(sum(isinstance(one, Emulation) for one in gc.get_objects()))
        return finished(*words)

    alive, finished = [], Experiment.finished
    monkeypatch.setattr(Experiment, "finished", counting)
    gc.collect()
    rackemu.run(tables({"kind": "uncoded"}, workers=250, job=JOB, stragglers=JITTER), trials=5, jobs=1)
    assert alive[2] == alive[4]
