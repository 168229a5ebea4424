"""Every scheme, multicast strategy and fault kind at two sizes, to find what grows too fast.

    python benchmarks/wide.py [WORD ...]

runs the cases whose names hold every word. Each is one trial through `rackemu.run`, summary included.
"""

import math
import sys
import time

from workloads import report, scenario

import rackemu

SIZES = ((12, 75), (36, 225))  # racks and workers: 30^2, then 90^2
COMMON = {"cluster__speed": "20 GFLOP/s", "cluster__latency": "10 us", "cluster__uplink": "25 Gbit/s"}


def cases(racks, workers):
    side = math.isqrt(racks * workers)
    k = side * 9 // 10
    matmul, matvec = {"a": [30_000, 9000], "b": [30_000, 7000]}, {"kind": "matvec", "a": [3_000_000, 2000]}
    product = {"kind": "product", "n": side, "k": k}
    schemes = {
        "uncoded": {"kind": "uncoded"},
        "replication": {"kind": "replication"},
        "speculative": {"kind": "speculative", "multiplier": 1.1},
        "dynamic": {"kind": "dynamic", "tasks": 2},
        "rateless": {"kind": "rateless", "tasks": 2, "redundancy": 1.5},
        "mds": {"kind": "mds", "k": k * k},
        "polynomial": {"kind": "polynomial", "k": k * k},
        "hierarchical": {"kind": "hierarchical", "inner": workers * 4 // 5, "outer": racks - 2},
        "product": product,
        "product, workers decode": product | {"decode": "workers"},
        "product, workers encode": product | {"encode": "workers", "k": side - 2},
    }
    for name, scheme in schemes.items():
        yield f"{name}, A^T B", matmul, scheme, {}
        yield f"{name}, A x", matvec, scheme, {}
        yield f"{name}, A^T B, scaled arithmetic", matmul | {"arithmetic": "scaled"}, scheme, {}
    for multicast in ("unicast", "tree", "chain", "switch", "log"):
        for name in ("mds", "hierarchical", "product"):
            yield f"{name}, {multicast}", matmul, schemes[name], {"cluster__multicast": multicast}
    yield "product, send window", matmul, product, {"cluster__send_window": 4}
    yield "product, pods", matmul, product, {"cluster__racks_per_pod": 4, "cluster__pod_uplink": "15 Gbit/s"}
    some = {"worker": "each", "probability": 0.03, "at": "0.2 s"}
    faults = {
        "workers crash": some | {"kind": "crash"},
        "submasters crash": {"kind": "crash", "rack": [0, 5], "submaster": True, "at": "0.2 s"},
        "a rack crashes": {"kind": "crash", "rack": 1, "at": "0.2 s"},
        "workers pause": some | {"kind": "pause", "duration": "2 s"},
        "NICs slow": some | {"kind": "slow", "slowdown": 50, "duration": "2 s"},
        "uplinks cut": {"kind": "cut", "rack": "each", "probability": 0.3, "duration": "2 s"},
    }
    for label, fault in faults.items():
        for name in ("speculative", "dynamic", "hierarchical", "product"):
            yield f"{name}, {label}", matmul, schemes[name], {"fault": [fault]}


def seconds(size, job, scheme, settings):
    tables, start_s = scenario(*size, job, scheme, **COMMON | settings), time.process_time()
    rackemu.run(tables)
    return time.process_time() - start_s


if __name__ == "__main__":
    seconds((2, 2), {"a": [4, 4], "b": [4, 4]}, {"kind": "uncoded"}, {})  # imports
    print(f"{'':<62} CPU seconds at 900 and 8,100 workers")
    for (name, *small), (_, *large) in zip(*(cases(*size) for size in SIZES)):
        if all(word in name for word in sys.argv[1:]):
            small_s, large_s = seconds(SIZES[0], *small), seconds(SIZES[1], *large)
            report(name, f"{small_s:6.2f} {large_s:6.2f}  {large_s / small_s:4.0f}x")
