"""Finding the class behind a `[[scheme]]` table."""

import pkgutil
import runpy
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationInfo

from rackemu.errors import InputError, suggestion
from rackemu.keys import FilePath
from rackemu.schemes.imports import with_fresh_imports
from rackemu.schemes.scheme import Scheme

BASELINES = ("uncoded", "speculative", "dynamic")
"""What can be had without a code, the plainest first. The tuner's winner is compared with each."""


@cache
def built_in() -> dict[str, type[Scheme]]:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    kinds = (_kinds_in(vars(import_module(f"rackemu.schemes.{module.name}"))) for module in modules)
    return {kind: scheme for found in kinds for kind, scheme in found.items()}


def parse_scheme(table: object, info: ValidationInfo, kinds: Mapping[str, type[Scheme]]) -> Scheme:
    if isinstance(table, Scheme):
        return table
    if not isinstance(table, dict):
        raise InputError("expected a [[scheme]] table")
    folded = {str(key).lower(): value for key, value in table.items()}
    if folded.get("file") is not None:
        kinds = _kinds_in_file(TypeAdapter(FilePath).validate_python(folded["file"], context=info.context))
    if "kind" not in folded and len(kinds) != 1:
        raise InputError(f"kind is missing; expected one of {', '.join(kinds)}")
    kind = str(folded.get("kind", next(iter(kinds)))).strip().lower()
    if kind not in kinds:
        raise InputError(f'unknown kind "{kind}"; {suggestion(kind, kinds)}')
    return kinds[kind].model_validate(table, context=info.context)


@contextmanager
def blaming(scheme: Scheme) -> Iterator[None]:
    """Names the scheme in any message, and points at the line of a user's own that raised."""
    try:
        yield
    except InputError as error:
        raise type(error)(f'scheme "{scheme.name}": {error}') from None
    except Exception as error:
        if scheme.file:
            raise _failure_in(scheme.file, error) from error
        raise


def _failure_in(path: Path, error: Exception) -> InputError:
    """An error in a user's own scheme, pointing at their line."""
    raised = error.__cause__ or error  # SimPy raises a copy of what went wrong in a process
    frames = [*traceback.extract_tb(error.__traceback__), *traceback.extract_tb(raised.__traceback__)]
    lines = [frame.lineno for frame in frames if frame.filename == str(path)]
    return InputError(f"{path}{f', line {lines[-1]}' if lines else ''}: {type(error).__name__}: {error}")


def _kinds_in_file(path: Path) -> dict[str, type[Scheme]]:
    try:
        with with_fresh_imports(path):
            names = runpy.run_path(str(path), run_name="rackemu_own_scheme")
    except Exception as error:
        raise _failure_in(path, error) from error
    kinds = _kinds_in({name: value for name, value in names.items() if not _is_built_in(value)})
    if not kinds:
        raise InputError(f'{path} defines no subclass of Scheme with a line such as kind: str = "mine"')
    for scheme in kinds.values():
        scheme.model_rebuild(_types_namespace=names)
    return kinds


def _kinds_in(names: Mapping[str, Any]) -> dict[str, type[Scheme]]:
    schemes = (value for value in names.values() if isinstance(value, type) and issubclass(value, Scheme))
    defaults = ((scheme.model_fields["kind"].default, scheme) for scheme in schemes)
    return {kind.lower(): scheme for kind, scheme in defaults if isinstance(kind, str)}


def _is_built_in(value: object) -> bool:
    return any(value is scheme for scheme in built_in().values())
