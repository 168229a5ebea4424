"""The modules that a user's scheme file imports, which are as much its input as the file is."""

import ast
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

_INSTALLED = [str(Path(__file__).parents[1]), *map(sysconfig.get_path, ("stdlib", "purelib", "platlib"))]
_loaded_from: dict[str, bytes] = {}
"""By module: its source when a scheme file last ran."""


def imported_by(path: Path) -> dict[str, Path]:
    """Their files by name, and those of what the user's own modules import in turn."""
    found: dict[str, Path] = {}
    waiting: list[tuple[Path, str | None]] = [(path, None)]
    while waiting:
        file, package = waiting.pop()
        for written in _imports(file.read_bytes()):
            with suppress(ImportError, AttributeError, ValueError):  # such as a function, not a module
                spec = find_spec(name := resolve_name(written, package))
                if spec and spec.has_location and spec.origin and name not in found:
                    found[name] = Path(spec.origin)
                    if _is_own(found[name]):
                        waiting.append((found[name], spec.parent))
    return found


@contextmanager
def with_fresh_imports(path: Path) -> Iterator[None]:
    """Python imports a module once, so in a notebook the file would go on running with an old one."""
    sources = _own_sources(path)
    if any(_loaded_from.get(name, source) != source for name, source in sources.items()):
        for name in {*sources, *(name.partition(".")[0] for name in sources)}:  # a package may have no file
            sys.modules.pop(name, None)
    yield
    _loaded_from.update(_own_sources(path))


def _own_sources(path: Path) -> dict[str, bytes]:
    return {name: file.read_bytes() for name, file in imported_by(path).items() if _is_own(file)}


def _is_own(file: Path) -> bool:
    return file.suffix == ".py" and file.is_file() and not any(map(file.is_relative_to, _INSTALLED))


@lru_cache(maxsize=256)
def _imports(source: bytes) -> list[str]:
    """Whatever may be a module: `from a.b import c` gives a, a.b and a.b.c."""
    names = []
    with suppress(SyntaxError):  # running it reports that, with the line
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                dots, module = "." * getattr(node, "level", 0), getattr(node, "module", None)
                for alias in node.names:
                    parts = ".".join(filter(None, [module, alias.name])).split(".")
                    names += [dots + ".".join(parts[: count + 1]) for count in range(len(parts))]
    return names
