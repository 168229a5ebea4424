"""What one trial came to."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    total_s: float | None
    """None if the trial did not complete."""
    phases_s: tuple[float, ...]
    """Along the critical path, by `Phase`. They add up to the total."""
    first_decodable_s: float | None
    results_needed: int | None
    cross_rack_bytes: float
    wasted_share: float
    """Of the workers' time on tasks, the share whose results the answer did not use."""
    busiest_link: tuple[str, float] | None
    """Its name, and the share of the trial for which it would have to run at full rate."""
    error: float | None
    """Relative to numpy's own product."""
    failure: str | None
    """Who lacks what."""
    first_iteration_s: float | None = None
    """When an iterative job's first iteration ended."""
