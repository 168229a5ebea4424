"""An iterative job's vector, which stays on the master's Dask worker from round to round."""

from functools import partial

from rackemu.arrays import Floats
from rackemu.emulator.values import Values
from rackemu.executor import calls
from rackemu.executor.execution import RealValues
from rackemu.executor.orders import Key
from rackemu.plan import Plan
from rackemu.plan.iteration import Rule


class RemoteIterate:
    def __init__(self, rule: Rule, b: Key) -> None:
        """`b` is the job's own, at the master."""
        self._rule, self._b = rule, b
        self._errors: list[float] = []
        self.last_x = b

    def advance(self, product: int, ended: Values | None, following: Values | None) -> None:
        reads, host = [self._b], self._b.host
        if isinstance(ended, RealValues):
            self._errors.append(ended.error() or 0.0)
            reads += [Key(ended.scope, name, host) for name in ("x", ended.answer_block)]
        owner = following or ended
        assert isinstance(owner, RealValues)
        self.last_x = Key(owner.scope, "x" if following else "last x", host)
        makes = [self.last_x, Key(owner.scope, Plan.b, host)] if following else [self.last_x]
        done = partial(_forget, ended if following else None)
        owner.blocks.at_master(partial(calls.iterate, self._rule, product), reads, makes, done)

    def outcome(self) -> tuple[Floats | None, float | None]:
        """The error is the worst of any round, as numpy's own iteration is not run on the side."""
        return None, max(self._errors)


def _forget(ended: Values | None, _: object) -> None:
    if isinstance(ended, RealValues):
        ended.blocks.forget(ended.scope)
