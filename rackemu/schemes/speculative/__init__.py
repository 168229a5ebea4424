"""Spark's scheduling of one stage, with speculation."""

from rackemu.schemes.speculative.scheme import Speculative

__all__ = ["Speculative"]
