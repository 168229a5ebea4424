"""The lean processes and clock rest on SimPy's internals, so they are held to its own behaviour."""

import weakref

import pytest
import simpy

from rackemu.emulator.processes import Clock, Processes


def story(env, start):
    told = []

    def child(name, generations):
        told.append((env.now, name, "starts"))
        yield env.timeout(1)
        told.append((env.now, name, "wakes"))
        for letter in "ab" * (generations > 0):
            start(child(name + letter, generations - 1))

    env.timeout(0).callbacks.append(lambda _: told.append((env.now, "an ordinary event")))
    start(child("a", 2))
    start(child("b", 2))
    env.run()
    return told


def test_processes_run_in_simpys_order():
    plain, clock = simpy.Environment(), Clock()
    assert story(clock, Processes(clock).start) == story(plain, plain.process)
    assert clock.now == 3


def test_an_ended_process_leaves_nothing_behind():
    env = Clock()
    processes = Processes(env)

    def idle():
        yield processes.end

    generator = idle()
    processes.start(generator)
    generator = weakref.ref(generator)
    env.step()
    assert generator() is None
    assert env.peek() == float("inf")


def test_an_error_in_a_process_is_raised():
    env = Clock()

    def failing():
        yield env.timeout(1)
        raise KeyError("lost")

    Processes(env).start(failing())
    with pytest.raises(KeyError, match="lost"):
        env.run()
