"""The files of a saved run, and what its manifest says of them."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import chain, count
from typing import Annotated

from msgspec import Meta, Struct

RESULT, TIMELINES = "result.json", "timelines.npz"
ARRAYS = ("spans", "progress", "outages", "sampled_s", "uplink_use")
OPTIONAL_ARRAYS = ("restarts", "moved")
"""Left out where they are empty."""
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)
_STEM_BYTES = 200


class Entry(Struct):
    """The parts of a timeline that are not arrays."""

    end_s: Annotated[float, Meta(ge=0)]
    failure: str | None
    grid_k: tuple[int, ...] | None


class Index(Struct):
    format: int
    answers: dict[str, str]
    picks: list[dict[str, int]]
    timelines: dict[str, Entry]
    """By SCHEME/TRIAL."""


def answer_files(schemes: Iterable[str]) -> dict[str, str]:
    """A file for each scheme, distinct on every file system. Names that need no change are served first."""
    stems = {name: _stem(name) for name in schemes}
    files: dict[str, str] = {}
    taken: set[str] = set()
    for name in sorted(stems, key=lambda name: stems[name] != name):
        choices = chain([f"{stems[name]}.npy"], (f"{stems[name]}-{number}.npy" for number in count(2)))
        files[name] = next(file for file in choices if _folded(file) not in taken)
        taken.add(_folded(files[name]))
    return files


def _stem(name: str) -> str:
    stem = re.sub(r"[^\w .,()+=-]|^[.-]", "_", name).encode()[:_STEM_BYTES].decode(errors="ignore")
    return f"_{stem}" if _WINDOWS_DEVICE.match(stem) else stem


def _folded(file: str) -> str:
    return unicodedata.normalize("NFKC", file).casefold()
