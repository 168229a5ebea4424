import io
import json
import re
import zipfile
from datetime import datetime, timedelta

import polars as pl
import pytest
from traces.samples import TABLE

from rackemu.errors import InputError
from rackemu.traces import parts
from rackemu.traces.reading import read_trace

ROWS = [
    ("a", "h1", 2.5, "ok"),
    ("a", "h2", 1003.25, "ok"),
    ("b", "h1", 2.0, "failed"),
    ("b", "h10", 0.125, "ok"),
]
NAMES = ["group", "host", "duration", "status"]
RECORDS = [dict(zip(NAMES, row)) for row in ROWS]
HEADER, _, BODY = TABLE.partition("\n")
SEMICOLONS = TABLE.replace(",", ";")


def rows(trace):
    return trace.attempts.select("group", "host", "duration_s", "outcome").rows()


def durations(trace):
    return trace.attempts["duration_s"].to_list()


def parquet(table, **options):
    data = io.BytesIO()
    table.write_parquet(data, **options)
    return data.getvalue()


def xlsx(*sheets):
    def cell(value):
        return (
            f'<c t="inlineStr"><is><t>{value}</t></is></c>'
            if isinstance(value, str)
            else f"<c><v>{value}</v></c>"
        )

    data, numbers = io.BytesIO(), range(len(sheets))
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    with zipfile.ZipFile(data, "w") as book:
        book.writestr("[Content_Types].xml", "<Types/>")
        root = f'<Relationship Id="r" Type="{kind}/officeDocument" Target="xl/workbook.xml"/>'
        book.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        listed = "".join(f'<sheet name="s{n}" sheetId="{n + 1}" r:id="r{n}"/>' for n in numbers)
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{kind}"><sheets>{listed}</sheets></workbook>')
        links = "".join(
            f'<Relationship Id="r{n}" Type="{kind}/worksheet" Target="worksheets/{n}.xml"/>' for n in numbers
        )
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for n, sheet in enumerate(sheets):
            body = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in sheet)
            book.writestr(f"xl/worksheets/{n}.xml", f"<worksheet><sheetData>{body}</sheetData></worksheet>")
    return data.getvalue()


SAME = {
    "clean": TABLE,
    "tabs": TABLE.replace(",", "\t"),
    "aligned": TABLE.replace(",", "   "),
    "markdown": f"|{HEADER}|\n|---,---,---,---|\n|".replace(",", "|")
    + BODY.replace(",", " | ").replace("\n", "|\n|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1003", "1.003"),
    "thousands commas": TABLE.replace("1003.25", '"1,003.25"'),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1003", "1\u202f003"),
    "spaces and quotes": re.sub(r",(h\d+)", r', "\1"', TABLE),
    "utf-16": TABLE.encode("utf-16"),
    "byte-order mark": TABLE.encode("utf-8-sig"),
    "latin-1 title": f"Mesures de l'été à Orléans\n{TABLE}".encode("latin-1"),
    "old line ends": TABLE.replace("\n", "\r"),
    "titles": f"sep=,\nDuration,5 min\nTask duration by host\n\n{TABLE}",
    "header words": f"Stage ID, Host Name ,DURATION (s),State\n{BODY}",
    "units row": f"{HEADER}\n,,(s),\n{BODY}",
    "units in cells": TABLE.replace("2.5", "2500 ms")
    .replace("1003.25", "16m43.25s")
    .replace(",2,", ",0:00:02,")
    .replace("0.125", "0.125s"),
    "totals": f"{TABLE}Total,,1007.875,\n,,,\nMean,,251.97,\n",
    "a sum with no label": f"{TABLE},,1007.875,\n",
    "subtotals": TABLE.replace("b,h1,", "a Total,,1005.75,\nb,h1,")
    + "b Total,,2.125,\nGrand Total,,1007.875,\n",
    "statistics": f"{TABLE}\n,Minimum,0.125,\n,Std dev,500.9,\n,p99,1003.25,\n",
    "prefixed names": f"stage,worker_host,task_duration,task_status\n{BODY}",
    "a column of units": "group,host,duration,unit,result\na,h1,2500,ms,ok\na,h2,1003.25,s,ok\n"
    "b,h1,2,s,failed\nb,h10,125,MS,ok\n",
    "joined files": TABLE.replace("b,h1,", f"\n{HEADER}\n# second run\nb,h1,"),
    "letter case": TABLE.replace("b,h1,2,failed", "b,H1,2,FAILED."),
    "json lines": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "json lines with NaN": "".join(json.dumps(record | {"loss": float("nan")}) + "\n" for record in RECORDS),
    "json array": json.dumps(RECORDS, indent=1),
    "wrapped json": json.dumps({"tasks": RECORDS}),
    "json columns": json.dumps(dict(zip(NAMES, zip(*ROWS)))),
    "json from pandas": json.dumps({name: dict(enumerate(cells)) for name, cells in zip(NAMES, zip(*ROWS))}),
    "json numbers and text": "".join(json.dumps(record) + "\n" for record in RECORDS).replace("2.0", '"2 s"'),
    "parquet": parquet(pl.DataFrame(RECORDS)),
    "xlsx": xlsx([["About"], ["Timings"]], [["Title"], NAMES, *ROWS, ["Total", "", 1007.875]]),
}


@pytest.mark.parametrize("name", SAME)
def test_as_people_save_it(read, name):
    trace = read(SAME[name])
    assert rows(trace) == ROWS
    assert not trace.not_counted


def test_batches_may_end_anywhere(read, monkeypatch):
    monkeypatch.setattr(parts, "BLOCK_CHARS", 45)
    body = "".join(f'{i + 1},"line\nbreak, {i}"\n' for i in range(12))
    assert durations(read(f"duration,remark\n{body}")) == list(range(1, 13))
    assert rows(read(SAME["json lines"] + '{"duration": NaN}\n')) == ROWS


@pytest.mark.parametrize(
    ("start", "end", "seconds"),
    [
        ("2024-03-01T23:59:59", "2024-03-02T00:00:01.5", 2.5),
        ("2024-03-01T10:00:00Z", "2024-03-01 15:30:02+05:30", 2),
        ("2024-03-01 10:00:00 UTC", "2024-03-01 10:00:02 UTC", 2),
        ("31/01/2024 23:59:59", "01/02/2024 00:00:01", 2),
        ("1/31/24 11:59:59 PM", "2/1/24 12:00:01 AM", 2),
        ("01/02/2024 10:00:00", "01/02/2024 10:00:02", 2),
        ("01.02.2024 23:59:59,5", "02.02.2024 00:00:01", 1.5),
        ("31 Jan 2024 10:00:00", "January 31, 2024 10:00:02", 2),
        ("Fri Mar  1 10:00:00 2024", "Fri Mar  1 10:00:02 2024", 2),
        ("Fri Mar  1 10:00:00 CET 2024", "Fri Mar  1 10:00:02 CET 2024", 2),
        ("2024-03-31T01:59:59.500+01:00", "2024-03-31T03:00:01.500+02:00", 2),
        ("2024-03-01T10:00:00.500Z", "2024-03-01T10:00:02.25Z", 1.75),
        ("2024-03-01 10:00:00.500000", "2024-03-01 10:00:02", 1.5),
        ("23:59:59", "00:00:01", 2),
        ("1700000000.1", "1700000000.3", 0.2),
        ("1700000000100", "1700000000300", 0.2),
        ("1700000000100000000", "1700000000300000000", 0.2),
        ("0", "2", 2),
    ],
)
def test_starts_and_ends(read, start, end, seconds):
    assert durations(read(f"start;end\n{start};{end}\n")) == [seconds]


def test_a_folder_of_parquet_parts(saved, tmp_path):
    for number, records in enumerate([RECORDS[:1], [], RECORDS[1:]]):
        saved(parquet(pl.DataFrame(records, pl.DataFrame(RECORDS).schema)), f"table/part-{number}")
    assert rows(read_trace(tmp_path / "table")) == ROWS
    saved(b"PAR1 and nothing else", "table/part-3")
    with pytest.raises(InputError, match="part-3: the Parquet file"):
        read_trace(tmp_path / "table")


def test_typed_parquet_times(read):
    start = datetime(2024, 3, 1)
    assert durations(
        read(parquet(pl.DataFrame({"start": [start], "end": [start + timedelta(seconds=2)]})))
    ) == [2]
    assert durations(read(parquet(pl.DataFrame({"elapsed": [timedelta(milliseconds=5)]})))) == [0.005]


@pytest.mark.parametrize(
    ("text", "hints"),
    [
        ("duration_ms\n1500\n", {}),
        ("durationMs\n1500\n", {}),
        ("Duration [µs]\n1500000\n", {}),
        ("duration\nms\n1500\n", {}),
        ("duration\n1500\n", {"unit": "ms"}),
        ("ms_elapsed\n1500\n", {}),
        ("duration_micros\n1500000\n", {}),
        ("All times in ms\nhost,duration\na,1500\n", {}),
        ("Run in US, in us-east-1\nTotal time (ms): 1500\nhost,duration\na,1.5\n", {}),
        ("duration,unit\n1.5,sales\n", {}),
        ("duration,result\n1.5,404\n", {}),
        ("duration,ok\n1.5,17\n", {}),
        ("time,took\n10:00:00,1.5\n", {}),
        ("task_start,task_end\n1,2.5\n", {}),
        ("duration\n1,5\n", {}),
        ("1.5\n", {}),
        ("start,end,duration\n1700000000000,1700000001500,1500\n", {}),
        ("start,end,duration\n1,2.5,\n", {}),
        ("JobID,State,Start,End\n7,COMPLETED,1,2.5\n", {}),
        ("start_ms,end\n500,2000\n", {}),
        ("submitted,worker_exec_time,worker_cold\n3,1.5,0\n", {}),
        ("a,b\n9,1.5\n", {"columns": {"duration": "b"}}),
        ("9,1.5\n", {"columns": {"duration": "2"}}),
        ("duration,t0,t1\n9,1,2.5\n", {"columns": {"start": "t0", "end": "t1"}}),
        ("duration,status\n1.5,Terminated\n", {"statuses": {"terminated": "ok"}}),
        ("duration,status\n1.5,whatever\n", {"columns": {"status": ""}}),
    ],
)
def test_units_and_columns(read, text, hints):
    assert durations(read(text, **hints)) == [1.5]


def test_every_row_is_used_or_counted(read):
    trace = read("start,end,status\n10,12,\n11,,\n12,0,\n,13,\n14,13,\n10,20,killed\n,,failed\n15,n/a,ok\n")
    assert trace.attempts.select("duration_s", "outcome").rows() == [
        (2, "ok"),
        (9, "unfinished"),
        (8, "unfinished"),
        (10, "killed"),
        (0, "failed"),
    ]
    assert trace.not_counted == {"unfinished": 2, "no_duration": 2, "negative_duration": 1}


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("exit_code", 0, 137),
        ("Exitval", "0:0", "0:9"),
        ("success", "True", "False"),
        ("ok", 1, 0),
        ("failed", 0, 1),
    ],
)
def test_statuses_that_depend_on_the_header(read, header, good, bad):
    assert read(f"duration,{header}\n1,{good}\n2,{bad}\n").attempts["outcome"].to_list() == ["ok", "failed"]


@pytest.mark.parametrize(
    "text", ["duration,censored\n1,0\n2,1\n", "duration,state\n1,ok\n2,CANCELLED by 7\n"]
)
def test_lower_bounds(read, text):
    assert read(text).attempts["outcome"].to_list() == ["ok", "killed"]


def test_hours_and_minutes(read):
    assert durations(read("duration\n1h2m\n2m\n")) == [3720, 120]


def test_sizes_have_their_own_thousands_marks(read):
    assert read("duration;size\n1;1.056.116\n2;385.034\n").attempts["size"].to_list() == [1_056_116, 385_034]


def test_rows_that_only_resemble_totals_are_kept(read):
    assert durations(read("host,duration\np98,1\np99,2\n,4\n")) == [1, 2, 4]


def test_a_stage_may_be_called_sum(read):
    assert durations(read("stage,duration\nmap,1\nsum,2\nsum,3\n")) == [1, 2, 3]


def test_brackets_in_a_path_are_not_a_pattern(saved):
    saved("duration\n1\n", "run1.csv")
    assert durations(read_trace(saved("duration\n2\n", "run[1].csv"))) == [2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("duration\n", "no attempts at all"),
        ("duration,status\n1,failed\n", "1 failed"),
        ("a,b\n1,2\n", '"a", "b"'),
        ("duration,host\n1,a\nabout 2,b\n3,c\n", 'row 3, column "duration": "about 2"'),
        ("host,duration\na,1,5\n", "row 2 has more cells"),
        ('host,duration\na,"1,200"\n', "decimals or for thousands"),
        ("host;duration\na;1.200\nb;980\n", "decimals or for thousands"),
        ("host;duration\na;1,5\nb;2.5\n", "decimal comma"),
        ("duration\n12 ms\n15\n", "has no unit"),
        ("duration\n1:30\n", "1:30"),
        ("duration (cycles)\n15\n", "unit"),
        ("time\n1700000000\n", "since 1970"),
        ("duration\n1700000000.5\n", "30 years"),
        ("time,host\n10:00:01,a\n10:00:02,b\n", "time of day"),
        ("time,wall_s\n0,12\n", "could each be the duration"),
        ("queue_duration,compute_time\n1,12\n", "could each be the duration"),
        ("duration,Duration\n1,2\n", "could each be the duration"),
        ("duration,status\n1,0\n", 'status "0"'),
        ("start,end\n01/02/2024 23:59:59,02/02/2024 00:00:01\n", "day first or month first"),
        ("start,end\n2024-03-01T10:00:00+02:00,2024-03-01T10:00:05\n", "time zone"),
        ("start,end\n45352.41667,45352.41669\n", "spreadsheet"),
        ('duration,host\n1,"a\n2,b\n', "never closed"),
        ('{"duration": 1}\n{"duration": 2,}\n', "line 2 is not JSON"),
        ("24/03/01 10:00:00 INFO SparkContext: Running Spark version 3.5.3\n", "event log"),
        (bytes(range(256)), "binary"),
        (b"\x1f\x8b" + bytes(range(256)), "damaged"),
        (b"PAR1 and nothing else", "Parquet"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_by_name(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
