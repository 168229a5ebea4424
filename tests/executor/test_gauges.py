import asyncio
from types import SimpleNamespace

from rackemu.executor import gauges
from rackemu.executor.orders import Reply


def test_the_overhead_leaves_out_the_imports_of_each_workers_first_task(monkeypatch):
    clock = SimpleNamespace(now_s=0)
    monkeypatch.setattr(gauges, "time", SimpleNamespace(perf_counter=lambda: clock.now_s))

    class ColdWorker:
        next_s = 400

        def order(self, scope, order, then):
            clock.now_s, self.next_s = clock.now_s + self.next_s, 2
            then(Reply(0))

    gauge = gauges.Gauges(SimpleNamespace(new_scope=lambda: 0))
    assert asyncio.run(gauge.overhead_s([ColdWorker() for _ in range(30)])) == 2
