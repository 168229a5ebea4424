"""A user's numpy array as the value of a key. Tables and JSON hold a name for it, and never its entries."""

import hashlib
from collections.abc import Iterable
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rackemu.errors import InputError

_PREFIX = "<array "
_HASHED_AT_ONCE = 2**16


class InMemory:
    """It keeps a read-only view, and reads no entry until it is asked for its name."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._view: NDArray[Any] | None = array.view()
        self._view.flags.writeable = False
        self.shape, self._dtype = array.shape, array.dtype

    @property
    def array(self) -> NDArray[Any]:
        assert self._view is not None, "its entries stayed in the process that was given them"
        return self._view

    @cached_property
    def name(self) -> str:
        """It differs for other contents, but not for another order in memory."""
        return f"{_PREFIX}{' x '.join(map(str, self.shape))} {self._dtype.name} {_digest(self.array)}>"

    @property
    def has_changed(self) -> bool:
        """Since it was first named."""
        return self.name != InMemory(self.array).name

    def without_entries(self) -> Self:
        """For another process, which needs only its shape and name."""
        hollow = copy(self)
        hollow.name, hollow._view = self.name, None
        return hollow

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InMemory) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.shape)


class ArrayName(str):
    """An array in a scenario's tables: text to whatever writes them, and the array if they load again."""

    held: InMemory

    @classmethod
    def of(cls, held: InMemory) -> Self:
        name = cls(held.name)
        name.held = held
        return name

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        """A result that comes back from another process brings no matrix."""
        return str, (str(self),)


def as_array(value: object) -> NDArray[Any] | None:
    """The array that a value is or stands for, not copied. None if it is something else."""
    if isinstance(value, ArrayName):
        value = value.held
    if isinstance(value, InMemory):
        return value.array
    if isinstance(value, str) and value.startswith(_PREFIX):
        raise InputError("this names an array that was not saved with the run; give the array again")
    if not hasattr(value, "__array__") or not np.ndim(value):  # type: ignore[arg-type,unused-ignore]
        return None
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise InputError("some of its entries are masked; fill or drop them")
    return np.asarray(value)


def named_if_data(value: Any) -> Any:
    """A matrix or an array of floats as its name. A vector of whole numbers is a shape or a split."""
    is_data = isinstance(value, np.ndarray) and (value.ndim > 1 or (value.ndim and value.dtype.kind == "f"))
    return ArrayName.of(InMemory(value)) if is_data else value


def with_arrays(tables: Any, arrays: Iterable[InMemory]) -> Any:
    """The tables, with each of these arrays behind its name."""
    names = {held.name: ArrayName.of(held) for held in arrays}

    def linked(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: linked(entry) for key, entry in value.items()}
        if isinstance(value, list):
            return list(map(linked, value))
        return names.get(value, value) if isinstance(value, str) else value

    return linked(tables) if names else tables


def _digest(array: NDArray[Any]) -> str:
    digest = hashlib.sha256()
    for piece in np.nditer(array, ["external_loop", "buffered"], order="C", buffersize=_HASHED_AT_ONCE):
        digest.update(np.ascontiguousarray(piece).data)
    return digest.hexdigest()[:16]
