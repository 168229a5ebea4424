"""Work stealing: the best that a scheduler can do without a code."""

from rackemu.schemes.dynamic.scheme import Dynamic

__all__ = ["Dynamic"]
