"""One file of a trace, read as text in bounded memory."""

import gzip
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, repeat
from typing import IO, Any

from xopen import xopen

from rackemu import limits
from rackemu.errors import InputError
from rackemu.machine import available_bytes
from rackemu.text import encoding_of
from rackemu.traces.java_streams import java_blocks

_LINES_THAT_ALWAYS_FIT, _SPARE_BYTES_PER_LINE = 10**6, 60
_NEAR_THE_LIMIT = 0.9
_COPIES_OF_A_DOCUMENT = 4
BLOCK_CHARS = 4 * 2**20
_HEAD_BYTES = 2**18
_TRIED_BYTES = 2**19
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp1251", "gb18030", "cp932"]


class _Pieces(io.RawIOBase):
    """A stream over an iterator of byte strings."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._rest = pieces, memoryview(b"")
        self.taken_bytes = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._pieces, b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        self.taken_bytes += count
        return count


@dataclass
class Part:
    """One file, on disk or inside a zip archive, compressed or not."""

    name: str
    size_bytes: int
    opener: Callable[[], IO[bytes]]
    folder: str = ""
    cut_short: bool = False
    """Whether the compressed stream broke off, as that of a log still being written does."""
    _taken_bytes: int = 0

    @cached_property
    def magic(self) -> bytes:
        """The first bytes. More are unpacked and dropped, so that a bomb is refused before it is parsed."""
        with self.binary() as stream:
            first = stream.read(_HEAD_BYTES)
            while self._taken_bytes <= _TRIED_BYTES and stream.read(_HEAD_BYTES):
                pass
        return first

    @property
    def _share_read(self) -> float:
        return min(1.0, max(self._taken_bytes, 1) / max(self.size_bytes, 1))

    @cached_property
    def head(self) -> str:
        """The first lines, for recognising the format."""
        text = io.TextIOWrapper(io.BytesIO(self.magic), self._encoding, "replace").read().lstrip("\ufeff")
        whole = len(self.magic) < _HEAD_BYTES or "\n" not in text
        return text if whole else text[: text.rindex("\n")]

    @cached_property
    def _encoding(self) -> str:
        whole_characters = self.magic[: 2**14].rstrip(bytes(range(128, 256)))
        return encoding_of(whole_characters, _ENCODINGS)

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        with self.opener() as file, io.BufferedReader(_Pieces(self._inflated(file))) as stream:
            yield stream

    def text(self) -> str:
        """All of it, for a JSON document, which has no lines to go by."""
        most = min(limits.TRACE_DOCUMENT_BYTES, available_bytes() // _COPIES_OF_A_DOCUMENT)
        blocks, chars = [], 0
        with self.binary() as stream:
            text = io.TextIOWrapper(stream, self._encoding, "replace", newline="")
            while block := text.read(BLOCK_CHARS):
                blocks.append(block)
                chars += len(block)
                # A forecast from the first blocks counts half, as the rest may be packed less tightly.
                if max(self.size_bytes, chars, chars / self._share_read / 2) > most:
                    raise InputError(
                        f"it is over the limit of {most // 2**20:,.0f} MiB for one JSON document here;"
                        " split it"
                    )
        return "".join(blocks).lstrip("\ufeff")

    def blocks(self) -> Iterator[str]:
        """The text in runs of whole lines, each ended by a line feed."""
        with self.binary() as stream:
            text, lines = io.TextIOWrapper(stream, self._encoding, "replace"), 0
            while block := text.read(BLOCK_CHARS):
                rest = text.readline(limits.TRACE_LINE_BYTES)
                if len(block) - block.rfind("\n") + len(rest) > limits.TRACE_LINE_BYTES:
                    raise InputError(f"a line is over the limit of {limits.TRACE_LINE_BYTES // 2**20} MiB")
                lines += block.count("\n")
                if self._has_too_many_lines(lines / self._share_read):
                    raise InputError(
                        f"it is over the limit of {limits.TRACE_LINES:,} lines; give a part of it"
                    )
                # The table's library aborts the process when memory runs out, so it must not come to that.
                if lines > _LINES_THAT_ALWAYS_FIT and available_bytes() < _SPARE_BYTES_PER_LINE * lines:
                    raise InputError(f"memory runs short after {lines:,} lines; give a part of it")
                block = (block + rest).lstrip("\ufeff")
                if not block.endswith("\n"):
                    block = block[: block.rfind("\n") + 1] if self.cut_short else block + "\n"
                yield block

    def _has_too_many_lines(self, forecast: float) -> bool:
        """Near the limit a forecast cannot tell, and counting is far quicker than parsing up to it."""
        if _NEAR_THE_LIMIT * limits.TRACE_LINES < forecast <= limits.TRACE_LINES:
            return self._line_count > limits.TRACE_LINES
        return forecast > limits.TRACE_LINES

    @cached_property
    def _line_count(self) -> int:
        with self.binary() as stream:
            text = io.TextIOWrapper(stream, self._encoding, "replace")
            return sum(block.count("\n") for block in iter(partial(text.read, BLOCK_CHARS), ""))

    def _inflated(self, file: IO[bytes]) -> Iterator[bytes]:
        # Small reads at first keep the count of bytes taken close to what the decompressor has really used.
        sizes = chain(repeat(2**13, 512), repeat(2**18))
        packed, out_bytes = _Pieces(map(file.read, sizes)), 0
        stream = io.BufferedReader(packed)
        try:
            for piece in java_blocks(stream) or _unpacked(stream):
                out_bytes += len(piece)
                self._taken_bytes = packed.taken_bytes
                check_inflation(out_bytes / self._share_read, self.size_bytes)
                yield piece
        except EOFError:
            self.cut_short = True
        except (InputError, MemoryError):
            raise
        except Exception as error:  # each codec's library has error classes of its own
            raise InputError(f"{self.name} is damaged and cannot be decompressed: {error}") from error


def _unpacked(stream: "io.BufferedReader[Any]") -> Iterator[bytes]:
    # When a stream breaks off, xopen's own gzip reader and its buffer over zstd both lose the last records.
    gzipped = stream.peek(2).startswith(b"\x1f\x8b")
    with gzip.open(stream) if gzipped else xopen(stream, "rb", threads=0) as plain:
        unbuffered: Any = plain if plain is stream else getattr(plain, "raw", plain)
        yield from iter(partial(unbuffered.read1, 2**18), b"")


def check_inflation(inflated_bytes: float, packed_bytes: int) -> None:
    if inflated_bytes > max(limits.TRACE_INFLATED_BYTES, limits.TRACE_INFLATION * packed_bytes):
        raise InputError(
            f"it expands over {limits.TRACE_INFLATION} times, to more than the limit of"
            f" {limits.TRACE_INFLATED_BYTES // 2**30} GiB; if it really is a trace, decompress it first"
        )
