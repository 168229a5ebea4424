import gc
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from dask_cluster import eventually, sabotaged, started
from scipy.sparse import csr_array
from scipy.sparse.linalg import cg, eigsh, lsqr

import rackemu
from rackemu.executor import worker
from rackemu.executor.session import Session
from rackemu.plan import Phase, Status
from rackemu.schemes.dynamic.scheme import Dynamic
from rackemu.schemes.hierarchical import Hierarchical
from rackemu.schemes.mds import FlatMDS
from rackemu.schemes.speculative.scheme import Speculative
from rackemu.schemes.uncoded import Uncoded

RANDOM = np.random.default_rng(5)
A, B, X = RANDOM.normal(size=(61, 300)), RANDOM.normal(size=(300, 47)), RANDOM.normal(size=300)
OWN = Path(__file__).parents[2] / "scenarios" / "own_scheme.py"
SCHEMES = [
    None,
    "uncoded",
    "replication",
    "speculative",
    "rateless",
    {"kind": "rateless", "code": "lt", "tasks": 12, "redundancy": 3},
    {"kind": "mds", "k": 4},
    {"kind": "polynomial", "k": 4},
    {"kind": "matdot", "parts": 3},
    {"kind": "uncoded", "inner_parts": 3},
    {"kind": "hierarchical", "inner": 2, "outer": 2},
    {"kind": "product", "n": [2, 3], "k": [1, 2]},
    {"kind": "product", "n": [2, 3], "k": [1, 2], "decode": "workers"},
    {"file": str(OWN)},
]


def is_close(found, expected):
    return found.shape == expected.shape and np.linalg.norm(found - expected) <= 1e-9 * np.linalg.norm(
        expected
    )


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(worker, "SILENT_S", 0.5)


@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
def test_every_scheme_gives_numpys_products(dask, scheme):
    assert is_close(rackemu.matmul(A, B, scheme, dask.client), A @ B)
    with rackemu.distribute(A, scheme, dask.client) as operator:
        assert is_close(operator @ X, A @ X) and is_close(operator @ B[:, :2], A @ B[:, :2])


@pytest.mark.parametrize("multicast", ["unicast", "relay", "tree", "chain"])
def test_the_multicast_strategy_decides_the_path(dask, multicast):
    wide = RANDOM.normal(size=(6, 20_000))  # so that a chain takes several pieces
    with rackemu.distribute(wide, "uncoded", dask.client, {"racks": 2, "multicast": multicast}) as operator:
        assert is_close(operator @ wide[0], wide @ wide[0])
        spans = operator.timeline.spans
    senders = set(spans["node"][spans["phase"] == Phase.DISTRIBUTE].tolist())
    assert senders == {"unicast": {8}, "relay": {6, 7, 8}, "tree": {8, 0, 3}, "chain": {8}}[multicast]


def test_only_the_operands_and_the_answer_pass_through_the_caller(dask, monkeypatch):
    moved, ask = [], Session._ask

    async def counting(self, worker, key, **request):
        moved.append(key.name)
        return await ask(self, worker, key, **request)

    monkeypatch.setattr(Session, "_ask", counting)
    with rackemu.distribute(A, {"kind": "mds", "k": 4}, dask.client) as operator:
        for _ in range(3):
            operator @ X
    assert moved.count(0) == 1 and moved.count(1) == 3 and len(moved) == 7


def test_scipys_solvers_run_on_the_operator(dask):
    matrix = A @ A.T / 300 + np.eye(61)
    operator = rackemu.distribute(matrix, "rateless", dask.client)
    solution, status = cg(operator, X[:61], rtol=1e-10)
    assert status == 0 and np.allclose(solution, np.linalg.solve(matrix, X[:61]), atol=1e-8)
    assert eigsh(operator, k=1, tol=1e-8)[0][0] == pytest.approx(np.linalg.eigvalsh(matrix)[-1], rel=1e-7)
    del operator
    gc.collect()
    with rackemu.distribute(B[:, :4], client=dask.address) as tall:
        assert np.allclose(lsqr(tall, X)[0], np.linalg.lstsq(B[:, :4], X)[0])
        assert is_close(tall @ (1j * X[:4] + 2), B[:, :4] @ (1j * X[:4] + 2))
    with pytest.raises(rackemu.InputError, match="closed"):
        tall @ X[:4]


@pytest.mark.parametrize(
    ("a", "b"),
    [(A * 1e-160, B * 1e140), (A[:1, :1], B[:1, :1]), (A > 0, X.astype(int)), (A * 0, B), (A, B[:, :1])],
    ids=["scaled", "one entry", "whole numbers", "zero", "a column"],
)
def test_odd_operands(dask, a, b):
    assert is_close(rackemu.matmul(a, b, {"kind": "mds", "k": 4}, dask.client), a.astype(float) @ b)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((A, A), "b needs 300 rows"),
        ((A * 1j, B), "dense, real matrix"),
        ((csr_array(A), B), "csr_array"),
        ((A * np.nan, B), "nan"),
        ((A, B, {"kind": "mds", "k": 7}), "k = 7, but there are 6 workers"),
        ((A, B, {"kind": "uncoded", "multicast": "switch"}), '"switch" needs switch hardware'),
        ((A, B, {"kind": "uncoded", "multicast": "log"}), '"log" exists only on paper'),
        ((A, B, {"kind": "uncoded", "multicast": {"gamma": [[2, 1.5]]}}), "gamma table"),
    ],
)
def test_refusals(dask, arguments, message):
    with pytest.raises(rackemu.InputError, match=message):
        rackemu.matmul(*arguments, client=dask.client)


def spoiled(spoil):
    class Spoiled(FlatMDS):
        def build(self, plan):
            super().build(plan)
            object.__setattr__(plan.steps[-2], "call", spoil)

    return Spoiled(k=4)


def test_a_wrong_answer_fails_the_check(dask):
    with pytest.raises(rackemu.InputError, match="failed the result check"):
        rackemu.matmul(A, X, spoiled(lambda left, right: left @ right.T * (1 + 1e-7)), dask.client)


def test_an_error_on_a_worker_is_named(dask):
    with pytest.raises(rackemu.InputError, match=r'Dask worker "\d": ZeroDivisionError'):
        rackemu.matmul(A, X, spoiled(lambda left, right: 1 / 0), dask.client)


def test_a_killed_worker_is_a_loss_that_the_collector_hears_of(dask):
    scheme = sabotaged(FlatMDS, [dask.pid(1)], signal.SIGKILL, others_s=0.2, k=5)
    with rackemu.distribute(A, scheme, dask.client) as operator:
        assert is_close(operator @ X, A @ X)
        spans = operator.timeline.spans
        assert spans["node"][spans["status"] == Status.CRASHED].tolist() == [1]
        assert is_close(operator @ -X, A @ -X)
        dask.processes[2].kill()
        with pytest.raises(
            rackemu.InputError, match=r'too many Dask workers \("1", "2"\): master lacks 1 result'
        ):
            operator @ X


def test_speculation_does_not_wait_for_sparks_timeout_once_workers_are_dead(dask):
    with rackemu.distribute(A, "speculative", dask.client) as operator:
        for name in range(3):
            dask.processes[name].kill()
        assert is_close(operator @ X, A @ X) and operator.timeline.end_s < Speculative().detect_after


def test_the_master_moves_when_its_worker_is_killed(dask):
    scheme = sabotaged(Dynamic, [dask.pid(5)], signal.SIGKILL)
    assert is_close(rackemu.matmul(A, B, scheme, dask.client), A @ B)
    eventually(lambda: dask.processes[5].poll() is not None)


def test_no_task_runs_twice_when_the_master_moves(dask, tmp_path):
    scheme = sabotaged(FlatMDS, [dask.pid(5)], signal.SIGKILL, others_s=0.3, log=tmp_path / "log", k=5)
    with rackemu.distribute(A, scheme, dask.client, {"racks": 1}) as operator:
        assert is_close(operator @ X, A @ X)
        signed = (tmp_path / "log").read_text().split()
        assert len(signed) == len(set(signed))
        assert is_close(operator @ -X, A @ -X)  # and no result outlives its product


@pytest.mark.parametrize("frozen", [0, 5])
def test_a_worker_that_is_frozen_from_the_start_is_a_straggler(dask, frozen):
    dask.processes[frozen].send_signal(signal.SIGSTOP)
    for scheme in (None, {"kind": "hierarchical", "inner": 2, "outer": 2}, {"kind": "mds", "k": 4}):
        assert is_close(rackemu.matmul(A, B, scheme, dask.client, {"racks": 2, "multicast": "chain"}), A @ B)
    with rackemu.distribute(A, {"kind": "mds", "k": 5}, dask.client) as operator:
        assert is_close(operator @ X, A @ X)
        dask.processes[frozen].send_signal(signal.SIGCONT)
        dask.processes[2].send_signal(signal.SIGSTOP)
        assert is_close(operator @ X, A @ X)  # which needs the first to have caught up


def test_roles_move_off_a_worker_that_freezes(dask, impatient):
    scheme = sabotaged(Hierarchical, [dask.pid(2)], signal.SIGSTOP, others_s=0.1, inner=2, outer=2)
    assert is_close(rackemu.matmul(A, B, scheme, dask.client), A @ B)
    assert psutil.Process(dask.pid(2)).status() == psutil.STATUS_STOPPED


@pytest.mark.parametrize("multicast", ["tree", "chain"])
def test_blocks_go_around_a_worker_that_freezes(dask, impatient, multicast):
    with rackemu.distribute(A, {"kind": "mds", "k": 5}, dask.client, {"multicast": multicast}) as operator:
        eventually(lambda: (operator @ X).size and not len(operator.timeline.outages))
        dask.processes[0].send_signal(signal.SIGSTOP)
        assert is_close(operator @ X, A @ X)


def test_a_worker_that_stays_frozen_is_given_up(dask, monkeypatch):
    monkeypatch.setattr(worker, "LOST_S", 1.0)
    with pytest.raises(rackemu.InputError, match=r'lost too many Dask workers \("0"\)'):
        rackemu.matmul(A, B, sabotaged(Uncoded, [dask.pid(0)], signal.SIGSTOP), dask.client)


def test_ctrl_c_leaves_nothing_on_the_workers(dask):
    caller, victim = os.getpid(), dask.pid(0)

    def interrupt(left, right):
        if os.getpid() == victim:
            os.kill(caller, signal.SIGINT)
        __import__("time").sleep(0.5)

    with pytest.raises(KeyboardInterrupt):
        rackemu.matmul(A, B, spoiled(interrupt), dask.client)


def test_a_dead_scheduler_is_one_error(tmp_path):
    with started(tmp_path, 1) as dask, rackemu.distribute(A, client=dask.address) as operator:
        dask.scheduler.close()
        with pytest.raises(rackemu.PoolError, match="scheduler"):
            eventually(lambda: operator @ X is None)


def test_with_no_client_a_local_cluster_comes_and_goes(tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text(
        "import psutil, rackemu\n"
        "print(rackemu.matmul([[1, 2], [3, 4]], [5, 6]).tolist(), psutil.Process().children())\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("[17.0, 39.0] []\n", "")
