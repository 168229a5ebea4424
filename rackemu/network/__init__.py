"""Max-min fair flows for any SimPy model."""

from rackemu.network.flow import Flow, Message
from rackemu.network.network import Network

__all__ = ["Flow", "Message", "Network"]
