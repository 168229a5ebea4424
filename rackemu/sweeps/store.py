"""A sweep's finished points on disk, each under a digest of all that it depends on."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from rackemu import outputs
from rackemu.emulator.stopwatch import Stopwatch
from rackemu.errors import InputError
from rackemu.runs.result import Figures, Result
from rackemu.scenario import Scenario
from rackemu.scenario.paths import input_files
from rackemu.schemes.imports import imported_by

_PACKAGE = Path(__file__).parents[1]


class Store:
    """With no path, nothing outlives the process."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._figures, self._stopwatch = TypeAdapter(Figures), TypeAdapter(Stopwatch)
        with self._explained():
            self._database = sqlite3.connect(path or ":memory:", isolation_level=None, timeout=30)
            self._database.execute("CREATE TABLE IF NOT EXISTS kept (key TEXT PRIMARY KEY, json TEXT)")

    def close(self) -> None:
        self._database.close()

    def result(self, key: str) -> Result | None:
        with self._explained():
            text = self._get(key)
            return Result(**vars(self._figures.validate_json(text))) if text else None

    def keep(self, key: str, result: Result) -> None:
        self._put(key, result.to_json())

    def stopwatch(self) -> Stopwatch:
        with self._explained():
            return self._stopwatch.validate_json(self._get(_build()) or "{}")

    def keep_timings(self, stopwatch: Stopwatch) -> None:
        self._put(_build(), {"timings": stopwatch.timings, "rates": stopwatch.rates})

    def _get(self, key: str) -> str | None:
        row = self._database.execute("SELECT json FROM kept WHERE key = ?", [key]).fetchone()
        return row[0] if row else None

    def _put(self, key: str, document: object) -> None:
        with self._explained():
            self._database.execute("REPLACE INTO kept VALUES (?, ?)", [key, json.dumps(document)])

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise OSError(f"{self._path}: {error}") from None
        except (sqlite3.DatabaseError, ValueError):
            raise OSError(f"{self._path} is damaged, or is not a sweep's store; delete it") from None


class Inputs:
    """The files that a sweep's points have named, as each first was."""

    def __init__(self) -> None:
        self._first: dict[Path, str] = {}
        # Once is enough: imports change only with a file, and that stops the sweep.
        self._imported_by = cache(imported_by)

    def key_of(self, scenario: Scenario) -> str:
        """Covers the resolved keys, the content of every file they name or import, and rackemu itself."""
        tables = scenario.tables()
        modules = (
            file
            for scheme in scenario.scheme
            if scheme.file
            for file in self._imported_by(scheme.file).values()
        )
        contents = {path: _content(path) for path in [*input_files(tables), *modules]}
        self._first = contents | self._first
        of_files = [content for path, content in contents.items() if path.is_file()]
        return digest([_build(), tables | {"sweep": None}, of_files])

    def require_unchanged(self) -> None:
        for path, content in self._first.items():
            if _content(path) != content:
                raise InputError(
                    f"{path} changed during the sweep, so the points cannot be compared; run it again"
                )


@cache
def _build() -> str:
    """The source itself, as two installs from git can share a version. numpy's decides the random draws."""
    sources = sorted(_PACKAGE.rglob("*.py"))
    return digest([np.__version__, *map(_content, sources)])


def digest(document: object) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True, default=str).encode()).hexdigest()


def _content(path: Path) -> str:
    if not path.is_file():
        return digest(sorted(path.glob("*")))
    status = path.stat()
    return _read_digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=10_000)
def _read_digest(path: Path, *_stamps: int) -> str:
    return outputs.digest(path)
