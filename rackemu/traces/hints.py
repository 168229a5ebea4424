"""What a user can tell a reader that the file does not say."""

from dataclasses import dataclass, field
from typing import Literal

Role = Literal["duration", "start", "end", "host", "rack", "group", "round", "status", "size", "task", "unit"]
Outcome = Literal["ok", "failed", "killed", "unfinished"]
"""A failed attempt must be run again. A killed or unfinished one gives only a lower bound on its time."""


@dataclass(frozen=True)
class Hints:
    columns: dict[Role, str] = field(default_factory=dict)
    """The name or number of the column that plays a role. An empty name leaves the role out."""
    unit: str | None = None
    statuses: dict[str, Outcome] = field(default_factory=dict)
    where: dict[str, str] = field(default_factory=dict)
    """Only the rows with these values in these columns are tasks."""
