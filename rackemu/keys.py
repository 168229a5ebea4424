"""What every table of scenario keys is made of. A key is declared once, as a field of a `Keys` class."""

import math
import re
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
    ValidationInfo,
    WrapSerializer,
    model_validator,
)

from rackemu import units
from rackemu.errors import InputError, suggestion

T = TypeVar("T")
_PERCENT = re.compile(r"([-+]?(?:\d{1,9}(?:[.,]\d{0,20})?|\.\d{1,20}))\s*(?:%|percent)", re.IGNORECASE)


class Keys(BaseModel):
    """A frozen table of keys. The string under a field is its entry in the reference page."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_in_any_case(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        fields, folded = cls.model_fields, {}
        for written, value in table.items():
            key = written if written in fields else str(written).lower()
            if key not in fields:
                raise InputError(f'unknown key "{written}"; {suggestion(key, fields)}')
            if key in folded:
                raise InputError(f'the key "{key}" is given twice')
            is_word = isinstance(value, str) and _takes_words(fields[key].annotation)
            folded[key] = value.strip().lower() if is_word else value
        return folded


def _takes_words(annotation: Any) -> bool:
    return any(get_origin(kind) is Literal for kind in (annotation, *get_args(annotation)))


def _beside_scenario(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / path.expanduser()).resolve()


def _count_or_share(value: object) -> int | str:
    if isinstance(value, str) and (match := _PERCENT.fullmatch(value.strip())):
        percent = match[1].replace(",", ".")
        if not 0 < float(percent) <= 100:
            raise InputError("a share must be above 0% and at most 100%")
        return f"{percent}%"
    if isinstance(value, float) and 0 < value < 1:
        raise InputError(f'expected a whole number, or a share in quotes: "{100 * value:g}%"')
    if isinstance(value, str) and not value.isdecimal():
        raise InputError('expected a whole number, or a share such as "80%"')
    return _counts().validate_python(value)


@cache
def _counts() -> TypeAdapter[int]:
    return TypeAdapter(Count)


Seconds = Annotated[float, PlainValidator(units.TIME.parse), PlainSerializer(units.TIME.write)]
Rate = Annotated[float, PlainValidator(units.RATE.parse), PlainSerializer(units.RATE.write)]
Count = Annotated[int, Field(strict=True, ge=1)]
CountOrShare = Annotated[int | str, PlainValidator(_count_or_share), PlainSerializer(lambda value: value)]
Index = Annotated[int, Field(strict=True, ge=0)]
Share = Annotated[float, Field(strict=True, ge=0, le=1)]
Positive = Annotated[float, Field(strict=True, gt=0)]
FilePath = Annotated[Path, AfterValidator(_beside_scenario)]
OneOrMany = Annotated[
    tuple[T, ...],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
    WrapSerializer(lambda values, dump: dump(values)[0] if len(values) == 1 else dump(values)),
]


def count_of(value: int | str, whole: int) -> int:
    """A `CountOrShare` as a count. A share of `whole` is rounded to the nearest, and is at least 1."""
    if isinstance(value, int):
        return value
    return max(1, math.floor(Fraction(value.removesuffix("%")) * whole / 100 + Fraction(1, 2)))


def is_share(value: object) -> bool:
    """Whether a key's value is a share, or a list with one in it."""
    return any(map(is_share, value)) if isinstance(value, list | tuple) else str(value).endswith("%")


def one_each(key: str, values: tuple[T, ...], count: int, things: str) -> tuple[T, ...]:
    """A `OneOrMany` value as exactly `count` values."""
    if len(values) not in (1, count):
        raise InputError(f"{key} has {len(values)} values, but there are {count} {things}")
    return values * count if len(values) == 1 else values
