"""A scenario's straggler model and faults, in one line."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rackemu.names import counted

_SHOWN_APART = ("dist", "trace", "per", "lasts", "burst")


def stragglers_line(scenario: Mapping[str, Any]) -> str:
    """From its resolved tables."""
    parts = []
    for key, value in scenario.get("stragglers", {}).items():
        if sources := value if isinstance(value, list) else [value]:
            combined = ", plus " if "delay" in key else ", multiplied by "
            parts.append(f"{key.replace('_', ' ')} = {combined.join(map(_source, sources))}")
    if faults := scenario.get("fault"):
        kinds = ", ".join(dict.fromkeys(fault["kind"] for fault in faults))
        parts.append(f"{counted(len(faults), 'fault')} ({kinds})")
    line = f"Stragglers: {'; '.join(parts) or 'none'}"
    for scheme in scenario.get("scheme", ()):
        if "stragglers" in scheme:
            line += f". For {scheme['name']}: {stragglers_line(scheme).removeprefix('Stragglers: ')}"
    return line


def _source(source: Mapping[str, Any]) -> str:
    if "trace" in source:
        text = f"a draw from {source['trace']}" + (f", group {source['group']}" if "group" in source else "")
    elif source["dist"] == "constant":
        text = _amount(source["value"])
    elif source["dist"] == "samples":
        samples = source["samples"]
        origin = samples if isinstance(samples, str) else counted(int(np.size(samples)), "sample")
        text = f"a draw from {origin}"
    elif source["dist"] == "share":
        text = f"{_amount(source['value'])} with probability {100 * source['p']:g}%"
    else:
        keys = (key for key, value in source.items() if key not in _SHOWN_APART and value not in (0, "0 s"))
        text = f"{source['dist']}({', '.join(f'{key} {_amount(source[key])}' for key in keys)})"
    if "per" in source:
        text += f" per {source['per']}"
    if "lasts" in source:
        text += f" lasting {source['lasts']}"
    if source.get("burst", 1) > 1:
        text += f" lasting {source['burst']:,} trials"
    return text


def _amount(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:g}"
