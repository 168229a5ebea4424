"""Timing on other systems' clocks, which are simulated."""

from functools import cache

import pytest
from threadpoolctl import ThreadpoolController

from rackemu.emulator import stopwatch


class Host:
    """The timed thread gets `share` of a core, and BLAS spreads each call over `threads`."""

    def __init__(self, tick_s=1e-9, share=1.0, threads=1):
        self.tick_s, self.share, self.threads = tick_s, share, threads
        self.own_s = 0.0

    def work(self, seconds):
        self.own_s += seconds / self.threads

    def perf_counter(self):
        return self.own_s / self.share

    def thread_time(self):
        self.own_s += 1e-6
        return self.own_s // self.tick_s * self.tick_s

    def process_time(self):
        return self.thread_time() * self.threads


@pytest.fixture
def timed(monkeypatch):
    def seconds(host, call_s):
        monkeypatch.setattr(stopwatch, "time", host)
        return stopwatch.cpu_seconds(lambda: host.work(call_s))

    monkeypatch.setattr(stopwatch, "_cpu_clock", cache(stopwatch._cpu_clock.__wrapped__))
    return seconds


@pytest.mark.parametrize("call_s", [2e-5, 1e-3, 0.011, 0.025, 3])
def test_a_clock_that_ticks_as_on_windows(timed, call_s):
    assert timed(Host(tick_s=1 / 64), call_s) == pytest.approx(call_s, rel=0.01)


@pytest.mark.parametrize(("tick_s", "call_s"), [(1e-9, 0.002), (1 / 64, 3)])
def test_waiting_for_a_core_is_not_counted(timed, tick_s, call_s):
    assert timed(Host(tick_s, share=0.5), call_s) == pytest.approx(call_s, rel=0.01)


def test_a_blas_that_cannot_be_limited_is_charged_for_all_its_threads(timed, monkeypatch):
    monkeypatch.setattr(stopwatch, "_blas", lambda: ThreadpoolController().select(user_api="none"))
    assert timed(Host(threads=4), 0.1) == pytest.approx(0.1, rel=0.01)
