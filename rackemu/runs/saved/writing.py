"""Saving a run."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import msgspec
import numpy as np

from rackemu.arrays import Floats
from rackemu.runs.picks import PICKS
from rackemu.runs.result import FORMAT, Result
from rackemu.runs.saved.folder import Writer, check_room, json_writer, replace_files
from rackemu.runs.saved.layout import ARRAYS, OPTIONAL_ARRAYS, RESULT, TIMELINES, Entry, Index, answer_files
from rackemu.scenario.paths import input_files, possible_inputs
from rackemu.timeline import Timeline


def check_folder(
    folder: Path, schemes: Sequence[str], with_answers: bool, inputs: Sequence[Path] = ()
) -> None:
    """Refuses now what `save` would refuse after the trials."""
    check_room(folder, [RESULT, TIMELINES, *(answer_files(schemes).values() if with_answers else ())], inputs)


def save(result: Result, folder: Path) -> None:
    names = [scheme.name for scheme in result.schemes]
    answers = {name: file for name, file in answer_files(names).items() if name in result.answers}
    picked = [{pick: result.timeline(name, pick) for pick in PICKS} for name in names]
    timelines = {
        f"{scheme}/{timeline.trial}": timeline
        for scheme, picks in enumerate(picked)
        for timeline in picks.values()
    }
    writers: dict[str, Writer] = {
        file: partial(_write_answer, result.answers[name]) for name, file in answers.items()
    }
    writers |= {TIMELINES: partial(_write_arrays, timelines), RESULT: json_writer(result.to_json())}
    index = Index(
        FORMAT,
        answers,
        [{pick: timeline.trial for pick, timeline in picks.items()} for picks in picked],
        {key: Entry(t.end_s, t.failure, t.grid.k if t.grid else None) for key, t in timelines.items()},
    )
    inputs = [*input_files(result.scenario), *possible_inputs(result.scenario, folder)]
    replace_files(folder, writers, msgspec.to_builtins(index), inputs)


def _write_answer(answer: Floats, file: IO[bytes]) -> None:
    # Given the file itself, numpy writes in C, which hides a full disk or misses it altogether.
    np.save(SimpleNamespace(write=file.write), answer, allow_pickle=False)


def _write_arrays(timelines: dict[str, Timeline], file: IO[bytes]) -> None:
    arrays: dict[str, Any] = {}
    for key, timeline in timelines.items():
        arrays["rack_sizes"] = np.array(timeline.rack_sizes)
        arrays |= {f"{key}/{name}": getattr(timeline, name) for name in ARRAYS}
        arrays |= {f"{key}/{name}": rows for name in OPTIONAL_ARRAYS if len(rows := getattr(timeline, name))}
        if grid := timeline.grid:
            arrays |= {f"{key}/arrived_s": grid.arrived_s, f"{key}/known_s": grid.known_s}
    np.savez_compressed(file, **arrays)
