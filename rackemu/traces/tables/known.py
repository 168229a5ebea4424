"""The tables that known tools write. Whatever an entry leaves out is found as in any other table."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from rackemu.traces.hints import Outcome, Role


@dataclass(frozen=True)
class KnownTable:
    name: str
    signature: Sequence[str]
    """Titles, in lower case, that it always has. Bars separate alternatives, here and in `columns`."""
    columns: Mapping[Role, str] = field(default_factory=dict)
    """The first of these titles that a file has plays the role. An empty one leaves the role out."""
    unit: str | None = None
    has_whole_times: bool = False
    """Its bare numbers never have a fraction, so a table whose numbers do is not in `unit` for sure."""
    statuses: Mapping[str, Outcome] = field(default_factory=dict)
    where: Mapping[str, str] = field(default_factory=dict)
    group_ending: str | None = None
    """A pattern for what sets a task's name apart from its group's."""
    missing: str | None = None
    """Its own word for no value."""
    ends_in_free_text: bool = False
    """Its last column may hold separators and quotes."""
    has_a_file_per_job: bool = False
    row: str | None = None
    """If it has no header: a pattern for a row. `signature` then has all the titles."""
    note: str | None = None


_NEXTFLOW = KnownTable(
    "nextflow",
    ["realtime", "hash|native_id|workdir|%cpu|%mem|peak_rss|peak_vmem|rchar"],
    {"duration": "realtime", "group": "process|name|task", "status": "status|exit", "end": "", "task": ""},
    unit="ms",
    has_whole_times=True,
    statuses={"CACHED": "ok", "NEW": "unfinished", "SUBMITTED": "unfinished"},
    group_ending=r" \(.*",
)

KNOWN_TABLES = (
    _NEXTFLOW,
    replace(_NEXTFLOW, signature=["realtime", "process|name", "task_id|status|exit|submit|cpus"]),
    replace(
        _NEXTFLOW,
        signature=["duration", "task_id", "hash", "process|name", "native_id|workdir|exit"],
        columns={**_NEXTFLOW.columns, "duration": "duration", "start": ""},
        note="Nextflow's duration includes the wait in the queue; add realtime to trace.fields.",
    ),
    KnownTable(
        "gnu-parallel",
        ["seq", "starttime", "jobruntime", "exitval"],
        {"duration": "jobruntime", "task": "seq"},
        unit="s",
        statuses={"-1": "killed"},  # by --timeout
        ends_in_free_text=True,
    ),
    KnownTable(
        "snakemake",
        ["s", "h:m:s"],
        {"duration": "s", "group": "rule_name"},
        unit="s",
        has_a_file_per_job=True,
    ),
    KnownTable(
        "aws-lambda",
        [
            "@duration|duration",
            "@billedduration|billed duration",
            "@memorysize|memory size|@maxmemoryused|max memory used",
        ],
        {"duration": "@duration|duration"},
        unit="ms",
    ),
    KnownTable(
        "swf",
        [
            "job",
            "submit",
            "wait",
            "run",
            "processors",
            "cpu",
            "memory",
            "asked_processors",
            "asked_time",
            "asked_memory",
            "status",
            "user",
            "team",
            "executable",
            "queue",
            "partition",
            "after",
            "think",
        ],
        {"duration": "run", "group": "executable"},
        unit="s",
        statuses={"1": "ok", "0": "failed", "5": "killed"},
        where={"status": "1|0|5|-1"},  # the others are parts of a job that has a row of its own
        missing="-1",
        row=r"\s*\d+(\s+-?[\d.]+){17}\s*",
    ),
    KnownTable(
        "rackemu-spans",
        ["scheme", "node", "phase", "nominal_s"],
        {"group": "scheme", "size": "nominal_s"},
        where={"phase": "compute"},
    ),
    KnownTable(
        "rackemu-trials",
        ["scheme", "trial", "completed", "total_s"],
        {"duration": "total_s", "group": "scheme", "status": "completed"},
        note="Each row is a whole trial, not a task; --spans-csv has the tasks.",
    ),
)
ANY_TABLE = KnownTable("table", ())


def known_table(titles: Collection[str]) -> KnownTable:
    for table in KNOWN_TABLES:
        if all(first_of(choices, titles) for choices in table.signature):
            return table
    return ANY_TABLE


def first_of(choices: str, titles: Collection[str]) -> str | None:
    return next((title for title in choices.split("|") if title in titles), None)
