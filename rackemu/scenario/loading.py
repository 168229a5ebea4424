"""Reading and writing scenario files."""

import re
import tomllib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rackemu import limits
from rackemu.errors import InputError, about
from rackemu.scenario.messages import describe
from rackemu.scenario.model import Scenario
from rackemu.scenario.settings import with_settings
from rackemu.text import encoding_of


def load_scenario(path: str | PathLike[str], settings: Mapping[str, Any] | None = None) -> Scenario:
    """`settings` changes keys by dotted name, as `--set` does."""
    path = Path(path)
    with about(path):
        return parse_scenario(with_settings(read_tables(path), settings or {}), path.parent)


def parse_scenario(tables: Mapping[str, Any], folder: Path = Path()) -> Scenario:
    """From a scenario's tables. Paths in them are relative to `folder`."""
    try:
        return Scenario.model_validate(tables, context={"folder": folder})
    except ValidationError as error:
        raise InputError(describe(error, tables)) from None


def read_tables(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(limits.SCENARIO_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the scenario: {error.strerror}") from None
    if path.suffix.lower() in (".csv", ".gz", ".jsonl", ".parquet", ".tsv", ".xlsx", ".zstd"):
        raise InputError("expected a TOML scenario; for a trace, use rackemu replay")
    if len(data) > limits.SCENARIO_BYTES:
        raise InputError(f"larger than a scenario's limit of {limits.SCENARIO_BYTES // 2**20} MiB")
    decoded = data.decode(encoding_of(data, ["utf_8", "utf_16", "cp1252"]), "replace")
    text = decoded.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    try:
        tables = tomllib.loads(text)
        _check_nesting(tables, limits.SCENARIO_NESTING)
    except RecursionError:
        raise InputError(f"nested deeper than the limit of {limits.SCENARIO_NESTING}") from None
    except ValueError as error:
        raise InputError(f"not a TOML file: {error}{_quote_line(text, str(error))}") from None
    return tables


def _check_nesting(value: object, levels: int) -> None:
    if isinstance(value, dict | list):
        if not levels:
            raise RecursionError
        for entry in value.values() if isinstance(value, dict) else value:
            _check_nesting(entry, levels - 1)


def _quote_line(text: str, message: str) -> str:
    number = re.search(r"at line (\d+)", message)
    if not number:
        return ""
    line = text.split("\n")[int(number[1]) - 1].strip()[:120]
    hint = ""
    if re.search("[“”„‘’]", line):
        hint = '; use straight quotes (") in place of curly ones'
    elif "\xa0" in line:
        hint = "; it holds a no-break space"
    elif "\\" in line:
        hint = "; put a Windows path in single quotes, or write it with /"
    elif re.search(r"=\s*[\d.]*\s*[^\W\d]", line) and '"' not in line:
        hint = '; words and quantities need quotes, as in nic = "10 Gbit/s"'
    elif re.search(r"=\s*\d+,\d+\s*(#|$)", line):
        hint = "; write numbers with a decimal point and no grouping"
    return f": {line}{hint}"
