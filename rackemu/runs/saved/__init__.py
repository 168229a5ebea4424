"""A saved run: figures, some timelines and answers. It holds data only, so opening it runs nothing."""

from rackemu.runs.saved.reading import load
from rackemu.runs.saved.writing import check_folder, save

__all__ = ["check_folder", "load", "save"]
