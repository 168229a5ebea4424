"""What every table of scenario keys is made of. A key is declared once, as a field of a `Keys` class."""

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
    ValidationInfo,
    WrapSerializer,
    model_validator,
)

from rackemu import units
from rackemu.errors import InputError, suggestion

T = TypeVar("T")


class Keys(BaseModel):
    """A frozen table of keys. The string under a field is its entry in the reference page."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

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


Seconds = Annotated[float, PlainValidator(units.TIME.parse), PlainSerializer(units.TIME.write)]
Rate = Annotated[float, PlainValidator(units.RATE.parse), PlainSerializer(units.RATE.write)]
Count = Annotated[int, Field(strict=True, ge=1)]
Index = Annotated[int, Field(strict=True, ge=0)]
Share = Annotated[float, Field(strict=True, ge=0, le=1)]
Positive = Annotated[float, Field(strict=True, gt=0)]
FilePath = Annotated[Path, AfterValidator(_beside_scenario)]
OneOrMany = Annotated[
    tuple[T, ...],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
    WrapSerializer(lambda values, dump: dump(values)[0] if len(values) == 1 else dump(values)),
]


def one_each(key: str, values: tuple[T, ...], count: int, things: str) -> tuple[T, ...]:
    """A `OneOrMany` value as exactly `count` values."""
    if len(values) not in (1, count):
        raise InputError(f"{key} has {len(values)} values, but there are {count} {things}")
    return values * count if len(values) == 1 else values
