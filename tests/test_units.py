import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rackemu.errors import InputError
from rackemu.units import RATE, SIZE, SPEED, TIME

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)


@pytest.mark.parametrize(
    ("dimension", "text", "amount"),
    [
        *(
            (RATE, text, 1.25e9)
            for text in ("10 Gbit/s", "10Gbps", "10 Gb/s", "10 GbE", " 10 gbit/s ", "1e4 Mbps")
        ),
        (RATE, "100 MBps", 1e8),
        (RATE, "100 Mbps", 1.25e7),
        (RATE, "1 GiB/s", 2**30),
        (RATE, "2 kbytes/sec", 2000),
        (RATE, "Unlimited", math.inf),
        *((TIME, text, 2e-5) for text in ("20 us", "20 µs", "20 μs", "0.02ms", "20\xa0usec")),
        (TIME, "1.5 min", 90),
        (TIME, "0 s", 0),
        *((SPEED, text, 5e10) for text in ("50 GFLOP/s", "50 GFLOPS", "0.05 tflops")),
        (SIZE, "8 MiB", 8 * 2**20),
    ],
)
def test_usual_spellings(dimension, text, amount):
    assert dimension.parse(text) == amount


@pytest.mark.parametrize(
    ("dimension", "text", "message"),
    [
        (RATE, 100, "needs a unit"),
        (RATE, "100 mbps", 'ambiguous: write "Mbit/s" or "MB/s"'),
        (RATE, "10 GBPS", "ambiguous"),
        (RATE, "10 GB", "ambiguous"),
        (RATE, "2,5 Gbit/s", "comma"),
        (RATE, "0 Gbit/s", "above zero"),
        (RATE, "-1 Gbit/s", "above zero"),
        (RATE, "10 ms", "not a unit of rate"),
        (RATE, math.nan, "expected a rate"),
        (RATE, "inf Gbit/s", "expected a rate"),
        (TIME, "1e999 s", "out of range"),
        (TIME, "-1 s", "zero or more"),
        (TIME, "unlimited", "expected a time"),
    ],
)
def test_refusals(dimension, text, message):
    with pytest.raises(InputError, match=message):
        dimension.parse(text)


@seeded
@given(st.sampled_from([RATE, TIME, SPEED]), st.floats(1e-20, 1e25))
def test_what_is_written_reads_back_exactly(dimension, amount):
    assert dimension.parse(dimension.write(amount)) == amount


@seeded
@given(
    st.sampled_from([RATE, TIME, SPEED, SIZE]), st.text("0123456789 .,_-+eEkKMGibBts/pflo٣²µ\n", max_size=12)
)
def test_any_text_is_a_sane_amount_or_a_clear_refusal(dimension, text):
    try:
        assert 0 <= dimension.parse(text) < math.inf
    except InputError as error:
        assert str(error)
