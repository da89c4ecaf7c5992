import json
import math
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netvet.net import iperf3, ping, pktgen
from netvet.vm.errors import MeasurementError

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


def ping_output(replies, sent, extra=""):
    lines = [f"64 bytes from 198.18.0.2: icmp_seq={n} ttl=64 time={ms} ms" for n, ms in replies]
    summary = f"{sent} packets transmitted, {len(replies)} received, {extra}0% packet loss"
    return "\n".join([*lines, "", f"{summary}, time {(sent - 1) * 10}ms", ""])


def test_ping_times_sort_as_numbers():
    pings = ping.parse(ping_output([(1, "9.50"), (2, "100"), (3, "20.1"), (4, "0.045")], 5))
    assert [ping.percentile(pings.rtts, p) for p in (50, 99)] == [9.5, 100]
    assert pings.loss == pytest.approx(0.2)


def test_duplicates_errors_and_pipe_do_not_disturb():
    text = ping_output([(1, 2)], 2, "+1 duplicates, +1 errors, ")
    text += "64 bytes from 198.18.0.2: icmp_seq=1 ttl=64 time=90.0 ms (DUP!)\n"
    text += "rtt min/avg/max/mdev = 2/46/90/44 ms, pipe 2\n"
    assert ping.parse(text).rtts == [2]


def test_a_lost_request_waits_for_the_next_answer():
    assert sorted(ping.parse(ping_output([(1, 1), (4, 2)], 5)).waits) == [1, 2, 12, 22]


@pytest.mark.parametrize("text", ["", "ping: connect: Network is unreachable", ping_output([], 9)])
def test_no_reply_is_not_zero(text):
    with pytest.raises(MeasurementError):
        ping.parse(text)


@seeded
@given(st.dictionaries(st.integers(1, 500), st.integers(1, 10**6), min_size=1))
def test_every_reply_is_read(replies):
    times = {number: usecs / 1000 for number, usecs in replies.items()}
    assert ping.parse(ping_output(list(times.items()), 500)).replies == times


PKTGEN = (
    "Result: OK: 1200(c1100+d100) usec, 30 (64byte,-1frags)\n  25pps 0Mb/sec (1bps) errors: 7\n"
)


def test_pktgen_offers_what_was_refused_too():
    assert pktgen.parse_result(PKTGEN) == pktgen.Sent(offered=37, usecs=1200)


@pytest.mark.parametrize(
    "text", ["Result: OK: count=0", "Result: Idle", PKTGEN.replace("30", "0").replace("7", "0")]
)
def test_pktgen_without_a_run_is_an_error(text):
    with pytest.raises(MeasurementError):
        pktgen.parse_result(text)


TCP = json.dumps(
    {"end": {"sum_received": {"bits_per_second": 5e8}, "sum_sent": {"retransmits": 3}}}
)


@pytest.mark.parametrize(
    "text", [TCP, TCP + "\n" + TCP, "warning: x\n" + TCP, TCP[:-1] + ', "cpu":\t-nan}']
)
def test_iperf3_as_it_prints(text):
    assert iperf3.parse(text) == iperf3.Transfer(5e8, 3)


@pytest.mark.parametrize(
    "text",
    ["", TCP[:-9], '{"end": {}}', TCP + '{"error": "x"}']
    + [TCP.replace("500000000.0", rate) for rate in ("0", "nan", "null")],
)
def test_a_failed_iperf3_is_no_rate(text):
    with pytest.raises(MeasurementError):
        iperf3.parse(text)


def test_iperf3_in_both_directions_gives_the_forward_one():
    reverse = '"sum_sent": {"retransmits": 40}, "sum_received": {"bits_per_second": 7e6}'
    assert iperf3.parse(f"{TCP[:-2]}, {reverse}}}}}") == iperf3.Transfer(5e8, 3)


def test_an_old_iperf3s_udp_rate_is_the_senders_less_the_loss():
    report = json.dumps({"end": {"sum": {"bits_per_second": 8e6, "lost_percent": 25}}}, indent=1)
    assert len(iperf3.documents(report * 2)) == 2
    assert iperf3.parse(report * 2) == iperf3.Transfer(6e6, None)


def test_iperf3s_own_error_is_passed_on():
    with pytest.raises(MeasurementError, match=r"^iperf3: the server is busy$"):
        iperf3.parse(json.dumps({"end": {}, "error": "the server is busy"}))


def test_iperf3_samples(shared):
    def text(name):
        return (shared / "samples/iperf3" / f"{name}.json").read_text()

    assert iperf3.parse(text("lkp-1-tcp")).bits_per_second == pytest.approx(
        23548652092.78, abs=0.01
    )
    assert iperf3.parse(text("thiezn-3.0.11-tcp")).bits_per_second == 934268000
    assert len(iperf3.documents(text("lkp-3-udp"))) == 2
    assert iperf3.parse(text("lkp-3-udp")).bits_per_second > 0
    with pytest.raises(MeasurementError, match=r"^iperf3: "):
        iperf3.parse(text("esnet-issue545-error"))


@seeded
@given(st.integers(0, 150), st.integers(0, 20), st.text(max_size=5))
def test_damaged_output_gives_an_error_or_a_sane_number(at, length, junk):
    def damaged(text):
        return text[:at] + junk + text[at + length :]

    with suppress(MeasurementError):
        assert 0 < iperf3.parse(damaged(TCP)).bits_per_second < math.inf
    with suppress(MeasurementError):
        assert pktgen.parse_result(damaged(PKTGEN)).offered > 0
    with suppress(MeasurementError):
        assert 0 <= ping.parse(damaged(ping_output([(1, 2), (2, 3)], 3))).loss < 1
