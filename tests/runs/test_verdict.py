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
            [[1, 4]] * 2,
            "mds is fastest, at 1 s: 4x as fast as uncoded. It spends 3 s less waiting for tasks.",
        ),
        ([MDS, UNCODED], [[1, 4]], "mds is fastest in this one trial, at 1 s: 4x as fast as uncoded."),
        ([UNCODED, MDS], [[0, 4]] * 2, "mds is fastest, at 0 s: ahead of uncoded."),
        ([UNCODED, MDS], [[1002, 1003]] * 2, "1.001x as fast as uncoded."),
        ([UNCODED, MDS], [[2, 2]] * 2, "uncoded takes 2 s, and no other scheme is faster."),
        ([UNCODED, MDS], [[1, 1], [1, 1], [1, 9]], "The gap to uncoded is within the noise of 3 trials."),
        (
            [UNCODED, MDS, {"kind": "replication"}],
            [[1, 4]] * 2,
            "mds takes 1 s, and no other scheme is faster.",
        ),
    ],
)
def test_the_verdict(tmp_path, schemes, rounds, verdict):
    scenario = tables(*schemes, racks=2, workers=1, trials=None, stragglers=delays(tmp_path, *rounds))
    assert verdict in rackemu.run(scenario).verdict
