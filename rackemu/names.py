"""Naming, counting and ordering things in words."""

import re

_DIGITS = re.compile(r"\d+")


def node_name(node: int, workers: int, racks: int) -> str:
    """Nodes are numbered workers first, then one submaster a rack, then the master."""
    if node < workers:
        return f"worker {node}"
    return f"submaster {node - workers}" if node < workers + racks else "master"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """With control characters spelled out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def natural_key(name: str) -> str:
    """Sorts host 2 before host 10."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(24), name)
