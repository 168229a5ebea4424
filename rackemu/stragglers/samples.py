"""A user's own numbers as the value of a key: a list, or an array."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator, ValidationInfo

from rackemu.errors import InputError
from rackemu.in_memory import InMemory, as_array

_MOST_LISTED = 100
"""More than this many are written as a name."""
_LARGEST = 1e30


def _numbers(value: object) -> NDArray[Any]:
    if (array := as_array(value)) is not None:
        return array
    try:
        return np.array(value if isinstance(value, list | tuple) else None)
    except ValueError:
        raise InputError("its rows differ in length") from None


def _samples(value: object, info: ValidationInfo) -> InMemory:
    numbers, is_timed = _numbers(value), (info.context or {}).get("timed", True)
    if is_timed and numbers.dtype.kind == "m":
        numbers = numbers / np.timedelta64(1, "s")
    if numbers.dtype.kind not in "fiu" or numbers.ndim not in (1, 2) or not numbers.size:
        raise InputError(f"expected a list or an array of {'seconds' if is_timed else 'factors'}, as numbers")
    # A copy, since a trial that is run again for its timeline must draw the same.
    samples = np.array(numbers.ravel() if numbers.shape[1:] == (1,) else numbers, np.float64, order="C")
    is_valid = (samples >= 0 if is_timed else samples > 0) & (samples <= _LARGEST)
    if not is_valid.all():
        rule = "a delay must be zero or more seconds" if is_timed else "a slowdown must be above zero"
        raise InputError(f"{rule} and finite, but it holds {samples[~is_valid][0]:g}")
    return InMemory(samples)


def _written(samples: InMemory) -> Any:
    return samples.array.tolist() if samples.array.size <= _MOST_LISTED else samples.name


Numbers = Annotated[InMemory, PlainValidator(_samples), PlainSerializer(_written, when_used="json")]
