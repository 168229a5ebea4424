"""One timing-only trial of the schemes with many tasks on a worker, planning included."""

from workloads import one_trial, report, scenario

JOBS = {
    "A x": {"kind": "matvec", "a": [100_000_000, 2000], "preloaded": "a"},
    "A^T B": {"a": [200_000, 200_000], "b": [200_000, 200_000]},
}
SCHEMES = {
    "dynamic": {"kind": "dynamic"},
    "speculative": {"kind": "speculative"},
    "rateless": {"kind": "rateless"},
    "rateless, LT": {"kind": "rateless", "code": "lt"},
}
SETTINGS = {
    "cluster__speed": "10 GFLOP/s",
    "cluster__master_speed": "10 TFLOP/s",
    "cluster__master_nic": "400 Gbit/s",
    "cluster__uplink": "100 Gbit/s",
    "cluster__latency": "10 us",
    "job__work": "1000 h",
    "job__task_overhead": "5 ms",
    "stragglers": {
        "slowdown": [
            {"dist": "exponential", "shift": 1, "mean": 0.2},
            {"dist": "share", "p": 0.05, "value": 8},
        ]
    },
}


def seconds(racks, job, scheme, tasks):
    return one_trial(scenario(racks, 100, job, scheme | {"tasks": tasks}, **SETTINGS))[0]


if __name__ == "__main__":
    for job_name, job in JOBS.items():
        for name, scheme in SCHEMES.items():
            large_s = seconds(100, job, scheme, 10)
            report(
                f"{name}, {job_name}: 100,000 tasks on 10,000 workers", f"{large_s:.1f} s", "5 s", large_s < 5
            )
            for grown, small in (
                ("workers", (10, job, scheme, 10)),
                ("tasks for each", (100, job, scheme, 1)),
            ):
                ratio = large_s / seconds(*small)
                report(f"  over a tenth of the {grown}", f"{ratio:.1f}x", "15x", ratio <= 15)
