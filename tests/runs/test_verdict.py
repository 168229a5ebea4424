"""The verdict, on jobs whose times are set by a trace."""

import pytest
from builders import delays, tables

import rackemu

UNCODED, MDS = {"kind": "uncoded"}, {"kind": "mds", "k": 1}


@pytest.mark.parametrize(
    ("schemes", "rounds", "verdict"),
    [
        (
            [UNCODED, MDS],
            [[1, 4]] * 30,
            "mds is fastest: it takes 1 s on average, which is 4x as fast as uncoded. "
            "It spends 3 s less waiting for tasks.",
        ),
        ([MDS, UNCODED], [[1, 4]], "mds is fastest in this one trial: it takes 1 s, which is 4x as fast"),
        ([UNCODED, MDS], [[0, 4]] * 30, "it takes 0 s on average, which is ahead of uncoded."),
        ([UNCODED, MDS], [[1, 4]] * 8, "mds is fastest in these 8 trials: it takes 1 s on average"),
        ([UNCODED, MDS], [[1, 4]] * 8, "It was ahead in 8 of the trials, with a median of 1 s against 4 s."),
        ([UNCODED, MDS], [[1002, 1003]] * 2, "1.001x as fast as uncoded."),
        ([UNCODED, MDS], [[1002, 1003]] * 2, "Coding does not help here: the code gains less than 1%."),
        ([UNCODED, MDS], [[20_000, 20_001]] * 2, "and no other scheme is faster."),
        ([UNCODED, MDS], [[2, 2]] * 2, "uncoded takes 2 s on average, and no other scheme is faster."),
        ([UNCODED, MDS], [[1, 1], [1, 1], [1, 9]], "The gap to uncoded is within the noise of 3 trials."),
        (
            [UNCODED, MDS, {"kind": "replication"}],
            [[1, 4]] * 2,
            "mds takes 1 s on average, and no other scheme is faster.",
        ),
    ],
)
def test_the_verdict(tmp_path, schemes, rounds, verdict):
    scenario = tables(*schemes, racks=2, workers=1, trials=None, stragglers=delays(tmp_path, *rounds))
    assert verdict in rackemu.run(scenario).verdict


def test_a_code_is_judged_against_the_best_scheme_without_one(tmp_path):
    """Of three workers, two copies run on the first two. The code can use the third."""
    schemes = UNCODED, {"kind": "replication"}, MDS

    def verdict(*seconds):
        stragglers = delays(tmp_path, *[seconds] * 30)
        return rackemu.run(tables(*schemes, racks=3, workers=1, trials=None, stragglers=stragglers)).verdict

    assert "which is 2x as fast as replication, the best scheme without a code." in verdict(2, 8, 1)


def test_a_code_that_beats_only_uncoded_gets_no_credit(tmp_path):
    """Two copies of each of two tasks are in by 2 s. The code needs three of the four workers."""
    schemes, stragglers = (
        (UNCODED, {"kind": "replication"}, MDS | {"k": 3}),
        delays(tmp_path, *[[1, 2, 4, 8]] * 60),
    )
    verdict = rackemu.run(tables(*schemes, racks=2, workers=2, trials=None, stragglers=stragglers)).verdict
    assert verdict.endswith("Coding does not help here: the best code, mds, takes 2x as long.")


def test_a_clean_sweep_of_repeated_rounds_says_why_it_may_be_chance(tmp_path):
    stragglers = delays(tmp_path, [1, 4], [1, 5])
    verdict = rackemu.run(tables(UNCODED, MDS, racks=2, workers=1, trials=8, stragglers=stragglers)).verdict
    assert "ahead in 8 of the trials" in verdict and "amount to only 2 independent samples" in verdict
