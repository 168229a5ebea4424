"""The paths in a resolved scenario. They are absolute, and so name the user and their folders."""

from collections.abc import Callable
from pathlib import Path
from typing import Any


def input_files(tables: dict[str, Any]) -> list[Path]:
    """Every file that its keys name, and those in a trace's folder."""
    named: list[Path] = []
    _with_paths(tables, named.append)
    return [*named, *(part for path in named if path.is_dir() for part in path.rglob("*"))]


def without_home(tables: dict[str, Any]) -> Any:
    """With ~ for the home folder, which still loads."""
    try:
        home = Path.home().resolve()
    except RuntimeError:  # a container's user may have none
        return tables
    return relative_to(tables, home, Path("~"))


def relative_to(tables: dict[str, Any], folder: Path, spelled: Path = Path()) -> Any:
    """Paths within the folder start from it, as `spelled`."""

    def shortened(path: Path) -> str:
        return (spelled / path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()

    return _with_paths(tables, shortened)


def without_folders(tables: dict[str, Any]) -> Any:
    return _with_paths(tables, lambda path: path.name)


def _with_paths(value: Any, change: Callable[[Path], object]) -> Any:
    if isinstance(value, dict):
        return {key: part if key == "name" else _with_paths(part, change) for key, part in value.items()}
    if isinstance(value, list):
        return [_with_paths(part, change) for part in value]
    is_path = isinstance(value, str) and (Path(value).is_absolute() or Path(value).parts[:1] == ("~",))
    return change(Path(value)) if is_path else value
