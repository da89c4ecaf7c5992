import pytest

from netvet.model.metrics import RING_LOSS, RTT_P50
from netvet.model.result import Interval
from netvet.report import figures
from report import results


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (None, "pps", "-"),
        (0, "pps", "0"),
        (9999.7, "pps", "10000"),
        (999_990, "pps", "1M"),
        (1_132_400, "pps", "1.132M"),
        (0.04321, "ms", "0.0432"),
        (12345.67, "instructions", "12345.7"),
        (1, "share", "100%"),
        (0.99991, "share", "99.991%"),
        (0.00002, "share", "0.002%"),
    ],
)
def test_amount(value, unit, text):
    assert figures.amount(value, unit) == text


@pytest.mark.parametrize(
    ("value", "text"),
    [(1, "0%"), (1.0002, "+0.02%"), (0.97, "-3.0%"), (3, "+200%"), (25, "x25"), (0, "-100%")],
)
def test_ratio(value, text):
    assert figures.ratio(value) == text


@pytest.mark.parametrize("value", [0.004, 0.0004, 0.0001, 1e-9])
def test_something_left_never_reads_as_nothing_left(value):
    assert figures.ratio(value).startswith("-99.")


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [(-0.0, "packets", "0"), (-1500, "packets", "-1500"), (0.9999, "share", "+100pp")],
)
def test_difference(value, unit, text):
    assert figures.difference(value, unit) == text


def test_half_open_intervals():
    row = next(results.sweep())
    assert figures.span(row, Interval(low=2)) == ">= +100%"
    assert figures.span(row, Interval(high=0.5)) == "<= -50%"


@pytest.mark.parametrize(
    ("metric", "low", "high", "text"),
    [
        (RTT_P50, 1e-9, 2.75e15, "very wide"),
        (RTT_P50, 0.0002, 26, "<= x26"),
        (RTT_P50, 2000, 9000, ">= x2000"),
        (RING_LOSS, -3.41, 1.93, "very wide"),
        (RING_LOSS, -1.2, -0.3, "<= -30pp"),
    ],
)
def test_an_end_that_says_nothing_is_left_out(metric, low, high, text):
    row = results.comparison(results.FLOOD, metric, (1,), (1,))
    assert figures.span(row, Interval(low=low, high=high)) == text
