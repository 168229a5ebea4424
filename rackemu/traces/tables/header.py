"""Which column plays which role, judged by its name."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rackemu.errors import InputError
from rackemu.traces.hints import Hints, Role
from rackemu.traces.model import quoted
from rackemu.traces.tables.known import KnownTable, first_of, known_table
from rackemu.units import SECONDS

TIMES: tuple[Role, ...] = ("duration", "start", "end")
# Patterns, in order of preference.
_NAMES: dict[Role, str] = {
    "duration": "duration taskduration elapsed runtime exectime executiontime tasktime walltime timetaken",
    "start": "start started begin launch launched (?:task|attempt|t)start",
    "end": "end ended finish finished stop stopped completion (?:task|attempt|t)(?:end|finish)",
    "host": "host worker node machine executor server (?:task|worker|executor)(?:host|node)"
    " (?:global|world)?rank",
    "rack": "rack",
    "group": "group stage",
    "round": "round iteration (?:global|train)?step",
    "status": "status state outcome (?:task|attempt|job|run|final)(?:status|state|outcome) success succeeded"
    " failed ok killed censored (?:exit|return)(?:code|status|val) result",
    "size": "size inputsize inputbytes sizebytes bytes bytesread",
    "task": "task partition(?=id)",
    "unit": "(?:time|duration)?units?",
}
_ENDINGS = "(?:id|name|no|num|number|index|idx|at|time|timestamp|tstamp|ts|datetime)?"
_LIKELY_DURATION = (
    ".+(?:duration|exectime|executiontime|elapsed|runtime)|latency|responsetime|computetime|took"
)
_A_LENGTH = r"^(?!date|start|end|submit|creat).*time(?!stamp|out|zone|limit)|latency|duration"
_SETTING = "((fail|stop|exit|abort|retry|continue)?on|ignore|allow|max|std)(error|exception|failure)"
ERROR = (
    rf"err|errmsg|(?!{_SETTING}).*(error|exception|failure)s?(message|msg|type|code|reason|name)?|traceback"
)
EXIT = r"exit|rc|retcode|.*(exit|return)(code|status|val|value)"
FLAG = (
    r"(is|has|was)?(ok|success|successful|succeeded|passed|completed|failed|crashed|oom|oomkilled|evicted"
    r"|preempted|killed|aborted|cancell?ed|censored|timedout|timeout)"
)
STATUS = r"phase|conclusion|event|.*reason|.*(status|state|outcome|result)(code)?|.*(http|response)code"
OUTCOME = rf"{ERROR}|{EXIT}|{FLAG}|signal|{STATUS}"
WORK_KIND = r"(task|op|event|span|record|row)?phase|op|operation|action|activity"
SURE_KIND = rf"{WORK_KIND}|(task|op|event|span|record|row)?(kind|type|category)|cat"
KIND = (
    rf"{SURE_KIND}|(task|job|op|step)?name|event|task(id)?|func(tion)?(name)?|label|process|rule|kernel"
    r"|mode|direction"
)
TIME_LIKE = r"ts|.*(time|timestamp|date|submit|submitted|created|createdat)"
_BARE_UNITS = ("sec", "secs", "seconds", "ms", "millis", "milliseconds")
_SHORT_UNITS = {"nanos": "ns", "micros": "us", "usecs": "us", "msecs": "ms", "millisecs": "ms"}
_LEADING_UNITS = set(SECONDS) - {"s", "min", "h", "d", "second", "day"}  # those mean other things in front


@dataclass(frozen=True)
class Column:
    position: int
    title: str
    name: str
    """The title without its unit, spaces, punctuation or letter case."""
    unit: str | None
    """A unit of time, or whatever else the title has in brackets."""


def _column(position: int, title: str) -> Column:
    text = unicodedata.normalize("NFKC", title).strip()
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    text = re.sub(r"(duration|time|latency|elapsed)([mun]s|[mun]?secs?|millis|seconds)$", r"\1 \2", text)
    words = [_SHORT_UNITS.get(word, word) for word in re.findall(r"[^\W_]+", text)]
    unit = words.pop() if words and words[-1] in SECONDS else None
    if not unit and words[1:] and words[0] in _LEADING_UNITS:
        unit = words.pop(0)
    if unit and words[-1:] == ["in"]:
        words.pop()
    if aside := re.match(r"(.+?)[(\[](.*?)[)\]]", text):
        words = re.findall(r"[^\W_]+", aside[1])
        unit = unit or aside[2]
    return Column(position, title.strip(), "".join(words), unit)


@dataclass
class Header:
    roles: dict[Role, Column]
    others: list[Column]
    """Columns with no role whose names suggest that they bear on the reading."""
    known: KnownTable
    where: dict[Column, list[str]]

    @property
    def positions(self) -> list[int]:
        return sorted({column.position for column in (*self.roles.values(), *self.others, *self.where)})


def find_header(titles: Sequence[str], hints: Hints) -> Header | None:
    """None if the row is no header of a table of durations."""
    columns = [_column(position, title[:200]) for position, title in enumerate(titles)]
    lowered = {column.title.lower() for column in columns}
    known = known_table(lowered)
    declared = {role: choices and first_of(choices, lowered) for role, choices in known.columns.items()}
    if "round" in hints.columns:
        declared.pop("group", None)
    chosen = {role: title for role, title in declared.items() if title is not None} | hints.columns
    wanted = {title: values.split("|") for title, values in known.where.items()}
    wanted |= {title: [value] for title, value in hints.where.items()}
    where = {column: values for title, values in wanted.items() if (column := named(columns, title))}
    roles = _roles(columns, chosen)
    if not roles or not all(named(columns, title) for title in wanted):
        return None
    used = [column for role, column in roles.items() if role != "task"]  # it may name kinds of task instead
    others = [column for column in columns if column not in used and _bears_on_reading(column)]
    return Header(roles, others, known, where)


def _roles(columns: Sequence[Column], chosen: Mapping[Role, str]) -> dict[Role, Column] | None:
    found = {role: named(columns, name) for role, name in chosen.items() if name}
    roles = {role: column for role, column in found.items() if column}
    if len(roles) < len(found):
        return None
    settled = set(chosen)
    if settled & {"group", "round"}:
        settled |= {"group", "round"}
    if {"start", "end"} & set(roles):
        settled.add("duration")
    free = [column for column in columns if column not in roles.values()]
    for role, names in _NAMES.items():
        if role not in settled and (column := _first(free, role, [f"{n}{_ENDINGS}" for n in names.split()])):
            roles[role] = column
    if not _timed(roles) and "duration" not in chosen and (column := _likely_duration(free)):
        roles["duration"] = column
    if not {"group", "round"} & {*roles, *settled} and (column := _first(free, "group", [f"job{_ENDINGS}"])):
        roles["group"] = column
    return roles if _timed(roles) else None


def _bears_on_reading(column: Column) -> bool:
    return column.unit in SECONDS or bool(re.fullmatch(f"{OUTCOME}|{KIND}|{TIME_LIKE}", column.name))


def named(columns: Sequence[Column], name: str) -> Column | None:
    """The column with this title, or else this title spelled loosely, or else this number."""
    loose = _column(0, name)
    matches = (
        [column for column in columns if column.title == name.strip()]
        or [column for column in columns if column.title.lower() == name.strip().lower()]
        or [c for c in columns if c.name == loose.name and loose.unit in (None, c.unit) and loose.name]
        or [column for column in columns if str(column.position + 1) == name]
    )
    return matches[0] if matches else None


def _timed(roles: dict[Role, Column]) -> bool:
    return "duration" in roles or {"start", "end"} <= set(roles)


def _likely_duration(columns: Sequence[Column]) -> Column | None:
    """A column called only "time" is often a timestamp, so any other with a unit of time rivals it."""
    if likely := [column for column in columns if re.fullmatch(_LIKELY_DURATION, column.name)]:
        return _only(likely, "duration")
    if times := [column for column in columns if column.name == "time"]:
        rivals = [
            column
            for column in columns
            if column.name != "time" and (column.unit in SECONDS or re.search(_A_LENGTH, column.name))
        ]
        return _only(times if times[0].unit in SECONDS else rivals + times, "duration")
    bare_units = [column for column in columns if column.unit in _BARE_UNITS and not column.name]
    return bare_units[0] if len(bare_units) == 1 else None


def _first(columns: Sequence[Column], role: Role, patterns: Sequence[str]) -> Column | None:
    for pattern in patterns:
        if matches := [column for column in columns if re.fullmatch(pattern, column.name)]:
            alike = [column for column in matches if column.title == matches[0].title]
            return _only(matches if role in TIMES else alike, role)
    return None


def _only(columns: Sequence[Column], role: Role) -> Column:
    if columns[1:]:
        raise InputError(
            f"{quoted(column.title for column in columns)} could each be the {role};"
            f" choose by name or number, as in --column {role}={option_value(columns[0], columns)}"
        )
    return columns[0]


def option_value(column: Column, rivals: Sequence[Column] = ()) -> str:
    """Its title, if a shell and its rivals leave that as it is, or else its number."""
    is_alone = sum(rival.title.lower() == column.title.lower() for rival in rivals) <= 1
    return (
        column.title
        if is_alone and re.fullmatch(r"[A-Za-z_][\w.-]*", column.title)
        else str(column.position + 1)
    )


def no_header(titles: Sequence[str], hints: Hints) -> InputError:
    columns = [_column(position, title[:200]) for position, title in enumerate(titles)]
    found = quoted((column.title for column in columns if column.title), most=20)
    if missing := [
        name for name in (*hints.columns.values(), *hints.where) if name and not named(columns, name)
    ]:
        return InputError(f"no column is called {quoted(missing)}; the columns are {found}")
    return InputError(
        "expected a trace in a known format, such as a Spark event log or sacct output, or a table"
        f' with a "duration" column or "start" and "end" columns, but found {found or "no names"}.'
        ' In a table, name the column: --column duration=NAME, or columns = { duration = "NAME" }'
    )
