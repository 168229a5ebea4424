import numpy as np
import pytest
from builders import JITTER, MATMUL, MATVEC, delays, experiment, outcome, tables

import rackemu
from rackemu.codes.copies import CopiesDecoder
from rackemu.plan.storage import Storage
from rackemu.scenario import parse_scenario
from rackemu.schemes.inner import best_inner_parts
from rackemu.tuning.constraints import Constraints
from rackemu.tuning.space import Space

DEEP = {"a": [4000, 6], "b": [4000, 5]}
KINDS = ["uncoded", "replication", "speculative", "dynamic"]
MATDOT = {"kind": "matdot", "parts": 6}


def inner(kind, parts, **keys):
    return {"kind": kind, "inner_parts": parts, **keys}


@pytest.mark.parametrize("job", [MATMUL, MATVEC, DEEP])
@pytest.mark.parametrize("parts", [2, 8])
def test_the_answer_is_numpys(job, parts):
    random = np.random.default_rng(parts)
    a, b = random.normal(size=job["a"]), random.normal(size=job.get("b", job["a"][1]))
    schemes = [*(inner(kind, parts) for kind in KINDS), inner("speculative", parts, tasks=6, name="waves")]
    given = job | {"a": a, "b": b, "work": "1 s"}
    result = rackemu.run(tables(*schemes, job=given, stragglers=JITTER), jobs=1)
    assert len(result.answers) == 5
    for answer in result.answers.values():
        assert answer == pytest.approx(a.T @ b if "b" in job else a @ b, abs=1e-10)
    assert [(one.workers, one.redundancy) for one in result.schemes] == [(16, 1), (16, 2), *[(16, 1)] * 3]


def test_the_first_copy_of_each_part_is_added_to_its_own_block():
    decoder, arrived = CopiesDecoder(4, parts=2), [7, 3, 0, 6, 1]
    assert [decoder.add(index) for index in arrived] == [False] * 4 + [True]
    recipe = decoder.recipe(arrived, 1)
    assert recipe.solve(recipe.reads.reshape(4, 1, 1)).ravel().tolist() == [0 + 6, 1 + 7]


def test_the_times_are_those_worked_by_hand():
    # Each of 4 workers gets (6 + 5) x 1,000 entries, does 2 x 6 x 5 x 1,000 flops and returns 30 entries.
    # All of it passes the master's link. The master then adds three times.
    rates = {
        "cluster__master_nic": "8 kB/s",
        "cluster__speed": "60 kFLOP/s",
        "cluster__master_speed": "9 FLOP/s",
    }
    found = outcome(inner("uncoded", 4), racks=1, job=DEEP, **rates)
    assert found.total_s == pytest.approx(4 * 11 + 1 + 4 * 0.03 + 3 * 30 / 9)


def test_replication_waits_for_the_first_copy_of_each_part(tmp_path):
    late = delays(tmp_path, [5, 1, 2, 7])
    job = DEEP | {"work": "1 s"}
    assert outcome(inner("replication", 2), racks=2, workers=2, job=job, stragglers=late).total_s == 2.5


@pytest.mark.parametrize("scheme", [inner("replication", 2), inner("speculative", 4), inner("dynamic", 16)])
def test_a_lost_rack_is_survived(scheme):
    run = experiment(scheme, job=DEEP | {"work": "1 s"}, fault=[{"kind": "crash", "rack": 1}])
    assert run.scenario.scheme[0].survives(run.plans[0], 1)
    assert run.finished(0, 0).run().error < 1e-12


def test_dynamic_cuts_its_tasks_along_the_inner_dimension_and_deals_them_by_speed():
    speeds = {"cluster__speed": ["3 kFLOP/s", "1 kFLOP/s"]}
    run = experiment(inner("dynamic", 2, tasks=4), racks=2, workers=1, job=DEEP, **speeds)
    assert np.bincount(run.programs[0].tasks.workers).tolist() == [6, 2]
    assert run.plans[0].steps[2].shape == (6, 500)
    assert run.finished(0, 0).run().total_s == pytest.approx(2 * 6 * 5 * 4000 / 4e3 + 7 * 30 / 3e3)


@pytest.mark.parametrize(("preloaded", "storage"), [("a", 1 + 3 / 11), ("all", 1.5), ("all", 3)])
def test_dynamic_keeps_spare_parts(preloaded, storage):
    run = experiment(inner("dynamic", 16, tasks=2, storage=storage), job=DEEP | {"preloaded": preloaded})
    assert Storage(run.plans[0]).ratio() == pytest.approx(storage)


@pytest.mark.parametrize(
    ("scheme", "message"),
    [
        (inner("uncoded", 17), "inner_parts = 17 makes 17 tasks, but there are only enough workers for 16"),
        (inner("replication", 3, split=[2, 2]), r"split = \[2, 2\] makes 12 tasks, .* workers for 8"),
    ],
)
def test_too_many_parts_are_refused(scheme, message):
    with pytest.raises(rackemu.InputError, match=message):
        experiment(scheme)


@pytest.mark.parametrize(
    ("job", "parts"),
    [
        (DEEP, 16),
        (DEEP | {"preloaded": "all"}, None),
        (MATMUL, None),
        (MATVEC, None),
        ({"kind": "matvec", "a": [10, 1000], "preloaded": "a"}, 16),
        # With 1, 4, 8 and 16 parts a task moves 16,625, 10,500, 11,000 and 14,000 entries.
        ({"a": [320, 100], "b": [320, 100]}, 4),
    ],
)
def test_the_parts_that_move_least(job, parts):
    assert best_inner_parts(parse_scenario(tables(job=job)).job, 16) == parts


def test_the_tuner_searches_it_only_for_a_long_inner_dimension():
    def cutting(schemes):
        return [scheme for scheme in schemes if getattr(scheme, "inner_parts", None)]

    deep, square = (
        Space(parse_scenario(tables(job=job)), Constraints("mean", 0, None, [])) for job in (DEEP, MATMUL)
    )
    assert [(scheme.inner_parts, scheme.split) for scheme in deep.baselines] == [(16, (1, 1))] * 3
    assert {scheme.kind for scheme in cutting(deep.starts(None, 16))} == set(KINDS)
    assert {8, 15} <= {scheme.inner_parts for scheme in deep.near(deep.baselines[0], 0)}
    assert not cutting([*square.baselines, *square.starts(None, 16)])


@pytest.mark.parametrize(
    ("schemes", "is_noted"),
    [
        ([{"kind": "uncoded"}, MATDOT], True),
        ([inner("uncoded", 2), MATDOT], False),
        ([{"kind": "uncoded"}, inner("dynamic", 16), MATDOT], False),
        ([{"kind": "uncoded"}, {"kind": "mds", "k": 12}], False),
    ],
)
def test_a_code_that_alone_cuts_the_inner_dimension_is_noted(schemes, is_noted):
    result = rackemu.run(tables(*schemes, job=DEEP, cluster__nic="1 MB/s"), jobs=1)
    assert any("matdot cuts the inner dimension" in note for note in result.notes) is is_noted
