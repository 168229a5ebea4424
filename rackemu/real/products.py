"""Products that are really wanted: `rackemu.matmul`, and the operator of `rackemu.distribute`."""

import math
import os
import threading
import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, Self

import numpy as np
from scipy.sparse.linalg import LinearOperator

from rackemu.arrays import Floats
from rackemu.errors import InputError, PoolError, about
from rackemu.executor.clients import client_at, current_client, local_client
from rackemu.executor.job import RealJob, check_multicast
from rackemu.executor.session import Session
from rackemu.runs.experiment import Experiment
from rackemu.scenario import Scenario, parse_scenario
from rackemu.timeline import Timeline

Table = Mapping[str, Any]

_USUAL_CLUSTER = {
    "nic": "10 Gbit/s",
    "uplink": "unlimited",
    "speed": "20 GFLOP/s",
    "memory": "5 GB/s",
    "multicast": "unicast",
}
"""Schemes size their tasks by these, and then go by what they see."""
_USUAL_OVERHEAD = "2 ms"
_MOST_RACKS = 64
_SAFE_EXPONENT = 200
"""The check squares products of entries, so those beyond 2 to this power, either way, are rescaled."""


def matmul(
    a: Any, b: Any, scheme: Table | str | None = None, client: Any = None, cluster: Table | None = None
) -> Floats:
    """`a @ b`, computed on Dask under a scheme, and checked. `b` is a matrix or a vector.

    `scheme` and `cluster` take the keys of a scenario's tables. `client` is a Dask client or an address.
    """
    (left, left_scale), (right, right_scale) = _operand("a", a, (2,)), _operand("b", b, (1, 2))
    if left.shape[1] != len(right):
        raise InputError(f"a is {left.shape} and b is {right.shape}, so b needs {left.shape[1]} rows")
    job: dict[str, Any] = {"a": left.T, "b": right}
    if right.size == len(right):
        job = {"kind": "matvec", "a": left}
    with ExitStack() as stack:
        product = _Product(_session(stack, client), left, job, scheme, cluster)
        answer = product.of(np.atleast_2d(right.T))
    return _rescaled(answer.reshape(len(left), *right.shape[1:]), left_scale + right_scale)


def distribute(
    a: Any, scheme: Table | str | None = None, client: Any = None, cluster: Table | None = None
) -> "DistributedMatrix":
    """A scipy `LinearOperator` for `a`, whose chunks stay on the workers. The arguments are `matmul`'s."""
    return DistributedMatrix(a, scheme, client, cluster)


class DistributedMatrix(LinearOperator):  # type: ignore[misc]
    """The workers drop its chunks on `close`, at the end of a `with`, or when nothing refers to it."""

    def __init__(self, a: Any, scheme: Table | str | None, client: Any, cluster: Table | None) -> None:
        matrix, self._scale = _operand("a", a, (2,))
        super().__init__(np.dtype(float), matrix.shape)
        # A copy: chunks may be sent again later, and must be those of the same matrix.
        self._matrix, self._scheme, self._cluster = matrix.copy(), scheme, cluster
        self._products: dict[bool, _Product] = {}
        self._turn = threading.Lock()
        self.timeline: Timeline | None = None
        """Of the last product."""
        with ExitStack() as stack:
            self._session = _session(stack, client)
            self._product(transposed=False)
            self.close = weakref.finalize(self, stack.pop_all().close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _matvec(self, x: Any) -> Any:
        return self._times(x, transposed=False)

    def _rmatvec(self, x: Any) -> Any:
        """The transpose is distributed when it is first needed."""
        return self._times(x, transposed=True)

    def _times(self, x: Any, transposed: bool) -> Any:
        if not self.close.alive:
            raise InputError("this operator has been closed")
        if np.iscomplexobj(x):
            return self._times(x.real, transposed) + 1j * self._times(x.imag, transposed)
        vector, scale = _operand("x", np.ravel(x), (1,))
        with self._turn:
            product = self._product(transposed)
            answer = product.of(vector[None])
            self.timeline = product.timeline
        return _rescaled(answer[:, 0], self._scale + scale)

    def _product(self, transposed: bool) -> "_Product":
        if transposed not in self._products:
            matrix = self._matrix.T if transposed else self._matrix
            job = {"kind": "matvec", "a": matrix, "preloaded": "a"}
            product = _Product(self._session, matrix, job, self._scheme, self._cluster)
            product.load()
            self._products[transposed] = product
        return self._products[transposed]


class _Product:
    """A job's Plan for the workers that there are."""

    def __init__(
        self, session: Session, a: Floats, job: Table, scheme: Table | str | None, cluster: Table | None
    ) -> None:
        scenario = _scenario(session, job, scheme, cluster or {})
        check_multicast(scenario.scheme[0].multicast or scenario.cluster.multicast)
        experiment = Experiment(scenario)
        experiment.take_timings(())
        self._session, self._name = session, scenario.scheme[0].name
        self._job = RealJob(session, experiment.programs[0], self._name, a)
        self._calm = experiment.samplers[0].conditions(0)
        self.timeline: Timeline | None = None
        session.call(session.muster())

    def load(self) -> None:
        self._session.call(self._job.load(np.zeros((1, 0))))

    def of(self, b: Floats) -> Floats:
        """`a @ b.T`"""
        with about(f'scheme "{self._name}"'):
            outcome, self.timeline, answer = self._session.call(
                self._job.trial(b, self._calm, keeps_work=True)
            )
        if answer is None:
            lost = self._session.lost_names()
            cause = f"lost too many Dask workers ({lost})" if lost else "gave no answer"
            raise PoolError(f'scheme "{self._name}" {cause}: {outcome.failure}')
        return answer


def _session(stack: ExitStack, client: Any) -> Session:
    client = current_client() if client is None else client
    if client is None:
        client = stack.enter_context(local_client(os.cpu_count() or 1))
    elif isinstance(client, str):
        client = stack.enter_context(client_at(client))
    elif not hasattr(client, "scheduler_info") or not hasattr(client, "run") or client.asynchronous:
        raise InputError("client must be a blocking distributed.Client, or a scheduler's address")
    return stack.enter_context(Session(client))


def _scenario(session: Session, job: Table, scheme: Table | str | None, cluster: Table) -> Scenario:
    """With no layout given, it has the fewest racks that the scheme accepts."""
    workers, slots = len(session.workers), 1
    if scheme is None:  # work stealing survives any loss, and can use every thread
        scheme, slots = "dynamic", min(worker.threads for worker in session.workers)
    keys = {"kind": scheme} if isinstance(scheme, str) else scheme
    if isinstance(keys, Mapping) and keys.get("kind") == "speculative":
        keys = {"detect_after": "0 s", **keys}  # the executor has already waited for a silent worker
    tables = {
        "job": {**job, "arithmetic": "none", "task_overhead": _USUAL_OVERHEAD},
        "scheme": [keys],
    }
    if {"workers", "topology"} & set(cluster):
        usual = {
            key: value for key, value in _USUAL_CLUSTER.items() if key != "uplink" or "workers" in cluster
        }
        return parse_scenario(tables | {"cluster": usual | dict(cluster)})
    refusals = []
    for racks in [cluster["racks"]] if "racks" in cluster else range(1, min(workers, _MOST_RACKS) + 1):
        if type(racks) is not int or not 1 <= racks <= workers:
            raise InputError(f"cluster.racks = {racks!r}, but Dask has workers for 1 to {workers:,}")
        sizes = [slots * len(rack) for rack in np.array_split(range(workers), racks)]
        layout = {"racks": racks, "workers": sizes, "workers_per_host": slots}
        try:
            return parse_scenario(tables | {"cluster": _USUAL_CLUSTER | layout | dict(cluster)})
        except InputError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _operand(name: str, value: Any, dimensions: tuple[int, ...]) -> tuple[Floats, int]:
    """As float64, and the power of two that has been taken out of it."""
    array = np.asarray(value)
    if (
        array.dtype.kind not in "fiub"
        or array.ndim not in dimensions
        or not array.size
        or np.ma.is_masked(value)
    ):
        expected = " or ".join({1: "vector", 2: "matrix"}[count] for count in dimensions)
        raise InputError(
            f"{name} must be a dense, real {expected}, but it is a {type(value).__name__} "
            f"of {array.dtype} and shape {getattr(value, 'shape', array.shape)}"
        )
    array = array.astype(np.float64, copy=False)
    largest = float(np.maximum(array.max(), -array.min()))
    if not math.isfinite(largest):
        raise InputError(f"{name} holds nan or infinite entries")
    exponent = math.frexp(largest)[1]
    return (np.ldexp(array, -exponent), exponent) if abs(exponent) > _SAFE_EXPONENT else (array, 0)


def _rescaled(answer: Floats, exponent: int) -> Floats:
    """A plain array of the caller's own: what arrives may be a view, or read-only."""
    return np.ldexp(answer, exponent, order="C") if exponent else np.array(answer, order="C")
