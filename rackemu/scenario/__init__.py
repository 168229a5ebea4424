"""From a TOML file to one complete, frozen, validated object."""

from rackemu.scenario.loading import load_scenario, parse_scenario, read_tables
from rackemu.scenario.model import Scenario
from rackemu.scenario.saving import save_scenario, scenario_file, scenario_toml
from rackemu.scenario.settings import parse_settings, with_settings

__all__ = [
    "Scenario",
    "load_scenario",
    "parse_scenario",
    "parse_settings",
    "read_tables",
    "save_scenario",
    "scenario_file",
    "scenario_toml",
    "with_settings",
]
