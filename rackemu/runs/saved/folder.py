"""A set of files in a folder that may hold others, replaced all at once or not at all.

A manifest of checksums says which files are ours. New files are written in a scratch folder, whose renaming
to `_READY` is the one step that commits them. Readers look there first, until they have moved into place.
"""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from rackemu.errors import InputError
from rackemu.files import check_writable, saving_in, scratch_in, writing_in
from rackemu.outputs import content_digest, is_as_written, refuse_to_overwrite

MANIFEST = "manifest.json"
_READY = ".rackemu-ready"

Writer = Callable[[IO[bytes]], object]


def check_room(folder: Path, names: Iterable[str], inputs: Sequence[Path]) -> None:
    """Refuses a folder that cannot be written, has one of these names taken, or would lose an input."""
    check_writable(folder)
    if folder.is_dir():
        with writing_in(folder):
            _move_into_place(folder)
            _refuse_clashes(folder, [*names, MANIFEST], inputs)


def replace_files(
    folder: Path, writers: Mapping[str, Writer], index: dict[str, Any], inputs: Sequence[Path]
) -> None:
    """Files of the earlier set that are not written again are removed. `index` goes into the manifest."""
    with saving_in(folder):
        folder.mkdir(parents=True, exist_ok=True)
    with scratch_in(folder) as scratch:
        check_room(folder, writers, inputs)
        checksums = {name: _write(scratch / name, writer) for name, writer in writers.items()}
        _write(scratch / MANIFEST, json_writer({"program": "rackemu", **index, "sha256": checksums}))
        scratch.rename(folder / _READY)
        _move_into_place(folder)


def locate(folder: Path, name: str) -> Path:
    """Where the latest version of a file is."""
    if Path(name).name != name:
        raise ValueError(f"{name!r} is not the name of a file")
    path = ready if (ready := folder / _READY / name).exists() else folder / name
    if path.exists() and not path.is_file():  # a pipe or a device would be read for ever
        raise ValueError(f"{path} is not a file")
    return path


def json_writer(document: dict[str, Any]) -> Writer:
    return lambda file: file.write(
        f"{json.dumps(document, indent=1, allow_nan=False, default=str)}\n".encode()
    )


def _write(path: Path, writer: Writer) -> str:
    with path.open("wb") as file:
        writer(file)
        file.flush()
        os.fsync(file.fileno())
    return content_digest(path)


def _move_into_place(folder: Path) -> None:
    """Safe to run again after a kill at any point, because the manifest moves last."""
    ready = folder / _READY
    if ready.is_symlink() or (ready.exists() and not _listed(ready) and any(ready.iterdir())):
        raise InputError(f"{ready} is not part of a saved run; move it, or save in another folder")
    if (ready / MANIFEST).exists():
        names = sorted((path.name for path in ready.iterdir()), key=lambda name: name == MANIFEST)
        ours = _refuse_clashes(folder, names)
        for stale in ours.keys() - _listed(ready).keys() - {MANIFEST}:
            ours[stale].unlink()
        for name in names:
            (ready / name).replace(folder / name)
    if ready.is_dir():
        ready.rmdir()


def _refuse_clashes(folder: Path, names: Iterable[str], inputs: Sequence[Path] = ()) -> dict[str, Path]:
    """Gives the files that are still as we wrote them."""
    listed = _listed(folder)
    if listed:
        listed[MANIFEST] = content_digest(folder / MANIFEST)
    ours = {
        path.name: path
        for path in (folder.iterdir() if listed else ())
        if path.name in listed and is_as_written(path, [listed[path.name]])
    }
    refuse_to_overwrite(sorted({*ours.values(), *(folder / name for name in names)}), listed.values(), inputs)
    return ours


def _listed(folder: Path) -> dict[str, str]:
    if not (folder / MANIFEST).is_file():
        return {}
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        return dict(manifest["sha256"]) if manifest["program"] == "rackemu" else {}
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return {}
