"""The bundled scenarios and traces."""

import re
from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path

from rackemu.errors import InputError
from rackemu.files import replacing
from rackemu.outputs import digest, refuse_to_overwrite

_PACKAGE = Path(__file__).resolve().parent
ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
"""Holds `scenarios/` and `traces/`: inside the package in a wheel, and beside it in a checkout."""


def bundled() -> list[Path]:
    """Every bundled file, relative to `ROOT`."""
    files = (
        path for folder in ("scenarios", "traces") for path in (ROOT / folder).rglob("*") if path.is_file()
    )
    return sorted(path.relative_to(ROOT) for path in files if "__pycache__" not in path.parts)


def headline(path: Path) -> str:
    """The first sentence of a scenario's opening comment."""
    lines = (ROOT / path).read_text(encoding="utf-8").splitlines() if path.suffix == ".toml" else []
    comment = " ".join(line.lstrip("# ") for line in takewhile(lambda line: line.startswith("#"), lines))
    return re.split(r"(?<!Fig)(?<!Figs)(?<!et al)[.:](?: |$)", comment)[0]


def copy_to(folder: Path) -> int:
    copies = {folder / path: path for path in bundled()}
    copy(copies)
    return len(copies)


def copy(copies: Mapping[Path, Path]) -> None:
    """Writes bundled files to these targets, unless any would replace something else."""
    for target, path in copies.items():
        if target.is_dir():
            raise InputError(f"cannot write {target}: it is a folder; name a file")
        refuse_to_overwrite([target], [digest(ROOT / path)], checksum=digest)
    for target, path in copies.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as scratch:
            scratch.write_bytes((ROOT / path).read_bytes())
