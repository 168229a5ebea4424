import pickle
from itertools import combinations

import numpy as np
import pytest
from builders import JITTER, MATMUL, MATVEC, delays, experiment, outcome, tables

import rackemu
from rackemu.codes.blocks import Cutting
from rackemu.codes.matdot import MatDotCode
from rackemu.emulator.arithmetic import kept_bytes
from rackemu.emulator.operands import stand_ins
from rackemu.plan import Plan
from rackemu.scenario import parse_scenario
from rackemu.theory.formula import Shifted, Times
from rackemu.tuning.constraints import Constraints
from rackemu.tuning.space import Space

DEEP = {"a": [4000, 6], "b": [4000, 5]}


def matdot(parts, **keys):
    return {"kind": "matdot", "parts": parts, **keys}


def test_the_weights_are_those_of_the_worked_example():
    code = MatDotCode(5, 2)
    by_angle = np.argsort(code.points)
    assert code.weights[by_angle[1]] == pytest.approx([0.22123174208247, 1.39680224666742])
    assert code.decoding_weights(by_angle[[0, 1, 3]]) == pytest.approx([0.2763932, 0.2763932, 0.4472136])


@pytest.mark.parametrize("job", [MATMUL, MATVEC])
@pytest.mark.parametrize("parts", [1, 2, 5, 8])
def test_the_answer_is_numpys(job, parts):
    random = np.random.default_rng(parts)
    a = random.normal(size=job["a"])
    b = random.normal(size=job.get("b", job["a"][1]))
    result = rackemu.run(tables(matdot(parts), job=job | {"a": a, "b": b}, stragglers=JITTER), jobs=1)
    assert result.answers["matdot"] == pytest.approx(a.T @ b if "b" in job else a @ b, abs=1e-10)
    assert result["matdot"].results_needed == 2 * parts - 1


def test_at_a_threshold_of_99_it_waits_rather_than_lose_digits():
    scenario = tables(matdot(50), racks=9, workers=22, job=DEEP, stragglers=JITTER, trials=8)
    result = rackemu.run(scenario, jobs=1)["matdot"]
    assert result.completed == 8 and 0 < result.max_error < 1e-9
    assert 99 < result.results_needed < 110


def test_work_and_storage_are_workers_over_parts():
    result = rackemu.run(tables(matdot(4, workers=12), job=DEEP), jobs=1)["matdot"]
    assert (result.workers, result.redundancy, result.storage, result.is_coded) == (12, 3, 3, True)


def test_it_ends_with_its_threshold_and_each_task_is_a_part(tmp_path):
    late = delays(tmp_path, [5, 1, 4, 2, 3])
    assert outcome(matdot(2), racks=1, workers=5, job=DEEP | {"work": "1 s"}, stragglers=late).total_s == 3.5


def test_the_mean_is_the_reference_value():
    slowdown = {"slowdown": {"dist": "exponential", "shift": 1, "mean": 1}}
    job = DEEP | {"work": "1 s", "arithmetic": "none"}
    run = experiment(matdot(4), racks=3, job=job, stragglers=slowdown)
    scheme, plan = run.scenario.scheme[0], run.plans[0]
    assert scheme.formula(plan, Times(Shifted(0.25, 0.5), None), 0).total_s == pytest.approx(
        0.454969, abs=1e-6
    )
    totals_s = [run.finished(0, trial).run().total_s for trial in range(300)]
    assert np.mean(totals_s) == pytest.approx(0.454969, abs=0.015)  # three standard errors
    ends_s = np.array([0.25 * run.samplers[0].conditions(trial).task(0)[0] for trial in range(300)])
    assert scheme.decodable_s(plan, ends_s) == pytest.approx(totals_s)


def test_adjacent_angles_are_the_worst():
    code = MatDotCode(11, 3)
    norms = [np.linalg.norm(code.decoding_weights(np.array(some))) for some in combinations(range(11), 6)]
    assert max(norms) == pytest.approx(np.linalg.norm(code.decoding_weights(np.argsort(code.points)[:6])))


def test_on_up_to_16_workers_any_threshold_of_results_will_do():
    assert all(MatDotCode(n, parts).never_waits for n in range(1, 17) for parts in range(1, (n + 3) // 2))


@pytest.mark.parametrize(("parts", "survives"), [(6, True), (7, False)])
def test_it_survives_a_rack_if_the_rest_reach_the_threshold(parts, survives):
    run = experiment(matdot(parts), fault=[{"kind": "crash", "rack": 1}], stragglers=JITTER)
    assert run.scenario.scheme[0].survives(run.plans[0], 1) is survives
    assert (run.finished(0, 0).run().total_s is not None) is survives


def test_it_promises_nothing_where_the_angles_decide():
    run = experiment(matdot(50), racks=2, workers=99, job=DEEP)
    scheme, plan = run.scenario.scheme[0], run.plans[0]
    assert scheme.survives(plan, 1) is None and scheme.decodable_s(plan, np.ones((1, 198))) is None


def test_too_many_parts_are_refused():
    with pytest.raises(rackemu.InputError, match=r"needs 17 results, but there are 16 workers; .* parts = 8"):
        experiment(matdot(9))


def test_stand_ins_give_every_part_data():
    operands = stand_ins(experiment(matdot(40), workers=20, job=DEEP).plans[0], 0)
    assert operands.a.shape == operands.b.shape == (2, 40 * 16)


def test_a_block_is_cut_along_its_inner_dimension():
    scenario = parse_scenario(tables(job={"a": [6, 2], "b": [6, 2]}))
    plan = Plan(scenario.job, scenario.racks)
    plan.cut(plan.a, 3, axis=1)
    assert kept_bytes(plan) == 0
    step, _ = plan.step_of(plan.cut(plan.a, 4, axis=1)[0])
    assert (step.shape, step.cutting, kept_bytes(plan)) == ((2, 2), Cutting(4, 1), 4 * 2 * 2 * 8)
    (stack,) = pickle.loads(pickle.dumps(step.cutting.arguments))([np.arange(12).reshape(2, 6)])
    assert stack.tolist() == [[[0, 1], [6, 7]], [[2, 3], [8, 9]], [[4, 5], [10, 11]], [[0, 0], [0, 0]]]


def test_the_tuner_searches_it_only_for_a_long_inner_dimension():
    def candidates(job):
        space = Space(parse_scenario(tables(job=job)), Constraints("mean", 0, None, []))
        starts = [scheme for scheme in space.starts(None, 16) if scheme.kind == "matdot"]
        return [*starts, *(near for scheme in starts for near in space.near(scheme, 0))]

    assert {5, 6, 7, 8} <= {scheme.parts for scheme in candidates(DEEP)}
    assert not candidates(MATMUL) and not candidates(MATVEC)
