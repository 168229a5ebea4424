"""The one guard of users' files: rackemu replaces a file only if it is empty or still as rackemu wrote it.

It knows its own files by their checksums. A saved run lists them in its manifest, and for all else there is
a hidden list in the same folder.
"""

import hashlib
import json
import os
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from rackemu.errors import InputError
from rackemu.files import check_writable, replacing, saving_in, writing_in

_LIST = ".rackemu-checksums"

Checksum = Callable[[Path], str]


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_digest(path: Path) -> str:
    """JSON is summed by content, so that a change of line ends or indentation does not count."""
    if path.suffix == ".json":
        return hashlib.sha256(json.dumps(json.loads(path.read_bytes()), sort_keys=True).encode()).hexdigest()
    return digest(path)


def is_as_written(path: Path, written: Container[str], checksum: Checksum = content_digest) -> bool:
    with suppress(OSError, ValueError, RecursionError):
        return path.is_file() and not path.is_symlink() and checksum(path) in written
    return False


def refuse_to_overwrite(
    paths: Iterable[Path],
    written: Container[str],
    inputs: Sequence[Path] = (),
    checksum: Checksum = content_digest,
    remedy: str = "move it, or write elsewhere",
) -> None:
    """`written` holds the checksums of the files that may go. An input never may."""
    for path in filter(os.path.lexists, paths):
        if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
            raise InputError(f"{path} is not overwritten, as it is an input; write elsewhere")
        is_empty = path.is_file() and not path.is_symlink() and not path.stat().st_size
        if not is_empty and not is_as_written(path, written, checksum):
            raise InputError(f"{path} is not overwritten, as it may hold your own work; {remedy}")


@dataclass(frozen=True)
class Outputs:
    """Files that are written together, in a folder that may hold the user's own."""

    folder: Path
    names: Sequence[str]
    checksum: Checksum = content_digest

    @classmethod
    def named(cls, path: Path, kind: str) -> "Outputs":
        """A file that the user names. It may replace only one of the same `kind`, and follows a link."""
        check_file_name(path)
        target = Path(os.path.realpath(path)) if path.is_symlink() else path
        return cls(target.parent, [target.name], lambda file: f"{kind}:{digest(file)}")

    def check(self, inputs: Sequence[Path] = ()) -> None:
        """Refuses before the work what could not be written after it."""
        check_writable(self.folder)
        if self.folder.is_dir():
            with writing_in(self.folder):
                listed, paths = self.folder / _LIST, (self.folder / name for name in self.names)
                written = listed.read_text("ascii", "replace").split() if listed.is_file() else []
                refuse_to_overwrite(paths, written, inputs, self.checksum)

    @contextmanager
    def writing(self) -> Iterator[list[Path]]:
        """A scratch path for each name. They replace the earlier files once all are whole.

        Where one is left empty the earlier file is removed, as it would pass for new.
        """
        with saving_in(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
        with writing_in(self.folder):
            self.check()
            with ExitStack() as stack:
                scratches = [stack.enter_context(replacing(self.folder / name)) for name in self.names]
                yield scratches
                whole = {name: path for name, path in zip(self.names, scratches) if path.stat().st_size}
                # Only ever appended to, so that commands that write side by side lose no line.
                with (self.folder / _LIST).open("a", encoding="ascii") as listed:
                    listed.writelines(f"\n{self.checksum(path)}" for path in whole.values())
            for name in set(self.names) - whole.keys():
                (self.folder / name).unlink()


def check_file_name(path: Path) -> None:
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: it is a folder or a device; name a file")
