"""Changing a scenario's keys by dotted name, as `--set` and sweeps do."""

import tomllib
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from rackemu.errors import InputError, about, suggestion

_TYPO_LIKENESS = 0.8


def parse_settings(settings: Iterable[str]) -> dict[str, Any]:
    """From `KEY=VALUE`. A value is TOML, or else plain text, so `cluster.nic=10 Gbit/s` needs no quotes."""
    parsed = {}
    for setting in settings:
        key, equals, text = (part.strip() for part in setting.partition("="))
        if not equals or not key:
            raise InputError(f'--set takes KEY=VALUE, such as cluster.racks=8, not "{setting}"')
        try:
            parsed[key] = tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError):
            parsed[key] = text
    return parsed


def with_settings(tables: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """A copy with these keys set; None removes one. In a list, a part is a scheme's name or a position."""
    changed: dict[str, Any] = _copied(dict(tables))
    for key, value in settings.items():
        with about(f"cannot set {key}"):
            _set(changed, key, value)
    return changed


def _copied(value: Any) -> Any:
    """Only tables and lists are ever changed, so an array is shared."""
    if isinstance(value, dict):
        return {key: _copied(entry) for key, entry in value.items()}
    return list(map(_copied, value)) if isinstance(value, list) else value


def _set(table: Any, key: str, value: Any) -> None:
    part, _, rest = key.partition(".")
    place: str | int
    if isinstance(table, list):
        place, rest = _find(table, key)
    elif isinstance(table, dict):
        place = next((name for name in table if name.lower() == part.lower()), part)
        if part.lower() in ("scheme", "fault") and isinstance(table.get(place), dict):
            table[place] = [table[place]]
        table.setdefault(place, [] if part.lower() in ("scheme", "fault") else {})
    else:
        raise InputError(f'{table!r} is not a table, so it has no key "{part}"')
    if rest:
        _set(table[place], rest, value)
    elif value is None:
        del table[place]
    else:
        table[place] = _copied(value)


def _find(entries: list[Any], key: str) -> tuple[int, str]:
    names = [entry_name(entry, position) for position, entry in enumerate(entries)]
    # A name may hold dots, so the longest that fits wins.
    for name, position in sorted(zip(names, range(len(names))), key=lambda pair: -len(pair[0])):
        if key == name or key.startswith(f"{name}."):
            return position, key[len(name) + 1 :]
    part, _, rest = key.partition(".")
    if part in map(str, range(len(entries))):
        return int(part), rest
    unnamed = [position for position, entry in enumerate(entries) if _is_named_by_its_file(entry)]
    is_typo = part.isdecimal() or get_close_matches(part, names, cutoff=_TYPO_LIKENESS)
    if len(unnamed) == 1 and rest and not is_typo:
        entries[unnamed[0]]["kind"] = part  # loading refuses it unless the file defines this kind
        return unnamed[0], rest
    hint = " (to find a scheme from a file by name, give its table a kind)" if unnamed else ""
    raise InputError(f'there is no "{part}"' + (f"; {suggestion(part, names)}" if names else "") + hint)


def _is_named_by_its_file(entry: Any) -> bool:
    keys = {str(key).lower() for key in entry} if isinstance(entry, dict) else set()
    return keys & {"file", "kind", "name"} == {"file"}


def entry_name(entry: Any, position: int) -> str:
    folded = {str(key).lower(): value for key, value in entry.items()} if isinstance(entry, dict) else {}
    return str(folded.get("name") or str(folded.get("kind", position)).lower())
