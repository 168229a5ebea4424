"""Limits, and seeded damage: whatever the bytes, the answer is a summary or an InputError."""

import gzip
import io
import json
import random
from contextlib import suppress

import cramjam
import polars as pl
import pytest
from traces.test_tables import SAME, parquet

from rackemu import limits
from rackemu.errors import InputError
from rackemu.stragglers.recorded import TraceSource
from rackemu.stragglers.source import Streams
from rackemu.traces.parts import BLOCK_CHARS, Part
from rackemu.traces.reading import read_trace
from rackemu.traces.summary import summarise
from traces import samples

SOURCES = {name: getattr(samples, name) for name in ("SPARK", "RUMEN", "GOOGLE", "ALIBABA_2017", "SACCT")}
SOURCES |= {name: SAME[name] for name in ("clean", "decimal commas", "json lines", "parquet", "xlsx")}
SOURCES["dates"] = "round,start,end,size\n" + "1,2024-03-01 10:00:00,2024-03-01 10:00:02,5\n" * 11
SOURCES["bare sacct"] = samples.SACCT.partition("\n")[2]
SCRAPS = [
    *b'\n , " | ; - . 0 \0 \xff { [ null -1 1e999 99999999999999999999 nan \\ud800 : #'.split(b" "),
    b" ",
]


def damaged(data, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        data = data[:at] + rng.choice([b"", *SCRAPS]) + data[at + rng.choice([0, 0, 1, 1, 4, 40, 10**6]) :]
    return data


def use(path, rng):
    with suppress(InputError):
        source = TraceSource(trace=path, sample=rng.choice(["rounds", "hosts", "pooled"]))
        json.dumps(summarise(source.selection()), allow_nan=False)
        assert (source.sampler([2, 3], Streams(0, "fuzz"), relative=True).draw(1, 0) >= 0).all()


@pytest.mark.parametrize("name", SOURCES)
def test_damage_never_crashes(saved, name):
    rng, source = random.Random(name), SOURCES[name]
    for _ in range(3 if name == "parquet" else 25):  # each Parquet file takes a process
        use(saved(damaged(source.encode() if isinstance(source, str) else source, rng)), rng)


def test_a_line_without_end(read, monkeypatch):
    monkeypatch.setattr(limits, "TRACE_LINE_BYTES", 2**20)
    with pytest.raises(InputError, match="a line is over the limit"):
        read(gzip.compress(b"duration\n" + b"1" * 2**23, 1))


@pytest.mark.parametrize("start", ['{"duration": 1}\n{"duration": ', '{"mapTasks": ['])
def test_deep_nesting(read, start):
    with pytest.raises(InputError, match="nested too deeply"):
        read(start + "[" * 100_000)


def test_a_decompression_bomb_is_refused_before_it_is_parsed(read, monkeypatch):
    monkeypatch.delattr(Part, "blocks")
    frame = bytes(cramjam.zstd.compress((b"1.5" + b" " * 60 + b"\n") * 2**18))
    with pytest.raises(InputError, match="expands over"):
        read(frame * 500)


def test_a_parquet_file_that_aborts_polars(read, capfd):
    data = parquet(pl.DataFrame({"duration": [1.5 * row for row in range(50)]}), compression="uncompressed")
    with pytest.raises(InputError, match="Parquet file cannot be read: it is damaged"):
        read(data.replace(b",\x15\x64", b",\x15\x07", 1))  # a page of 50 values now claims -4
    assert not capfd.readouterr().err


def test_too_many_lines(read, monkeypatch):
    monkeypatch.setattr(limits, "TRACE_LINES", 100)
    with pytest.raises(InputError, match="limit of 100 lines"):
        read("duration\n" + "1\n" * 101)


def test_a_file_just_over_the_line_limit_is_refused_before_its_rows_are_parsed(monkeypatch):
    lines = 2 * BLOCK_CHARS
    monkeypatch.setattr(limits, "TRACE_LINES", lines)

    def blocks(count):
        return Part("long.csv", 2 * count, lambda: io.BytesIO(b"1\n" * count)).blocks()

    with pytest.raises(InputError, match="over the limit"):
        next(blocks(lines + 1))
    assert sum(block.count("\n") for block in blocks(lines)) == lines


def test_paths_that_are_no_trace(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_trace(tmp_path / "missing")
    with pytest.raises(InputError, match="holds no files"):
        read_trace(tmp_path)
