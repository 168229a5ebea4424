"""An emulator for coded distributed matrix multiplication on racks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rackemu.version import __version__ as __version__

if TYPE_CHECKING:
    from rackemu import network, theory
    from rackemu.api import Result, Sweep, load, run, sweep, tune
    from rackemu.errors import InputError, PoolError
    from rackemu.real.products import distribute, matmul
    from rackemu.runs.streaming import stream
    from rackemu.scenario import Scenario, load_scenario

__all__ = [
    "InputError",
    "PoolError",
    "Result",
    "Scenario",
    "Sweep",
    "distribute",
    "load",
    "load_scenario",
    "matmul",
    "network",
    "run",
    "stream",
    "sweep",
    "theory",
    "tune",
]

# Imported on first use, so that `rackemu --help` does not wait for numpy.
_HOMES = {
    "InputError": "errors",
    "PoolError": "errors",
    "Result": "api",
    "Scenario": "scenario",
    "Sweep": "api",
    "distribute": "real.products",
    "load": "api",
    "load_scenario": "scenario",
    "matmul": "real.products",
    "run": "api",
    "stream": "runs.streaming",
    "sweep": "api",
    "tune": "api",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"rackemu.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"rackemu.{name}")
    raise AttributeError(f"module 'rackemu' has no attribute {name!r}")
