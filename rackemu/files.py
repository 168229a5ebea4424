"""Writing files safely."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rackemu.errors import InputError
from rackemu.locking import locked

_SCRATCH = ".rackemu-writing-"
_ABANDONED = (f"{_SCRATCH}*", ".rackemu-staged-*")


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    """Has the folder to itself, so any scratch files that it finds are those of a writer that was killed."""
    with saving_in(folder), locked(folder) as is_newly_locked:
        for pattern in _ABANDONED if is_newly_locked else ():
            for abandoned in folder.glob(pattern):
                shutil.rmtree(abandoned, ignore_errors=True)
        yield


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """A hidden folder, from which files can be renamed into place."""
    with writing_in(folder):
        scratch = Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=folder))
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that replaces `path` once it is whole, so a kill or a full disk loses nothing."""
    target = Path(os.path.realpath(path))
    with scratch_in(target.parent) as folder:
        scratch = folder / path.name
        scratch.touch()
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)


def write_text(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", newline="")


@contextmanager
def saving_in(folder: Path) -> Iterator[None]:
    """Turns the system's errors into one that names the folder."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot save in {folder}: {error.strerror or error}") from None


def check_writable(folder: Path) -> None:
    """Also where it is yet to be made."""
    with saving_in(folder):
        nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
        with tempfile.TemporaryFile(dir=nearest) as probe:
            probe.write(b"0")  # a full disk still takes an empty file
