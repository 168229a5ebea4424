"""A real Dask cluster on loopback, whose workers can be killed and frozen."""

import os
import signal
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import psutil

from rackemu.executor.clients import bare_scheduler, client_at, worker_process
from rackemu.plan import Phase


class Workers:
    def __init__(self, stack, folder, count):
        self._stack, self._folder, self._count = stack, str(folder), count
        self.scheduler = bare_scheduler()
        self.address = stack.enter_context(self.scheduler).scheduler_address
        self.client = stack.enter_context(client_at(self.address))
        self.processes = {}
        self.restore()

    def pid(self, name):
        return self.processes[name].pid

    def restore(self):
        """Thaws the frozen and replaces the dead."""
        dead = [name for name in range(self._count) if name not in self.processes or self._is_dead(name)]
        eventually(lambda: len(self.client.nthreads()) == self._count - len(dead))
        for name in dead:
            self.processes[name] = self._stack.enter_context(
                worker_process(self.address, str(name), self._folder)
            )
        for process in self.processes.values():
            process.send_signal(signal.SIGCONT)
        self.client.wait_for_workers(self._count, timeout=120)

    def holds_nothing(self):
        def leftovers(dask_worker):
            import threading

            from rackemu.executor.agent import agents

            threads = [thread for thread in threading.enumerate() if thread.name.startswith("rackemu")]
            return len(agents) + len(threads) + len(dask_worker.data)

        return not any(self.client.run(leftovers).values())

    def _is_dead(self, name):
        return self.processes[name].poll() is not None


@contextmanager
def started(folder, count):
    with ExitStack() as stack:
        yield Workers(stack, folder, count)


def eventually(is_met):
    for _ in range(3000):
        if is_met():
            return
        time.sleep(0.02)
    raise AssertionError("it never came about")


def is_struck(pid):
    try:
        return psutil.Process(pid).status() in (psutil.STATUS_ZOMBIE, psutil.STATUS_STOPPED)
    except psutil.NoSuchProcess:
        return True


def sabotaged(kind, pids, how, others_s=0.0, log=None, **keys):
    """A scheme whose tasks sign the `log`, and send a signal to their own process if it is one of these."""

    class Sabotaged(kind):
        def build(self, plan):
            super().build(plan)
            plan.steps[:] = [
                replace(step, call=treacherous(step.call)) if step.phase is Phase.COMPUTE else step
                for step in plan.steps
            ]

    def treacherous(call):
        def task(*inputs):
            if log:
                with log.open("a") as file:
                    print(os.getpid(), file=file)
            if os.getpid() in pids:
                time.sleep(others_s / 2 if log else 0)  # until the others have begun
                os.kill(os.getpid(), how)
            else:  # or the others could finish before it has begun
                eventually(lambda: all(map(is_struck, pids)))
            time.sleep(others_s)
            return call(*inputs)

        return task

    return Sabotaged(**keys)
