"""Schemes turn a job and a cluster into a Plan. Each is one file here, or a user's own."""

from rackemu.schemes.placement import best_split, spread
from rackemu.schemes.scheme import Scheme
from rackemu.schemes.space import Bounds

__all__ = ["Bounds", "Scheme", "best_split", "spread"]
