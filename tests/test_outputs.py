import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from rackemu.errors import InputError
from rackemu.outputs import Outputs


def visible(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != ".rackemu-checksums"}


def write(outputs, *texts, error=None):
    with outputs.writing() as scratches:
        for scratch, text in zip(scratches, texts):
            scratch.write_text(text)
        if error:
            raise error


def test_a_set_is_replaced_whole_and_only_while_it_is_ours(tmp_path):
    pair = Outputs(tmp_path, ["a", "b"])
    write(pair, "1", "1")
    with pytest.raises(InputError, match="No space"):
        write(pair, "2", error=OSError(errno.ENOSPC, "No space left on device"))
    assert visible(tmp_path) == {"a": "1", "b": "1"}
    write(pair, "3")
    assert visible(tmp_path) == {"a": "3"}
    (tmp_path / "a").write_text("edited")
    with pytest.raises(InputError, match="not overwritten"):
        write(pair, "4")
    assert visible(tmp_path) == {"a": "edited"}


def test_a_named_file_replaces_only_its_own_kind_and_never_an_input(tmp_path):
    for text in "12":
        write(Outputs.named(tmp_path / "a", "scenario"), text)
    with pytest.raises(InputError, match="your own work"):
        write(Outputs.named(tmp_path / "a", "export"), "3")
    with pytest.raises(InputError, match="is an input"):
        Outputs.named(tmp_path / "a", "scenario").check([tmp_path / "a"])
    assert visible(tmp_path) == {"a": "2"}


def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path):
    (tmp_path / "a").touch(0o600)
    (tmp_path / "link").symlink_to("a")
    write(Outputs.named(tmp_path / "link", "export"), "new")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "a").read_text() == "new"
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["pipe", "missing/a"])
def test_what_cannot_be_written_is_named(tmp_path, name):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match=f"cannot write .*{name}"):
        Outputs.named(tmp_path / name, "export")


def test_what_a_killed_writer_left_is_cleared_by_the_next(tmp_path):
    killed = f"""
import os, pathlib, rackemu.outputs
with rackemu.outputs.Outputs(pathlib.Path({str(tmp_path)!r}), ["a", "b"]).writing():
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", killed]).returncode == 9 and any(tmp_path.iterdir())
    (tmp_path / ".rackemu-staged-x").mkdir()
    Outputs(tmp_path, ["c"]).check()
    assert not any(tmp_path.iterdir())


def test_a_second_writer_waits_and_takes_none_of_the_firsts_files(tmp_path, monkeypatch):
    monkeypatch.setattr("rackemu.locking.WAIT_S", 0)
    pair = Outputs(tmp_path, ["a", "b"])
    with pair.writing() as (first, _), ThreadPoolExecutor() as threads:
        first.write_text("1")
        with pytest.raises(InputError, match="another program has kept it locked"):
            threads.submit(write, pair, "2", "2").result()
    assert visible(tmp_path) == {"a": "1"}


def test_a_full_disk_is_found_before_the_work(tmp_path, monkeypatch, full_disk):
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: full_disk.open("wb"))
    with pytest.raises(InputError, match="No space left"):
        Outputs(tmp_path, ["a"]).check()
