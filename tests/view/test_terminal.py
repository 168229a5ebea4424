"""The command on a real pseudo-terminal, read through a terminal emulator."""

import fcntl
import io
import json
import os
import pty
import re
import select
import struct
import subprocess
import sys
import termios
from dataclasses import replace
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pyte
import pytest
import tomli_w
from builders import JITTER, tables
from rich.console import Console

from rackemu.view.timeline import live

ENTER_SCREEN, LEAVE_SCREEN = b"\x1b[?1049h", b"\x1b[?1049l"
PATIENCE_S = 60
INHERITED = {
    key: value for key, value in os.environ.items() if not re.search("COLOR|COLUMNS|LINES|TTY_", key)
}


class Terminal:
    def __init__(self, *words, size=(80, 24), **environment):
        self.fd, child = pty.openpty()
        fcntl.ioctl(child, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
        self.modes, self.output, self.screen = termios.tcgetattr(self.fd), b"", pyte.Screen(*size)
        self.stream = pyte.ByteStream(self.screen)
        self.process = subprocess.Popen(
            [sys.executable, "-m", "rackemu", *map(str, words)],
            env=INHERITED | {"TERM": "xterm-256color", "PYTHONIOENCODING": "utf-8"} | environment,
            stdin=child,
            stdout=child,
            stderr=child,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(child)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.fd)

    def read(self):
        assert select.select([self.fd], [], [], PATIENCE_S)[0], "\n".join(self.screen.display)
        try:
            data = os.read(self.fd, 2**16)
        except OSError:  # the command has closed its end
            data = b""
        self.output += data
        self.stream.feed(data)
        return data

    def wait_for(self, pattern):
        while not re.search(pattern, text := "\n".join(self.screen.display)):
            assert self.read(), text
        return text

    def finish(self):
        while self.read():
            pass
        assert self.output.count(ENTER_SCREEN) == self.output.count(LEAVE_SCREEN) == 1
        assert not self.screen.cursor.hidden and termios.tcgetattr(self.fd) == self.modes
        assert b"Traceback" not in self.output
        return self.process.wait(PATIENCE_S)


@pytest.fixture
def scenario(tmp_path):
    schemes = {"kind": "uncoded"}, {"kind": "hierarchical", "inner": 3, "outer": 3}
    path = tmp_path / "scenario.toml"
    path.write_text(tomli_w.dumps(tables(*schemes, trials=12, stragglers=JITTER, cluster__nic="1 Mbit/s")))
    return path


def test_a_live_run_moves_then_gives_the_same_numbers(cli, scenario, tmp_path):
    # Slow enough that a busy machine, on which frames are skipped, still draws many.
    with Terminal("run", scenario, "--speed", 2, "--save", tmp_path / "run", size=(200, 60)) as terminal:
        assert terminal.finish() == 0
    moving, after = terminal.output.decode().split(ENTER_SCREEN.decode())[1].split(LEAVE_SCREEN.decode())
    counts = list(map(int, re.findall(r"(\d+)/16", moving)))
    assert counts == sorted(counts) and counts[0] == 0 and counts[-1] == 16 and len(set(counts)) > 4
    assert after.index("worker 15") < after.index("Total time")
    quiet = json.loads(cli("run", scenario, "--no-live", "--json")[1])
    assert json.loads((tmp_path / "run" / "result.json").read_text()) == quiet


def test_ctrl_c_restores_the_terminal_and_keeps_the_finished_trials(cli, scenario, tmp_path):
    with Terminal("run", scenario, "--speed", 0.01, "--save", tmp_path / "run") as terminal:
        assert terminal.wait_for("crashed").startswith("trial ")  # nothing has scrolled off the top
        os.write(terminal.fd, b"\x03")
        assert terminal.finish() == 130
    assert b"Interrupted" in terminal.output.split(LEAVE_SCREEN)[1]
    kept = json.loads((tmp_path / "run" / "result.json").read_text())["schemes"][0]["samples_s"]
    assert kept == json.loads(cli("run", scenario, "--json")[1])["schemes"][0]["samples_s"][:9]


def test_without_colour_or_utf8_it_is_plain_text(scenario):
    with Terminal("run", scenario, "--speed", 1000, NO_COLOR="1", PYTHONIOENCODING="ascii") as terminal:
        assert terminal.finish() == 0
    moving = terminal.output.split(ENTER_SCREEN)[1].split(LEAVE_SCREEN)[0].replace(b"\x1b[?", b"")
    assert terminal.output.isascii() and b"?" not in moving and b"~~~" in moving
    assert not re.search(rb"\x1b\[[\d;]*(3\d|9\d)[;m]", terminal.output)


def test_the_viewer_answers_keys_and_restores_the_terminal():
    with Terminal("view", Path(__file__).parents[1] / "runs/saved/saved-format-1") as terminal:
        terminal.wait_for("quit")
        os.write(terminal.fd, b"\x1b[F")
        terminal.wait_for("waited 10 s for worker 2")
        os.write(terminal.fd, b"g")
        terminal.wait_for("3 peeled")
        os.write(terminal.fd, b"q")
        assert terminal.finish() == 0


def test_a_pipe_gets_no_escape_codes_and_a_frame_only_if_asked(cli, scenario):
    assert "straggling" not in cli("run", scenario)[1]
    out = cli("run", scenario, "--live")[1]
    assert out.count("straggling") == 1 and "\x1b" not in out and "Total time" in out
    _, out, err = cli("run", scenario, "--live", "--json")
    assert json.loads(out) == json.loads(cli("run", scenario, "--json")[1]) and "straggling" in err


def test_a_failed_trial_does_not_wait_for_a_fault_far_in_the_future(cli, tmp_path):
    faults = [{"kind": "crash", "worker": 0}, {"kind": "crash", "worker": 1, "at": "1000 days"}]
    (path := tmp_path / "s.toml").write_text(
        tomli_w.dumps(tables({"kind": "uncoded"}, stragglers=JITTER, fault=faults))
    )
    assert "✗ failed" in cli("run", path, "--live")[1]


@pytest.mark.parametrize("speed", ["0", "-1", "nan", "inf", "fast"])
def test_a_bad_speed_is_refused(cli, scenario, speed):
    status, _, err = cli("run", scenario, f"--speed={speed}")
    assert status == 2 and "--speed" in err


def test_a_pipe_gets_every_scheme_and_no_trailing_spaces(cli, tmp_path):
    schemes = [{"kind": "uncoded", "name": f"scheme {number}"} for number in range(25)]
    path, faults = tmp_path / "s.toml", [{"kind": "crash", "worker": 0}]
    path.write_text(tomli_w.dumps(tables(*schemes, racks=1, workers=2, trials=2, fault=faults)))
    out = cli("run", path, "--live")[1]
    assert out.count("✗ failed") == 25 and " \n" not in out
    assert "2 trials did not complete; master lacks 1 result" in " ".join(out.split())


def test_costly_frames_are_skipped_but_never_the_last(race, monkeypatch):
    drawn, timeline = [], race.timeline("uncoded")

    async def frames(*_):
        for _ in range(20):
            yield [replace(timeline, completed=False)]
        yield [timeline]

    monkeypatch.setattr(live, "time", SimpleNamespace(monotonic=count().__next__))  # a frame takes 1 s
    monkeypatch.setattr(live, "frame", lambda timelines, *_: drawn.append(timelines[0].completed) or "")
    live.watch(frames, 10, 1000, Console(file=io.StringIO(), force_terminal=True, force_interactive=True))
    assert drawn == [False] * 7 + [True]
