"""Writing a scenario as a file."""

from pathlib import Path

from rackemu.files import write_text
from rackemu.outputs import Outputs
from rackemu.scenario.model import Scenario
from rackemu.scenario.paths import loadable_from

_UNUSED = dict.fromkeys(["nic", "uplink", "speed", "memory"], "unlimited") | {
    "workers_per_host": 1,
    "latency": "0 s",
    "multicast": "relay",
}


def scenario_toml(scenario: Scenario, folder: Path) -> str:
    """For a file in `folder`. Paths near it are written relative, so that all can move together."""
    import tomli_w

    tables = loadable_from(scenario.tables(derived=False), folder.resolve())
    if scenario.stage:  # it has no matrices or links
        tables["cluster"] = {
            key: value for key, value in tables["cluster"].items() if value != _UNUSED.get(key)
        }
        tables["job"] = {"task_overhead": tables["job"]["task_overhead"]}
    return tomli_w.dumps({key: value for key, value in tables.items() if value != {}})


def scenario_file(path: Path) -> Outputs:
    return Outputs.named(path, "scenario")


def save_scenario(scenario: Scenario, path: Path, comment: str) -> None:
    with scenario_file(path).writing() as (scratch,):
        write_text(scratch, f"{comment}\n\n{scenario_toml(scenario, path.parent)}")
