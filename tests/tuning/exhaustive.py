"""Every candidate of a small cluster, listed without the tuner's help."""

import math
from contextlib import suppress
from itertools import product

from rackemu.errors import InputError
from rackemu.runs.experiment import Experiment
from rackemu.scenario import parse_scenario


def every_scheme(racks, size, is_matvec, multicasts):
    workers = racks * size
    sides = range(1, workers + 1)
    splits = [[m, h] for m, h in product(sides, [1] if is_matvec else sides) if m * h <= workers]
    tables = [
        {"kind": "hierarchical", "inner": i + 1, "outer": o + 1} for i in range(size) for o in range(racks)
    ]
    for split in splits:
        tasks = math.prod(split)
        tables.append({"kind": "uncoded", "split": split})
        for quantile, multiplier in product((0.5, 0.75, 0.9), (1.1, 1.5)):
            tables.append(
                {"kind": "speculative", "split": split, "quantile": quantile, "multiplier": multiplier}
            )
        tables += [
            {"kind": "replication", "split": split, "copies": c} for c in range(2, workers // tasks + 1)
        ]
        for n in range(tasks + 1, workers + 1):
            tables.append({"kind": "mds", "split": split, "workers": n})
        tables.append({"kind": "polynomial", "split": split})
    for n in (n for d in (2, 3) for n in product(range(2, workers), repeat=d) if math.prod(n) <= workers):
        places = ("master", "workers")
        for k, encode, decode in product(product(*(range(1, side + 1) for side in n)), places, places):
            tables.append({"kind": "product", "n": list(n), "k": list(k), "encode": encode, "decode": decode})
    return [table | {"multicast": multicast} for table in tables for multicast in multicasts]


def totals_s(scenario, scheme, trials):
    """Infinite for a trial that does not complete, or a scheme that does not fit."""
    with suppress(InputError):
        experiment = Experiment(parse_scenario(scenario | {"scheme": [scheme]}))
        return [experiment.finished(0, trial).run().total_s or math.inf for trial in range(trials)]
    return [math.inf] * trials
