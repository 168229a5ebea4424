"""A source with `lasts`, in one trial: time is cut into periods, and each has its own draw."""

from collections.abc import Callable

from rackemu import limits
from rackemu.arrays import Floats
from rackemu.errors import InputError
from rackemu.units import show_time

_COUNTABLE_PERIODS = 1e12
"""Past this, rounding blurs where a period ends."""


class Periodic:
    def __init__(self, key: str, lasts_s: float, draw: Callable[[int], Floats]) -> None:
        self.lasts_s, self._key, self._draw = lasts_s, key, draw
        self._latest, self._draws = (0, draw(0)), 1

    def period(self, time_s: float) -> int:
        """The one that holds this time. Period p ends at (p + 1) x `lasts_s`."""
        if time_s > _COUNTABLE_PERIODS * self.lasts_s:
            raise self._too_short()
        period = int(time_s / self.lasts_s)
        if period * self.lasts_s > time_s:
            return period - 1
        return period + 1 if (period + 1) * self.lasts_s <= time_s else period

    def values(self, period: int) -> Floats:
        if period != self._latest[0]:
            self._draws += 1
            if self._draws > limits.REDRAWS:
                raise self._too_short()
            self._latest = period, self._draw(period)
        return self._latest[1]

    def check_span(self, span_s: float) -> None:
        """Refuses at once what would reach the limit only after a long wait."""
        if span_s > limits.REDRAWS * self.lasts_s:
            raise self._too_short()

    def _too_short(self) -> InputError:
        return InputError(
            f"stragglers.{self._key} has lasts = {show_time(self.lasts_s)}, so a trial would draw it "
            f"more than the limit of {limits.REDRAWS:,} times; make lasts longer"
        )
