"""The paths in a resolved scenario. They are absolute, and so name the user and their folders."""

import os
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

_HERE, _ELSEWHERE = "./", "<elsewhere>/"
_FOLDERS_IN_TEXT = re.compile(r"""(?<![^\s"'(=])(?:[A-Za-z]:)?[/\\](?!\s)(?:[^/\\:"\n]+[/\\])+""")


def input_files(tables: dict[str, Any]) -> list[Path]:
    """Every file that its keys name, and those in a trace's folder."""
    named = _paths_in(tables)
    return [*named, *(part for path in named if path.is_dir() for part in path.rglob("*"))]


def possible_inputs(tables: dict[str, Any], folder: Path) -> list[Path]:
    """A run that was loaded no longer says where its inputs are, so any of those names may be one."""
    return [folder / path.name for path in _paths_in(tables) if not path.is_absolute()]


def shareable(value: Any) -> Any:
    """For others to see: a path starts from the current folder or, if it lies outside, is cut to its name.

    Files of the same name keep as many folders as tell them apart.
    """
    paths, project = _paths_in(value), _project()

    @cache
    def shortened(path: Path) -> str:
        if not path.is_absolute():
            return ("" if path.as_posix().startswith(_ELSEWHERE) else _HERE) + path.as_posix()
        if project and path.is_relative_to(project):
            return f"{_HERE}{path.relative_to(project).as_posix()}"
        return _ELSEWHERE + _shortest_ending(path, paths)

    return _with_paths(value, shortened)


def shareable_text(message: str) -> str:
    return _FOLDERS_IN_TEXT.sub(_ELSEWHERE, message)


def loadable_from(tables: dict[str, Any], folder: Path) -> Any:
    """For a scenario file in this folder, with as little of each path as still leads to its file."""
    project, home = _project(), _home()
    near = project if project and folder.is_relative_to(project) else folder

    def shortened(path: Path) -> str:
        if path.is_relative_to(near):
            return Path(os.path.relpath(path, folder)).as_posix()
        return ("~" / path.relative_to(home) if path.is_relative_to(home) else path).as_posix()

    return _with_paths(tables, shortened)


def without_folders(tables: dict[str, Any]) -> Any:
    return _with_paths(tables, lambda path: path.name)


def _home() -> Path:
    try:
        return Path.home().resolve()
    except RuntimeError:  # a container's user may have none
        return Path("~")


def _project() -> Path | None:
    """The current folder, unless it is so high up that paths from it would name the user."""
    here = Path.cwd()
    return None if here == here.parent or here in _home().parents else here


def _shortest_ending(path: Path, paths: Sequence[Path]) -> str:
    namesakes = [other for other in paths if other.name == path.name and other != path]
    length = 1
    while any(other.parts[-length:] == path.parts[-length:] for other in namesakes):
        length += 1
    return "/".join(path.parts[1:][-length:])


def _paths_in(value: Any) -> list[Path]:
    found: list[Path] = []
    _with_paths(value, found.append)
    return list(dict.fromkeys(found))


def _with_paths(value: Any, change: Callable[[Path], object]) -> Any:
    if isinstance(value, dict):
        return {
            key: part if key in ("name", "where") else _with_paths(part, change)
            for key, part in value.items()
        }
    if isinstance(value, list):
        return [_with_paths(part, change) for part in value]
    text = str(value) if isinstance(value, str | Path) else ""
    if text.startswith("~/"):
        return change(_home() / text[2:])
    return change(Path(text)) if text.startswith((_HERE, _ELSEWHERE)) or Path(text).is_absolute() else value
