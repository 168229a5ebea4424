import bz2
import gzip
import json
import lzma
import re
import struct
import tarfile
import zipfile

import cramjam
import polars as pl
import pytest
from traces.samples import (
    ALIBABA_2017,
    ALIBABA_2018,
    EPOCH_MS,
    GOOGLE,
    RUMEN,
    SACCT,
    SPARK,
    google,
    spark_log,
    spark_task,
)

from rackemu.errors import InputError
from rackemu.traces import parts
from rackemu.traces.formats.slurm.nodes import expand_nodes, node_table
from rackemu.traces.reading import read_trace

SPARK_ATTEMPTS = [(1, "ok"), (2, "ok"), (3, "ok"), (4, "failed"), (5, "killed"), (2, "ok"), (8, "unfinished")]
SACCT_ATTEMPTS = [(100, "ok"), (90_000, "ok"), (30, "killed"), (5, "failed"), (1200, "unfinished")]


def attempts(trace, *columns):
    return trace.attempts.select("duration_s", "outcome", *columns).rows()


def test_spark(read):
    trace = read(SPARK)
    assert attempts(trace) == SPARK_ATTEMPTS
    assert trace.not_counted == {"resubmitted": 1, "unfinished": 1}
    assert trace.slots == {"a": 2, "b": 2}


def test_a_spark_task_with_no_end_is_bounded_by_its_stage(read):
    info = {"Stage ID": 0, "Completion Time": 1_700_000_006_000}
    trace = read(SPARK + json.dumps({"Event": "SparkListenerStageCompleted", "Stage Info": info}))
    assert attempts(trace)[-1] == (4, "unfinished")


def lz4_java(data):
    header = struct.Struct("<8sBIII")
    half = len(data) // 2
    packed = bytes(cramjam.lz4.compress_block(data[:half], store_size=False))
    blocks = [(0x25, packed, half), (0x15, data[half:], len(data) - half), (0x15, b"", 0)]
    return b"".join(
        header.pack(b"LZ4Block", method, len(block), size, 0) + block for method, block, size in blocks
    )


def snappy_java(data):
    blocks = [bytes(cramjam.snappy.compress_raw(data[at : at + 500])) for at in range(0, len(data), 500)]
    return b"\x82SNAPPY\0\0\0\0\1\0\0\0\1" + b"".join(
        struct.pack(">I", len(block)) + block for block in blocks
    )


def zstd_frames(data):
    return b"".join(bytes(cramjam.zstd.compress(data[at : at + 500])) for at in range(0, len(data), 500))


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lzma.compress, zstd_frames, lz4_java, snappy_java]
)
def test_compression_is_told_by_content(saved, pack):
    assert attempts(read_trace(saved(pack(SPARK.encode()), "log.gz"))) == SPARK_ATTEMPTS


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstd_frames, lz4_java, snappy_java])
def test_a_log_in_progress_keeps_its_whole_records(read, pack):
    log = spark_log(*(spark_task(task, task, task + 1) for task in range(100)))
    packed = pack(log.encode())
    trace = read(packed[: len(packed) * 9 // 10])
    done = [duration for duration, outcome in attempts(trace) if outcome == "ok"]
    assert 45 < len(done) < 100
    assert set(done) == {1}
    assert trace.skipped["unreadable_line"] == 1 or "breaks off" in trace.notes[-1]


@pytest.mark.parametrize(
    "names", [("events_9_app", "events_10_app"), ("eventlog-2024-03-01--10-00.gz", "eventlog")]
)
def test_rolled_and_databricks_folders(saved, tmp_path, names):
    lines = SPARK.splitlines(keepends=True)
    saved(gzip.compress("".join(lines[:6]).encode()), f"log/{names[0]}")  # ends between a start and its end
    saved("".join(lines[6:]), f"log/{names[1]}")
    saved("", "log/appstatus_app.inprogress")
    saved(b"crc\0\1\2", "log/.events_9_app.crc")
    assert sorted(attempts(read_trace(tmp_path / "log"))) == sorted(SPARK_ATTEMPTS)


def test_databricks_keeps_its_newest_events_in_the_first_file_some_folders_down(saved, tmp_path):
    def stage(event, **times):
        return json.dumps({"Event": event, "Stage Info": {"Stage ID": 0, **times}}) + "\n"

    saved(stage("SparkListenerStageSubmitted") + SPARK, "cluster/eventlog/1/eventlog-2024-03-01--10-00")
    ended = stage("SparkListenerStageCompleted", **{"Completion Time": EPOCH_MS + 6000})
    saved(ended, "cluster/eventlog/1/eventlog")
    assert attempts(read_trace(tmp_path / "cluster"))[-1] == (4, "unfinished")


def test_a_rolled_log_that_is_compacted_or_lacks_a_file(saved):
    first, listener = saved(SPARK, "events_2_app.compact"), '{"Event":"com.example.Listener"}\n'
    notes = read_trace([first, saved(listener, "events_3_app")]).notes
    assert notes == ["The log was compacted, which drops the jobs that had finished by then."]
    with pytest.raises(InputError, match=r"events_3_\* is missing"):
        read_trace([first, saved(listener, "events_4_app")])


def test_a_tar_archive_is_not_read_as_one_log(saved, tmp_path):
    with tarfile.open(tmp_path / "logs.tgz", "w:gz") as archive:
        archive.add(saved(SPARK), "eventlog")
    with pytest.raises(InputError, match="tar archive"):
        read_trace(tmp_path / "logs.tgz")


def test_lzf_says_how_to_convert(read):
    with pytest.raises(InputError, match="lzf -d"):
        read(b"ZV\0\0\2{}")


def test_the_history_servers_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "logs.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("eventlog_v2_app/", "")
        archive.writestr("eventlog_v2_app/events_1_app.zstd", zstd_frames(SPARK.encode()))
    assert attempts(read_trace(tmp_path / "logs.zip")) == SPARK_ATTEMPTS


def test_two_applications_are_not_merged(saved):
    with pytest.raises(InputError, match="several applications"):
        read_trace([saved(SPARK), saved(spark_log(spark_task(0, 0, 1), app="app-2"))])


@pytest.mark.parametrize("block_chars", [50, 2**20])
def test_rumen(read, monkeypatch, block_chars):
    monkeypatch.setattr(parts, "BLOCK_CHARS", block_chars)
    trace = read(RUMEN)
    assert attempts(trace, "group", "rack", "host") == [
        (2, "ok", "job_1_1/MAP", "10.0.1", "h1"),
        (9, "killed", "job_1_1/MAP", "10.0.1", "h1"),
        (4, "ok", "job_1_1/MAP", "10.0.2", "h2"),
        (0, "failed", "job_1_2/REDUCE", None, None),
    ]
    assert trace.not_counted == {"setup_or_cleanup": 1, "no_duration": 1}


def test_sls(read):
    tasks = [
        {
            "container.host": "/r1/n1",
            "container.start.ms": 0,
            "container.end.ms": 1500,
            "container.type": "map",
        },
        {"container.host": "/r2/n2", "container.duration.ms": 500, "count": 2, "container.type": "reduce"},
    ]
    trace = read('{"num.nodes": 2, "num.racks": 2}\n' + json.dumps({"job.id": "j", "job.tasks": tasks}))
    assert attempts(trace, "group", "rack") == [
        (1.5, "ok", "j/MAP", "r1"),
        *[(0.5, "ok", "j/REDUCE", "r2")] * 2,
    ]


def test_sls_with_an_older_key_or_no_start(read):
    trace = read(json.dumps({"job.tasks": [{"duration.ms": 500}, {"container.end.ms": 9000}]}))
    assert (attempts(trace), trace.not_counted) == ([(0.5, "ok")], {"no_duration": 1})


def test_a_rumen_attempt_that_never_started_has_no_start(read):
    never = {"result": "KILLED", "startTime": 0, "finishTime": 0}
    done = {"result": "SUCCESS", "startTime": EPOCH_MS, "finishTime": EPOCH_MS + 1}
    trace = read(json.dumps({"mapTasks": [{"attempts": [never, done]}]}))
    assert trace.attempts["start_s"].to_list() == [None, EPOCH_MS / 1000]


def test_every_google_event_is_used_or_counted(read):
    assert read(google((601, 0, 0), (602, 0, 1), (603, 0, 8), (604, 0, 4))).skipped == {"submit_or_update": 2}


def test_google_attempts_span_shards(saved):
    lines = GOOGLE.splitlines(keepends=True)
    after_window = google((1, 3, 4)).replace("1000000", str(2**63 - 1), 1)
    trace = read_trace(
        [saved("".join(lines[:5])), saved(gzip.compress("".join([*lines[5:], after_window]).encode()))]
    )
    assert attempts(trace, "host") == [
        (10, "ok", "51"),
        (3, "failed", "52"),
        (23, "unfinished", "53"),
        (20, "ok", "52"),
    ]
    assert trace.not_counted == {
        "started_before_window_and_ended": 1,
        "ended_without_schedule": 1,
        "unfinished": 1,
    }


def test_published_tables_as_a_spreadsheet_saves_them_again(read):
    for text in (GOOGLE, ALIBABA_2017):
        again = "Exported table\n" + re.sub(r"(?m)^(\d+),", r'"\1.0", ', text).replace(",", ";")
        assert attempts(read(again)) == attempts(read(text))


def test_alibaba(read):
    old, new = read(ALIBABA_2017), read(ALIBABA_2018)
    assert attempts(old) == [(10, "ok"), (30, "ok"), (25, "unfinished"), (4, "failed")]
    assert old.not_counted == {"no_start_time": 1, "never_started": 1, "unfinished": 1}
    assert (old.format, new.format) == ("alibaba2017", "alibaba2018")
    assert attempts(new, "group", "host")[1:] == [
        (30, "ok", "j_1/M1", "m_8"),
        (40, "killed", "j_1/R2_1", "m_8"),
    ]


def fixed_columns(text):
    widths = [12, 10, 10, 19, 19, 10, 15]
    rows = [line.split("|") for line in text.splitlines()]
    rows.insert(1, ["-" * width for width in widths])
    cut = [
        [cell[: width - 1] + "+" if cell[width:] else cell.rjust(width) for cell, width in zip(row, widths)]
        for row in rows
    ]
    return "".join(" ".join(row) + " \n" for row in cut)


@pytest.mark.parametrize(
    "respell",
    [
        str,
        fixed_columns,
        lambda text: f"$ sacct -P --format JobID,State\n{text}",
        lambda text: text.replace("\n", "|\n"),
        lambda text: text.partition("\n")[2],
        lambda text: text.replace("|", ";"),
        lambda text: text.replace("|", "^"),
        lambda text: fixed_columns(text).split("\n", 2)[2],
        lambda text: "".join("|".join(line.split("|")[::-1]) + "\n" for line in text.splitlines()[1:]),
    ],
)
def test_sacct(read, respell):
    trace = read(respell(SACCT))
    assert attempts(trace, "group") == [(*attempt, "fit") for attempt in SACCT_ATTEMPTS]
    assert trace.not_counted == {"job_step": 1, "never_started": 1, "unfinished": 1}
    assert trace.by_machine(trace.attempts)["host"].to_list()[:3] == ["n01", "n02", "n03"]


def test_ten_days_overflow_a_fixed_column(read):
    text = "JobID   Elapsed      State\n---- ---------- ----------\n7    10-00:00:00  COMPLETED\n"
    assert attempts(read(text)) == [(864_000, "ok")]


def test_steps_with_cut_numbers_are_told_by_their_empty_partition(read):
    head = "JobID         Partition      State    Elapsed\n------------ ---------- ---------- ----------\n"
    rows = "12345678_100        cpu  COMPLETED   00:01:00\n12345678_10+             COMPLETED   00:00:58\n"
    assert attempts(read(head + rows)) == [(60, "ok")]
    with pytest.raises(InputError, match="cut short"):
        read(rows)


def test_sacct_with_commas(read):
    assert attempts(read("JobID,State,ElapsedRaw\n7,COMPLETED,60\n7.batch,COMPLETED,60\n")) == [(60, "ok")]
    with pytest.raises(InputError, match="holds the delimiter"):
        read("JobID,State,Elapsed,NodeList,JobName\n7,COMPLETED,00:01:00,n[1,3],fit\n")


def test_a_running_job_with_no_elapsed_is_a_lower_bound(read):
    text = "JobID|State|Start|End\n7_1|COMPLETED|100|160\n7_2|RUNNING|110|Unknown\n"
    assert attempts(read(text)) == [(60, "ok"), (50, "unfinished")]


def test_a_bar_in_a_job_name(read):
    assert attempts(read(SACCT.replace("fit", "a|b")), "group") == [(*one, "a|b") for one in SACCT_ATTEMPTS]


def test_sacct_with_no_names_groups_by_array(read):
    trace = read("7_1|COMPLETED|00:00:10\n7_2|COMPLETED|00:00:20\n8_1|FAILED|00:00:01\n")
    assert attempts(trace, "group") == [(10, "ok", "7"), (20, "ok", "7"), (1, "failed", "8")]


def test_sacct_is_not_guessed_when_two_columns_could_be_elapsed(read):
    text = "7|COMPLETED|01:00:00|00:00:10\n8|COMPLETED|01:00:00|00:00:20\n"
    with pytest.raises(InputError, match="clearly Elapsed"):
        read(text)
    assert attempts(read(text, columns={"duration": "4"})) == [(10, "ok"), (20, "ok")]


def test_a_time_limit_is_not_taken_for_elapsed(read):
    with pytest.raises(InputError, match="clearly Elapsed"):
        read("7|COMPLETED|01:00:00|2024-03-01T10:00:00|2024-03-01T10:01:40\n")


def test_steps_are_told_by_name_where_there_is_no_job_number(read):
    trace = read("".join(line.partition("|")[2] + "\n" for line in SACCT.splitlines()))
    assert attempts(trace) == SACCT_ATTEMPTS


def test_node_lists():
    assert expand_nodes("a[09-10,3],b,r[1-2]n[1-2]x") == [
        "a09",
        "a10",
        "a3",
        "b",
        "r1n1x",
        "r1n2x",
        "r2n1x",
        "r2n2x",
    ]
    with pytest.raises(InputError, match="too many"):
        node_table(pl.Series(["a[1-99999]b[1-99999]"]))
