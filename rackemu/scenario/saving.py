"""Writing a scenario as a file."""

from pathlib import Path
from typing import Any

import numpy as np

from rackemu.files import write_text
from rackemu.in_memory import ArrayName
from rackemu.outputs import Outputs
from rackemu.scenario.model import Scenario
from rackemu.scenario.paths import loadable_from

_UNUSED = dict.fromkeys(["nic", "uplink", "speed", "memory"], "unlimited") | {
    "workers_per_host": 1,
    "latency": "0 s",
    "multicast": "relay",
}
_MOST_SAMPLES = 10_000
"""So that the file stays within a scenario's size."""


def scenario_toml(scenario: Scenario, folder: Path) -> str:
    """For a file in `folder`. Paths near it are written relative, so that all can move together."""
    import tomli_w

    comments: list[str] = []
    tables = _written_out(loadable_from(scenario.tables(derived=False), folder.resolve()), comments)
    if scenario.stage:  # it has no matrices or links
        tables["cluster"] = {
            key: value for key, value in tables["cluster"].items() if value != _UNUSED.get(key)
        }
        tables["job"] = {"task_overhead": tables["job"]["task_overhead"]}
    return "".join(comments) + tomli_w.dumps({key: value for key, value in tables.items() if value != {}})


def _written_out(value: Any, comments: list[str], key: str = "") -> Any:
    """With what a file can hold in place of each array, and a comment wherever that is not the same."""
    if isinstance(value, dict):
        return {name: _written_out(entry, comments, name) for name, entry in value.items()}
    if isinstance(value, list):
        return [_written_out(entry, comments, key) for entry in value]
    if not isinstance(value, ArrayName):
        return value
    array = value.held.array
    if key != "samples":
        comments.append(
            f"# job.{key} was an array. Seeded data stands in for it, until you name a .npy file.\n"
        )
        return list(array.shape)
    if array.size <= _MOST_SAMPLES:
        return array.tolist()
    comments.append(f"# {_MOST_SAMPLES:,} evenly spaced quantiles stand in for the samples of {value}.\n")
    return np.quantile(
        array, (np.arange(_MOST_SAMPLES) + 0.5) / _MOST_SAMPLES, method="inverted_cdf"
    ).tolist()


def scenario_file(path: Path) -> Outputs:
    return Outputs.named(path, "scenario")


def save_scenario(scenario: Scenario, path: Path, comment: str) -> None:
    with scenario_file(path).writing() as (scratch,):
        write_text(scratch, f"{comment}\n\n{scenario_toml(scenario, path.parent)}")
