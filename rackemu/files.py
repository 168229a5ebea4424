"""Writing files safely."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rackemu.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that replaces `path` once it is whole, so a kill or a full disk loses nothing."""
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        scratch.touch()
        if target.exists():
            shutil.copymode(target, scratch)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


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
        tempfile.TemporaryFile(dir=nearest).close()
