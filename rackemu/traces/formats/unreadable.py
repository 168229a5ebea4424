"""Files that hold task times in a form that is not read, and how to get one that is."""

import re
from collections.abc import Sequence
from typing import NoReturn

from rackemu.errors import InputError
from rackemu.traces.hints import Hints
from rackemu.traces.parts import Part

_WAYS_OUT = {
    r"Avro-(Json|Binary)": (
        "it is a Hadoop job history (.jhist). Convert it with Rumen, and give trace.json: "
        "hadoop rumentrace file:///PATH/trace.json file:///PATH/topology.json FOLDER_OF_JHIST_FILES"
    ),
    r"(?is)\s*<(!doctype html|html).*?(dask|bokeh)": (
        "it is a Dask performance report (HTML). Save the task stream as JSON instead: run the work inside "
        "`with distributed.get_task_stream() as stream`, then json.dump(stream.data, file, default=str)"
    ),
    r"(?i)\s*<(!doctype html|html)": "it is a web page; save its table as CSV, or give the log behind it",
}


def recognises(head: str) -> bool:
    return any(re.match(pattern, head) for pattern in _WAYS_OUT)


def read(parts: Sequence[Part], hints: Hints) -> NoReturn:
    raise InputError(next(way for pattern, way in _WAYS_OUT.items() if re.match(pattern, parts[0].head)))
