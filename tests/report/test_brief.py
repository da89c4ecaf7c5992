"""The terminal's short report."""

import re

import pytest

from netvet.model.difference import Difference, Fixed
from netvet.model.metrics import RECEIVED_PPS
from netvet.model.result import Failure
from report import results
from report.results import FLOOD, comparison, counted, passing
from report.test_text_reports import RENDERERS, terminal

FRAMES = (
    '  File "/src/test_veth.py", line 76, in test_veth\n'
    "    veth.assert_still_transmits()\n"
    "    ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n"
)


def words(result):
    return " ".join(terminal(result).split())


def test_it_leads_with_the_verdict_then_what_failed_then_what_moved():
    text = terminal(results.failing()).lstrip()
    assert text.startswith("FAIL: Stop the tun queue on a full ring (v2, 2 patches) on debian")
    order = ["The summary", "WARNING in tun_net_xmit", "worse", "better", "the base's own"]
    assert sorted(order, key=text.index) == order


def test_rows_that_decide_nothing_are_counted():
    text = words(passing())
    assert "ring_loss 64% 0% -64pp -72pp..-56pp better" in text
    assert "(the series accepts up to +5.0%)" in text
    assert "Not listed: 9 rows (4 inconclusive, 3 better, 1 same, 1 not judged)" in text
    assert "and 1 claim that holds" in text
    assert "throughput" not in text


def test_a_run_in_which_much_moved_fits_a_screen_and_names_every_regression():
    rows = [counted(f"p{n}", **{f"f{n}": (1000, 1020 + n)}) for n in range(20)]
    failures = [
        Failure(kind="regression", blame="series", scenario=r.scenario, params=r.params, message="")
        for r in rows
    ]
    failures = [each.model_copy(update={"repeat": "netvet run again"}) for each in failures]
    result = passing(comparisons=(*passing().comparisons, *rows), failures=failures)
    assert words(result).count("Repeat: netvet run again") == 1
    assert len(terminal(result, width=100).splitlines()) <= 40
    assert all(row.label in words(result) for row in rows)
    assert "f19 +39.0" in words(result) and "better" in words(result)


@pytest.mark.parametrize("report", RENDERERS)
def test_the_interval_that_decides_is_the_one_shown(report):
    row = comparison(FLOOD, RECEIVED_PPS, (5,), (9,), "better", (1.3, 1.6, 1.9))
    text = RENDERERS[report](passing(comparisons=(row,)))
    assert "+20%..+100%" in text and "+30%..+90%" not in text


@pytest.mark.parametrize("prefix", ["", "# Exception| "])
@pytest.mark.parametrize("kind", ["stall", "assertion", "kernel-fault", "build"])
def test_no_piece_of_a_python_traceback_is_shown(kind, prefix):
    traceback = re.sub(r"(?m)^(?=.)", prefix, f"Traceback (most recent call last):\n{FRAMES * 2}")
    trace = f"{traceback}queue 0 is stopped"
    result = passing(failures=(Failure(kind=kind, blame="series", message="m", trace=trace),))
    assert re.findall(r"\| (.*)", terminal(result)) == ["queue 0 is stopped"]
    assert "assert_still_transmits" in terminal(result, verbose=True)


def test_a_failure_of_the_base_is_told_in_full_only_where_it_is_the_verdict():
    beside = results.base_stalls()
    assert "stall in veth_reorder streams=4, the base's own" in words(beside)
    assert "no packet for 5 s" not in words(beside)
    assert "no packet for 5 s" in words(beside.model_copy(update={"series": ()}))


def test_nothing_that_qualifies_the_verdict_is_lost():
    def differs(observation, reason=None):
        seen = {"operation": "send", "base": "1", "patched": "2", "reproducer": "r.py"}
        return Difference(**seen, observations=(observation,), reason=reason)

    reasons = [f"reason {n}." for n in range(20)]
    text = words(
        passing(
            undecided=reasons,
            differences=(differs("drops", "It waits."), differs("ring", "It waits."), differs("x")),
            fixed=(Fixed(message="a hang", reproducer="f.py"),),
        )
    )
    for part in (
        *reasons,
        "Differs, as accepted: drops, ring: It waits.",
        "After send, x is 1 on the base and 2 patched (see r.py).",
        "Fixed: a hang (see f.py)",
        "applied with fuzz",
        "Scenarios left out: vhost_tcp, vhost_tx",
        "KVM is not available.",
    ):
        assert part in text


def test_a_reason_that_the_summary_gives_is_not_repeated():
    result = passing(undecided=("no ring",), summary="Undecided: no ring.")
    assert words(result).count("no ring") == 1
