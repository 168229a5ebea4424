"""Opening a saved run."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import msgspec
import numpy as np

from rackemu.arrays import Floats
from rackemu.errors import InputError
from rackemu.outputs import content_digest
from rackemu.runs.picks import PICKS
from rackemu.runs.result import FORMAT, Figures, Result
from rackemu.runs.saved.checks import check_document, check_timeline
from rackemu.runs.saved.folder import MANIFEST, locate
from rackemu.runs.saved.layout import ARRAYS, OPTIONAL_ARRAYS, RESULT, TIMELINES, Index
from rackemu.timeline import Grid, Timeline
from rackemu.units import show_bytes

_ALWAYS_FITS_BYTES = 100e6
_DAMAGE = (OSError, EOFError, ValueError, LookupError, TypeError, RuntimeError, BadZipFile, zlib.error)


def load(folder: Path) -> Result:
    if folder.name in (RESULT, TIMELINES, MANIFEST) and folder.is_file():
        folder = folder.parent
    reading = MANIFEST
    try:
        if not any(locate(folder, name).exists() for name in (MANIFEST, TIMELINES)):
            raise InputError(f"{folder} is not a saved run; make one with: rackemu run SCENARIO --save DIR")
        manifest = _read_json(folder, reading)
        index, checksums = msgspec.convert(manifest, Index), dict(manifest["sha256"])
        document = _read_json(folder, reading := RESULT)
        check_document(document)
        figures = msgspec.convert(document, Figures)
        answer_files = {}
        for name, reading in index.answers.items():
            if locate(folder, reading).exists():  # these are large, so people delete them
                answer_files[name] = reading
        for reading in (RESULT, *answer_files.values(), TIMELINES):
            if content_digest(locate(folder, reading)) != checksums[reading]:
                raise ValueError("it has changed since it was saved")
        timelines = _read_timelines(locate(folder, TIMELINES), index, figures)
        answers: dict[str, Floats] = {}
        for name, reading in answer_files.items():
            answers[name] = np.lib.format.open_memmap(locate(folder, reading), mode="r")
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
    except (*_DAMAGE, msgspec.ValidationError) as error:
        why = "is missing" if isinstance(error, FileNotFoundError) else "is not as it was saved"
        raise InputError(f"the saved run in {folder} is damaged: {reading} {why}") from None
    extra = {key: part for key, part in document.items() if key not in (*vars(figures), "format")}
    return Result(**vars(figures), answers=answers, timelines=timelines, extra=extra)


def _read_json(folder: Path, name: str) -> dict[str, Any]:
    document: dict[str, Any] = json.loads(locate(folder, name).read_bytes())
    json.dumps(document, allow_nan=False)  # NaN is not JSON, though Python reads it
    if document["format"] > FORMAT:
        raise InputError(
            f"{folder} was saved by a newer rackemu, in format {document['format']}; "
            f"this one reads format {FORMAT}, so upgrade it"
        )
    return document


@dataclass(frozen=True)
class _Stored:
    """The `Timelines` of a saved run."""

    picks: list[dict[str, Timeline]]

    def __call__(self, scheme: int, trial: int | str) -> Timeline:
        picks = self.picks[scheme]
        for pick, timeline in picks.items():
            if trial in (pick, timeline.trial):
                return timeline
        kept = ", ".join(f"{pick} ({timeline.trial})" for pick, timeline in picks.items())
        raise InputError(f'trial {trial} of "{picks[PICKS[0]].scheme}" was not saved; there are {kept}')


def _read_timelines(path: Path, index: Index, figures: Figures) -> _Stored:
    arrays = _read_arrays(path)

    def timeline(scheme: int, trial: int) -> Timeline:
        key = f"{scheme}/{trial}"
        entry, grid = index.timelines[key], None
        if entry.grid_k:
            grid = Grid(entry.grid_k, arrays[f"{key}/arrived_s"], arrays[f"{key}/known_s"])
        read = Timeline(
            figures.schemes[scheme].name,
            trial,
            tuple(arrays["rack_sizes"].tolist()),
            entry.end_s,
            completed=entry.failure is None,
            failure=entry.failure,
            grid=grid,
            **{name: arrays[f"{key}/{name}"] for name in ARRAYS},
            **{name: arrays[f"{key}/{name}"] for name in OPTIONAL_ARRAYS if f"{key}/{name}" in arrays},
        )
        check_timeline(read)
        return read

    schemes = range(len(figures.schemes))
    return _Stored([{pick: timeline(s, index.picks[s][pick]) for pick in PICKS} for s in schemes])


def _read_arrays(path: Path) -> dict[str, Any]:
    with ZipFile(path) as archive:
        if (size_bytes := sum(member.file_size for member in archive.infolist())) > _ALWAYS_FITS_BYTES:
            _refuse_if_too_big(path, size_bytes)
        return {
            name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
            for name in archive.namelist()
        }


def _refuse_if_too_big(path: Path, size_bytes: int) -> None:
    from rackemu.machine import available_bytes

    if (needed := 2 * size_bytes) > (available := available_bytes()):  # drawing takes as much again
        raise InputError(f"{path} needs {show_bytes(needed)} of memory, and {show_bytes(available)} is free")
