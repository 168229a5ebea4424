"""Small scenarios, as tables."""

from rackemu.runs.experiment import Experiment
from rackemu.scenario import parse_scenario, with_settings

FREE = {"nic": "unlimited", "uplink": "unlimited", "speed": "unlimited"}
MATMUL = {"kind": "matmul", "a": [23, 37], "b": [23, 29]}
MATVEC = {"kind": "matvec", "a": [101, 13]}
JITTER = {"delay": {"dist": "exponential", "mean": "1 s"}}


def tables(*schemes, racks=4, workers=4, job=MATMUL, **settings):
    """Links and speed are unlimited unless set. In a setting's name, __ stands for a dot."""
    base = {
        "trials": 1,
        "cluster": {"racks": racks, "workers": workers, **FREE},
        "job": job,
        "scheme": list(schemes),
    }
    return with_settings(base, {key.replace("__", "."): value for key, value in settings.items()})


def experiment(*schemes, **settings):
    return Experiment(parse_scenario(tables(*schemes, **settings)))


def outcome(*schemes, **settings):
    return experiment(*schemes, **settings).trial(0, 0).run()


def delays(folder, *rounds):
    """A delay source that gives worker i the i-th of these seconds, one list for each trial."""
    path = folder / "delays.csv"
    rows = [
        f"{number},{host},{seconds}" for number, row in enumerate(rounds) for host, seconds in enumerate(row)
    ]
    path.write_text("\n".join(["round,host,duration", *rows]))
    return {"delay": {"trace": str(path), "sample": "rounds"}}
