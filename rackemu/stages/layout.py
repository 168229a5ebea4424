"""A recorded layout as keys of `[cluster]`."""

from collections.abc import Mapping, Sequence
from typing import Any


def size_keys(rack_sizes: Sequence[int], given: Mapping[str, Any]) -> dict[str, Any]:
    """`racks` and `workers`, such that the keys that the user has `given` can replace them."""
    if isinstance(given.get("workers"), list):  # which says how many racks there are, too
        return {}
    is_alike = len(set(rack_sizes)) == 1 or "racks" in given
    return {
        "racks": len(rack_sizes),
        "workers": round(sum(rack_sizes) / len(rack_sizes)) if is_alike else list(rack_sizes),
    }
