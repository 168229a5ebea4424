"""The speculation settings among an application's properties."""

import re
from collections.abc import Mapping
from typing import Any

_UNITS_S = {"us": 1e-6, "": 1e-3, "ms": 1e-3, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def speculation_rule(properties: Mapping[str, Any], version: str) -> tuple[float, float, float] | None:
    def setting(name: str, default: object) -> str:
        return str(properties.get(f"spark.speculation{name}", default)).strip().lower()

    if setting("", False) != "true":
        return None
    quantile, multiplier = (0.9, 3.0) if re.match(r"[4-9]\.", version) else (0.75, 1.5)
    least = setting(".minTaskRuntime", 100)
    unit = least.lstrip("0123456789")
    try:
        rule = (
            float(setting(".quantile", quantile)),
            float(setting(".multiplier", multiplier)),
            int(least.removesuffix(unit)) * _UNITS_S[unit],
        )
    except (KeyError, ValueError):
        return None
    return rule if 0 <= rule[0] <= 1 and 0 < rule[1] < 1e9 else None
