"""Limits that the docs state. Where input of the real size would be slow to make, the limit is lowered."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from builders import JITTER, MATVEC, tables
from traces.test_tables import SAME

import rackemu
from rackemu import limits
from rackemu.traces import json_stream
from traces import samples

ROOT = Path(__file__).parents[1]
BY_HAND = ROOT / "scenarios" / "by-hand.toml"
TABLE = "duration\n" + "1\n2\n" * 10
CHROME = '{"traceEvents": [' + ",".join(['{"ph":"X","name":"a","ts":1,"dur":5,"pid":1,"tid":1}'] * 9) + "]}"


def refusal(cli, *words):
    status, out, err = cli(*words)
    assert (status, out, err.count("\n")) == (2, "", 1)
    return err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["trials=10000001"], "10,000,000"),
        (["job.a=[1000000000001, 1]"], "1e+12"),
        (['scheme=[{kind="dynamic", tasks=100001}]'], "100000"),
        (['scheme=[{kind="dynamic", tasks=100000}]', "cluster.workers=26"], "5,000,000"),
        (['scheme=[{kind="rateless", tasks=100000}]', "cluster.workers=26"], "5,000,000"),
        (["cluster.latency=1e31 s"], "out of range"),
        (["cluster.nic=1e-31 B/s"], "out of range"),
    ],
)
def test_a_key_past_its_limit(cli, settings, message):
    assert message in refusal(cli, "run", BY_HAND, *(f"--set={setting}" for setting in settings))


def test_an_option_past_its_limit(cli):
    assert "1,024" in refusal(cli, "run", BY_HAND, "--jobs", 1025)
    assert "1,000" in refusal(cli, "tune", BY_HAND, "--effort", 1001)


def test_a_scenario_file_too_large_or_too_deep(cli, saved):
    assert "2 MiB" in refusal(cli, "run", saved("#" * (2 * 2**20 + 1)))
    assert "limit of 20" in refusal(cli, "run", saved("a = " + "[" * 20 + "]" * 20))


def test_a_topology_file_too_large(cli, saved):
    os.truncate(path := saved("", "net.json"), 64 * 2**20 + 1)
    words = "run", ROOT / "scenarios" / "leaf-spine.toml", f"--set=cluster.topology={path}"
    assert "64 MiB" in refusal(cli, *words)


@pytest.mark.parametrize("entry", [1e71, 1e-71, np.nan, 1j, print])
def test_a_matrix_out_of_range(tmp_path, entry):
    np.save(path := tmp_path / "a.npy", np.full((20, 2), entry))
    with pytest.raises(rackemu.InputError, match=r"a\.npy"):
        rackemu.run(tables({"kind": "uncoded"}, job={"kind": "matvec", "a": str(path)}))


def test_a_precision_stops_at_its_limit(monkeypatch):
    monkeypatch.setattr(limits, "PRECISION_TRIALS", 40)
    scenario = tables({"kind": "uncoded"}, racks=1, workers=1, job=MATVEC, stragglers=JITTER)
    assert "not reached in 40 trials, which is the most" in " ".join(
        rackemu.run(scenario, trials="0.1%").notes
    )


def test_too_many_workers_for_the_lower_bound():
    with pytest.raises(rackemu.InputError, match="20,000,000"):
        rackemu.theory.lower_bound([(20_000_001, 20_000_001)], 1, 1, 1)


@pytest.mark.parametrize(
    ("limit", "content", "message"),
    [
        ("STAGE_ATTEMPTS", TABLE, "20 attempts in one"),
        ("TRACE_SHEET_BYTES", SAME["xlsx"], "workbook unpacks"),
        ("TRACE_DOCUMENT_BYTES", CHROME, "one JSON document"),
        ("TRACE_DOCUMENT_BYTES", gzip.compress(CHROME.encode()), "one JSON document"),
        ("TRANSFERS", None, "read more than the limit"),
    ],
    ids=["attempts", "workbook", "document", "packed document", "reads"],
)
def test_past_a_lowered_limit(cli, saved, monkeypatch, limit, content, message):
    monkeypatch.setattr(limits, limit, 200 if limit == "TRACE_DOCUMENT_BYTES" else 2)
    assert message in refusal(cli, *(["replay", saved(content)] if content else ["run", BY_HAND]))


def test_too_many_rows_of_parquet(cli, tmp_path):
    pl.select(duration=pl.repeat(None, 200_000_001)).write_parquet(path := tmp_path / "long.parquet")
    assert "200,000,000 rows" in refusal(cli, "trace", path)


def test_too_many_columns(cli, saved):
    header = ",".join(["duration", *(f"c{number}" for number in range(16_384))])
    assert "16,384 columns" in refusal(cli, "trace", saved(f"{header}\n{'1,' * 16_384}1\n"))


def test_too_many_nodes_are_counted_and_not_spelled_out(cli, saved, monkeypatch):
    monkeypatch.delattr("rackemu.traces.formats.slurm.nodes.expand_nodes")
    jobs = "".join(f"{job}|COMPLETED|00:01:00|n{job}x[1-1900000]\n" for job in range(1, 12))
    assert "20,000,000 nodes" in refusal(cli, "trace", saved(f"JobID|State|Elapsed|NodeList\n{jobs}"))


def test_a_long_json_object_is_built_only_once_it_is_whole(read, monkeypatch):
    def counted(text, position):
        tries.append(len(text))
        return decode(text, position)

    tries, decode = [], json_stream._DECODER.raw_decode
    monkeypatch.setattr(json_stream._DECODER, "raw_decode", counted)
    for module in ("parts", "json_stream"):
        monkeypatch.setattr(f"rackemu.traces.{module}.BLOCK_CHARS", 1000)
    long = '{"padding": [\n' + "1,\n" * 20_000 + '1], "mapTasks": []}\n' + samples.RUMEN
    assert read(long).attempts.equals(read(samples.RUMEN).attempts)
    monkeypatch.setattr(limits, "TRACE_OBJECT_BYTES", 30_000)
    tries.clear()
    with pytest.raises(rackemu.InputError, match="a JSON object is over the limit"):
        read(long)
    assert max(tries) < 2000


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
def test_a_small_trace_is_read_under_a_memory_cap():
    command = 'ulimit -v 1000000; exec "$0" -m rackemu trace traces/spark-local.jsonl.gz'
    environment = os.environ | {"POLARS_MAX_THREADS": "2"}
    words = ["sh", "-c", command, sys.executable]
    assert not subprocess.run(words, cwd=ROOT, env=environment, capture_output=True, timeout=60).returncode


def test_a_trace_is_refused_where_its_libraries_have_no_room(cli, saved, monkeypatch):
    monkeypatch.setattr("rackemu.traces.reading._kept", {})
    monkeypatch.setattr("rackemu.traces.reading.address_room_bytes", lambda: 1e8)
    assert "ulimit leaves 100 MB" in refusal(cli, "trace", saved(TABLE))


def test_a_library_that_finds_no_room_is_no_traceback(cli, monkeypatch):
    def fail(_):
        raise ImportError("_ufuncs.so: failed to map segment from shared object")

    monkeypatch.setattr("rackemu.cli.run.main", fail)
    assert "out of memory" in refusal(cli, "run", BY_HAND)


def test_output_to_a_full_disk_gets_one_line(full_disk):
    with full_disk.open("w") as output:
        words = [sys.executable, "-m", "rackemu", "examples"]
        done = subprocess.run(words, stdout=output, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "rackemu: No space left on device\n")
