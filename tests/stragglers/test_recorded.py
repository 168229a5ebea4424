import pickle

import numpy as np
import pytest
from stages.planted import planted
from traces.samples import RUMEN

from rackemu.errors import InputError
from rackemu.stragglers.recorded import TraceSource
from rackemu.stragglers.source import Streams
from rackemu.traces.survival import Survival

ROUNDS = "round,host,duration\n10,h10,40\n10,h2,30\n2,h10,20\n2,h2,10\n"
STAGES = "stage,duration\n" + "many,1\n" * 5 + "heavy,100\nheavy,100\nheavy,300\n"


@pytest.fixture
def sampler(saved):
    def make(text, racks=(2,), relative=False, **keys):
        return TraceSource(trace=saved(text), **keys).sampler(racks, Streams(1, "test"), relative)

    return make


def test_rounds_and_hosts_are_in_natural_order(sampler):
    replay = sampler(ROUNDS)
    assert [replay.draw(trial, 0).tolist() for trial in range(3)] == [[10, 20], [30, 40], [10, 20]]
    assert replay.rounds == 2


def test_rounds_share_one_median_so_a_slow_round_stays_slow(sampler):
    assert sampler(ROUNDS, relative=True).draw(1, 0).tolist() == [30 / 25, 40 / 25]


def test_the_output_says_how_hosts_were_mapped(sampler):
    more, fewer = sampler(ROUNDS, [5]), sampler(ROUNDS, [1])
    assert more.draw(0, 0).tolist() == [10, 20, 10, 20, 10]
    assert "2 hosts are repeated in turn to fill 5 workers" in more.notes[0]
    assert "first 1 of 2 hosts" in fewer.notes[0]


def test_a_host_absent_from_a_round_draws_from_that_round(sampler):
    replay = sampler(ROUNDS + "11,h10,7\n")
    assert replay.draw(2, 0).tolist() == [7, 7]
    assert "absent (1 time)" in replay.notes[0]


def test_a_restart_is_a_fresh_keyed_draw(sampler):
    draw = sampler(ROUNDS, [200]).draw
    assert set(draw(0, 1)) == {10, 20}
    assert (draw(0, 1) == draw(0, 1)).all()
    assert (draw(0, 1) != draw(0, 0)).any()
    assert (draw(0, 1) != draw(0, 2)).any()


def test_each_worker_keeps_its_host(sampler):
    draw = sampler(ROUNDS, [4], sample="hosts").draw
    seen = [set(column) for column in np.array([draw(trial, 0) for trial in range(30)]).T]
    assert seen == [{10, 30}, {10, 30}, {20, 40}, {20, 40}]


def test_racks_are_kept_even_when_each_numbers_its_own_hosts(sampler):
    text = "rack,host,duration\nr10,0,3\nr2,0,1\nr2,1,2\n"
    assert sampler(text, [2, 2, 1], sample="hosts").draw(0, 0).tolist() == [1, 2, 3, 3, 1]


def test_the_default_group_has_the_most_task_time(sampler):
    replay = sampler(STAGES, [100], relative=True)
    assert set(replay.draw(0, 0)) == {1, 3}
    assert "heavy" in replay.notes[0]


def test_pooled_groups_are_each_scaled_by_their_own_median(sampler):
    assert set(sampler(STAGES, [100], relative=True, group="all").draw(0, 0)) == {1, 3}
    assert set(sampler(STAGES, [100], group=["many", "heavy"]).draw(0, 0)) == {1, 100, 300}


def test_a_group_that_matches_nothing(sampler):
    with pytest.raises(InputError, match='did you mean "heavy"'):
        sampler(STAGES, group="heavvy")
    with pytest.raises(InputError, match="no attempt succeeded"):
        sampler(RUMEN, group="job_1_2/REDUCE")


def test_kaplan_meier_by_hand():
    # 1, 2+, 3, 4+, 5: a fifth ends at 1; the rest is shared by three, so 4/15 at 3 and 8/15 at 5.
    survival = Survival.estimate(np.array([3.0, 2, 5, 1, 4]), np.array([False, True, False, False, True]))
    assert survival.values.tolist() == [1, 3, 5]
    assert survival.share_done == pytest.approx([3 / 15, 7 / 15, 1])


def test_draws_follow_kaplan_meier(sampler):
    draws = sampler("duration,status\n1,ok\n2,killed\n3,ok\n4,running\n5,ok\n", [40_000]).draw(0, 0)
    assert [np.mean(draws == time) for time in (1, 3, 5)] == pytest.approx([3 / 15, 4 / 15, 8 / 15], abs=0.01)


def test_bounds_past_every_finished_attempt_are_kept(sampler):
    replay = sampler("round,duration,status\n0,1,ok\n0,50,killed\n0,60,killed\n", [3])
    assert replay.draw(0, 0).tolist() == [1, 60, 60]
    assert "real tail is longer" in replay.notes[1]


def test_a_failure_costs_its_time_or_is_lost(sampler):
    text = "duration,status\n1,ok\n10,failed\n"
    # Failures before the first success are geometric, with a mean of one.
    assert sampler(text, [40_000]).draw(0, 0).mean() == pytest.approx(11, abs=0.3)
    assert set(sampler(text, [100], failures="lost").draw(0, 0)) == {1, np.inf}


def test_a_round_replays_its_recorded_retry(sampler):
    text = "round,host,duration,status\n0,a,2,failed\n0,a,3,ok\n0,b,100,ok\n"
    assert sampler(text).draw(0, 0).tolist() == [5, 100]


def test_a_repeated_host_replays_its_failure_too(sampler):
    text = "round,host,duration,status\n0,a,2,failed\n0,a,3,ok\n0,b,100,ok\n"
    assert sampler(text, [4]).draw(0, 0).tolist() == [5, 100, 5, 100]


def test_a_retry_stays_with_its_host_or_round(sampler):
    text = "round,host,duration,status\n0,a,0,failed\n0,b,1,ok\n1,a,50,ok\n1,b,2,ok\n"
    assert set(sampler(text, [100]).draw(0, 0)) == {1}
    assert set(sampler(text, [100], sample="hosts").draw(0, 0)[:50]) == {50}
    only_failures = "host,duration,status\na,0,failed\nb,7,ok\n"
    assert sampler(only_failures, sample="hosts").draw(0, 0).tolist() == [7, 7]


def test_the_slots_of_a_host_stay_in_its_rack(sampler):
    text = "round,rack,host,duration\n0,r1,a,1\n0,r1,a,2\n0,r1,a,3\n0,r2,b,10\n0,r2,b,20\n"
    assert sampler(text, [3, 2]).draw(0, 0).tolist() == [1, 2, 3, 10, 20]
    assert sampler(text, [1, 1]).draw(0, 0).tolist() == [1, 10]


def test_normalizing_takes_out_data_skew(sampler):
    text = "duration,size\n1,10\n2,20\n9,90\n"
    assert sampler(text, [50], relative=True, normalize=True).draw(0, 0) == pytest.approx(1)
    overhead_only = "stage,duration,size\na,5,10\na,5,20\na,5,90\nb,1,10\nb,3,30\n"
    assert sampler(overhead_only, [50], True, normalize=True, group="all").draw(0, 0) == pytest.approx(1)
    assert "no sizes" in sampler(ROUNDS, normalize=True).notes[1]


def test_skew_and_warm_up_are_out_by_default_and_the_straggler_stays(sampler):
    text = planted([2] * 40 + [30] + [2] * 23, warm_up=8, noise={50: 3})
    assert set(sampler(text, [1000], relative=True).draw(0, 0).round(6)) == {1, 3}
    assert set(sampler(text, [1000], relative=True, normalize=False).draw(0, 0).round(6)) == {1, 3, 5, 15}


def test_no_worker_is_faster_than_a_healthy_one(sampler):
    assert set(sampler("duration\n0\n1\n2\n2\n6\n", [100], relative=True).draw(0, 0)) == {1, 3}
    rounds = "round,duration\n0,0\n0,1\n0,2\n0,2\n0,6\n"  # in a round, a fast worker really is
    assert sampler(rounds, [5], relative=True).draw(0, 0).tolist() == [1, 0.5, 1, 1, 3]


def test_zero_durations(sampler):
    assert set(sampler("duration\n0\n0\n0\n1\n", [100], relative=True).draw(0, 0)) == {1, 2}
    assert set(sampler("duration\n0\n0\n", [100], relative=True).draw(0, 0)) == {1}
    assert set(sampler("duration\n0\n0\n0\n1\n", [100]).draw(0, 0)) == {0, 1}


@pytest.mark.parametrize("sample", ["rounds", "hosts", "pooled"])
def test_a_draw_travels_as_plain_arrays(sampler, sample):
    draw = sampler(ROUNDS, sample=sample).draw
    data = pickle.dumps(draw)
    assert b"polars" not in data
    assert (pickle.loads(data)(3, 1) == draw(3, 1)).all()


def test_a_file_is_read_again_only_when_it_changes(saved):
    source = TraceSource(trace=saved(ROUNDS, "t.csv"))
    trace, fingerprint = source.selection().trace, source.fingerprint()
    assert source.selection().trace is trace
    assert TraceSource(trace=saved(ROUNDS)).fingerprint() == fingerprint
    saved(ROUNDS + "3,h2,1\n", "t.csv")
    assert source.fingerprint() != fingerprint
    assert len(source.selection().groups) == 3
