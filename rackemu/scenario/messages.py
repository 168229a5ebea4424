"""Validation errors as one line that names the key, the value and the rule."""

import json
import re
from typing import Any

from pydantic import ValidationError

from rackemu.scenario.settings import entry_name

_RULES = {
    "int_type": "expected a whole number, without quotes",
    "float_type": "expected a number, without quotes",
    "model_type": "expected a table",
    "dict_type": "expected a table",
    "tuple_type": "expected a list",
    "path_type": "expected a path in quotes",
}


def describe(error: ValidationError, tables: Any) -> str:
    first = error.errors()[0]
    owner, key, written = "", "", tables
    for part in first["loc"]:
        if isinstance(part, str) and (isinstance(written, dict) or first["type"] == "missing"):
            table = written if isinstance(written, dict) else {}
            written = next((value for name, value in table.items() if str(name).lower() == part), None)
            key += f".{part}" if key else part
        elif isinstance(part, int):
            entry = written[part] if isinstance(written, list | tuple) and part < len(written) else written
            if key == "scheme":
                owner, key = f'scheme "{entry_name(entry, part)}": ', ""
            elif key == "fault":
                owner, key = f"fault {part}: ", ""
            elif isinstance(written, list | tuple):
                key += f"[{part}]"
            written = entry
    if first["type"] == "missing" or (written is None and first["loc"] and "a unit" in first["msg"]):
        return f"{owner}{key} is missing"
    rule = _RULES.get(first["type"]) or first["msg"].removeprefix("Value error, ")
    rule = (
        rule.replace("Input should be", "must be").replace("'", '"')
        if first["type"] != "value_error"
        else rule
    )
    if not (isinstance(first["input"], str) and first["input"].replace(".", "").isdecimal()):
        rule = re.sub(",? without quotes", "", rule)
    if isinstance(first["input"], dict) or _is_array(first["input"]):
        return f"{owner}{key}{': ' if key else ''}{rule}"
    value = (
        json.dumps(first["input"], default=_shown, ensure_ascii=False)
        .replace("NaN", "nan")
        .replace("Infinity", "inf")
    )
    return f"{owner}{key or 'scenario'} = {value if len(value) <= 80 else value[:77] + '...'}: {rule}"


def _shown(value: object) -> str:
    return "an array" if _is_array(value) else str(value)


def _is_array(value: object) -> bool:
    return bool(getattr(value, "ndim", 0))
