"""JSON objects one after another, with or without an array around them, however they are laid out."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, TypeVar

import msgspec

from rackemu import limits
from rackemu.errors import InputError
from rackemu.traces.parts import BLOCK_CHARS, Part

_BETWEEN = re.compile(r"(?:[\s,\[\]]+|(?:#|//|```).*)*+")
_DECODER = json.JSONDecoder(strict=False)
_Record = TypeVar("_Record", bound=msgspec.Struct)


def json_records(part: Part, kind: type[_Record], format_name: str) -> list[_Record]:
    """The fields of `kind` in each object. One well-formed document is decoded at scanning speed."""
    try:
        try:
            found = msgspec.json.decode(part.text(), type=list[kind] | kind, strict=False)  # type: ignore[valid-type]
        except msgspec.ValidationError:
            raise
        except (msgspec.DecodeError, RecursionError):  # such as JSON Lines, or an array that breaks off
            found = [msgspec.convert(one, kind, strict=False) for one in json_objects(part)]
    except msgspec.ValidationError as error:
        raise InputError(f"it does not follow the format of {format_name}: {error}") from error
    return found if isinstance(found, list) else [found]


def is_json(head: str) -> bool:
    return bool(re.match(r'(\s|(#|//|```).*)*+(\{\s*"|\[\s*[\[{])', head))


def has_keys(head: str, *keys: str) -> bool:
    """Whether it is JSON in which these keys, or patterns for them, appear."""
    return is_json(head) and all(re.search(rf'"(?:{key})"\s*:', head) for key in keys)


def json_objects(part: Part) -> Iterator[dict[str, Any]]:
    text, lines_done, retry_at = "", 0, 0
    for block in chain(part.blocks(), [None]):
        text += block or ""
        if block is not None and len(text) < retry_at:
            continue
        position, is_open = 0, retry_at > BLOCK_CHARS and _breaks_off(text)
        while not is_open and (gap := _BETWEEN.match(text, position)) and (position := gap.end()) < len(text):
            try:
                found, end = _DECODER.raw_decode(text, position)
            except RecursionError as error:
                raise InputError("its JSON is nested too deeply") from error
            except json.JSONDecodeError as error:
                rest = text[error.pos :].strip()
                if "\n" in rest or (rest.endswith("}") and not error.msg.startswith("Unterminated")):
                    raise InputError(f"line {lines_done + error.lineno} is not JSON: {error.msg}") from error
                break  # the object goes on in the next block
            except ValueError as error:
                raise InputError("its JSON holds a number with too many digits") from error
            if not isinstance(found, dict):
                line = lines_done + text.count("\n", 0, position) + 1
                raise InputError(f"line {line} should hold a JSON object with named fields")
            yield found
            position = end
        lines_done += text.count("\n", 0, position)
        text = text[position:]
        # So that a huge object is not parsed again for every block.
        retry_at = min(2 * len(text), limits.TRACE_OBJECT_BYTES)
        if len(text) > limits.TRACE_OBJECT_BYTES:
            raise InputError(f"a JSON object is over the limit of {limits.TRACE_OBJECT_BYTES // 2**20} MiB")
    part.cut_short |= bool(text)


def _breaks_off(text: str) -> bool:
    """Whether its first object has no end yet. Scanning tells this far sooner than building the object."""
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError) as error:
        return "truncated" in str(error)
    return False
