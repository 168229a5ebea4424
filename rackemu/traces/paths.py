"""From the paths that a user names to the parts of a trace."""

import hashlib
import re
import zipfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from rackemu.errors import InputError
from rackemu.names import natural_key
from rackemu.traces.model import quoted
from rackemu.traces.parts import Part, check_inflation

_BOOKKEEPING = re.compile(r"[._]|appstatus_")


def files_of(paths: Sequence[Path]) -> list[Path]:
    """The files themselves, or those in the folders, in natural order and each once."""
    files: list[Path] = []
    for path in paths:
        if path.is_dir():
            files += _files_in(path)
        elif path.is_file():
            files.append(path)
        else:
            raise InputError(f"{path}: {'not a regular file' if path.exists() else 'no such file or folder'}")
    return sorted({file.resolve(): file for file in files}.values(), key=lambda file: natural_key(str(file)))


def _files_in(folder: Path) -> list[Path]:
    """Databricks and Spark put a log some folders down, so a lone folder inside is followed."""
    inside = sorted(path for path in folder.iterdir() if not _BOOKKEEPING.match(path.name))
    if files := [path for path in inside if path.is_file()]:
        return files
    if len(inside) == 1 and inside[0].is_dir():
        return _files_in(inside[0])
    others = f"; name one of {quoted(path.name for path in inside)} in it" if inside else ""
    raise InputError(f"{folder}: the folder holds no files{others}")


def parts_of(file: Path) -> list[Part]:
    """The file, or the members of a zip archive such as Spark's history server hands out."""
    whole = Part(file.name, file.stat().st_size, lambda: file.open("rb"), file.parent.name)
    if whole.magic.startswith((b"ustar\0", b"ustar  \0"), 257):
        raise InputError("it is a tar archive; unpack it, and name the folder or file inside")
    if not (whole.magic.startswith(b"PK\3\4") and zipfile.is_zipfile(file)):
        return [whole]
    try:
        archive = zipfile.ZipFile(file)
        check_inflation(sum(member.file_size for member in archive.infolist()), whole.size_bytes)
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):  # a workbook
            return [whole]
        members = [
            Part(member.filename, member.file_size, partial(archive.open, member))
            for member in sorted(archive.infolist(), key=lambda member: natural_key(member.filename))
            if not _BOOKKEEPING.match(Path(member.filename).name)
        ]
        return [member for member in members if member.magic]
    except (zipfile.BadZipFile, RuntimeError, UnicodeError, OSError) as error:
        raise InputError(f"the zip archive cannot be opened: {error}") from error


def fingerprint(paths: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for file in files_of(paths):
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()
