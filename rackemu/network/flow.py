"""A message on its way."""

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

from simpy import Event

from rackemu.network.state import Bundle

if TYPE_CHECKING:
    from rackemu.network.network import Network

Then = Callable[["Message"], object]


class Message:
    """Made by `Network.start`. It is handed to `then` when its last byte arrives."""

    __slots__ = ("_bundle", "_network", "_origin_bytes", "_then", "cancelled", "links", "size_bytes", "tag")

    def __init__(
        self, network: "Network", links: tuple[Hashable, ...], size_bytes: float, then: Then
    ) -> None:
        self.links = links
        self.size_bytes = size_bytes
        self.tag: Any = None
        self.cancelled = False
        self._network = network
        self._then: Then | None = then
        """None once it has arrived."""
        self._bundle: Bundle | None = None
        # Bytes sent are its bundle's clock less this. Outside a bundle, the clock reads zero.
        self._origin_bytes = 0.0

    @property
    def sent_bytes(self) -> float:
        clock_bytes = self._bundle.clock_bytes(self._network.env.now) if self._bundle else 0.0
        return min(max(0.0, clock_bytes - self._origin_bytes), self.size_bytes)

    @property
    def remaining_bytes(self) -> float:
        return self.size_bytes - self.sent_bytes

    def cancel(self) -> None:
        """Frees its bandwidth now. It never arrives afterwards."""
        if self._then:
            self.cancelled = True
            if self._bundle:
                self._network._abort(self)


class Flow(Message, Event):
    """Made by `Network.send`: a message that is a SimPy event, and fires when it arrives."""

    def __init__(self, network: "Network", links: tuple[Hashable, ...], size_bytes: float) -> None:
        Message.__init__(self, network, links, size_bytes, lambda _: self.succeed())
        Event.__init__(self, network.env)
