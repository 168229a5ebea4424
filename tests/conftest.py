import itertools
import json
import os
from pathlib import Path

import numpy as np
import pytest
from builders import delays, tables

import rackemu
from rackemu.cli import main
from rackemu.traces.hints import Hints
from rackemu.traces.reading import read_trace

SHARED = Path(__file__).resolve().parents[2] / "shared"

# Or each process that a test starts would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture(scope="session")
def shared():
    """The reference values and real traces, which live beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("no shared folder beside the checkout")
    return SHARED


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def cli(capsys):
    """Runs the command in this process and gives (status, stdout, stderr)."""

    def call(*words):
        status = main([str(word) for word in words])
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a new file."""
    numbers = itertools.count()

    def save(content, name=None):
        path = tmp_path / (name or f"trace{next(numbers)}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(saved):
    return lambda content, **hints: read_trace(saved(content), Hints(**hints))


@pytest.fixture(scope="session")
def race(tmp_path_factory):
    """Nine workers on free links, whose tasks take only these delays. By hand, the three trials take:

    uncoded       9, 20, 10   the slowest worker
    hierarchical  3,  3,  3   the second of the racks' second workers
    product       3,  3,  3   trial 2 peels at 3 s, with workers 2, 5 and 8 left behind
    """
    rounds = [1, 2, 9, 1, 3, 4, 2, 3, 5], [1, 2, 20, 1, 3, 4, 2, 3, 5], [1, 2, 10, 1, 3, 4, 2, 3, 5]
    return rackemu.run(
        tables(
            {"kind": "uncoded"},
            {"kind": "hierarchical", "inner": 2, "outer": 2},
            {"kind": "product", "n": 3, "k": 2},
            racks=3,
            workers=3,
            trials=3,
            stragglers=delays(tmp_path_factory.mktemp("trace"), *rounds),
        )
    )


@pytest.fixture(scope="session")
def wired():
    """Real links, uneven racks, a crash and a pause; the uncoded scheme cannot finish."""
    return rackemu.run(
        tables(
            {"kind": "uncoded", "name": "<b>[/x]\x1b[31m&"},
            {"kind": "mds", "split": [2, 3], "name": "=1+1"},
            {"kind": "speculative", "name": "名前"},
            racks=3,
            workers=[2, 5, 3],
            trials=4,
            cluster__nic="1 Mbit/s",
            cluster__uplink="1 Mbit/s",
            cluster__speed="100 kFLOP/s",
            stragglers={"slowdown": {"dist": "exponential", "shift": 1, "mean": 1}},
            fault=[
                {"kind": "crash", "worker": 3, "at": "10 ms"},
                {"kind": "pause", "worker": 8, "at": "200 ms", "duration": "100 ms"},
            ],
        )
    )


@pytest.fixture(scope="session")
def iterated():
    """Three rounds on two workers. A task takes 1 s on worker 0, and 2 s on worker 1."""
    job = {"kind": "power", "a": [4, 4], "iterations": 3, "work": "2 s"}
    stragglers = {"slowdown": {"samples": np.array([[1.0, 2.0]])}}
    return rackemu.run(tables({"kind": "uncoded"}, racks=1, workers=2, job=job, stragglers=stragglers))


@pytest.fixture(scope="session")
def papers(shared):
    return json.loads((shared / "reference" / "papers.json").read_text())


@pytest.fixture(scope="session")
def six_workers(tmp_path_factory):
    from dask_cluster import started

    with started(tmp_path_factory.mktemp("dask"), 6) as workers:
        yield workers


@pytest.fixture
def dask(six_workers):
    """Six real Dask workers. Whatever a test does, they must hold nothing afterwards."""
    from dask_cluster import eventually

    yield six_workers
    six_workers.restore()
    eventually(six_workers.holds_nothing)


@pytest.fixture
def full_disk():
    """A file that takes no bytes."""
    if not (path := Path("/dev/full")).exists():
        pytest.skip("no /dev/full")
    return path
