"""Bisects of made commits on the real 7.2 tree."""

import json
import os
import re
import sys

import pytest

from netvet.host.process import Child
from netvet.series.load import load_series
from real_history import VETH_XMIT, linux_history, nops
from running import Background, netvet

pytestmark = [pytest.mark.kernel, pytest.mark.extended]
DUMMY, UNUSED = "drivers/net/dummy.c", "drivers/net/macvlan.c"


@pytest.fixture(scope="module")
def history(linux):
    return linux_history(linux)


def unrelated(history, places):
    """Commits that change no file of this config."""
    macvlan = history.read(history.base, UNUSED)
    return {
        at: (f"macvlan: change {at}", {UNUSED: f"{macvlan}/* {at} */\n"})
        if at % 2
        else (f"docs: change {at}", {"Documentation/networking/made.rst": f"{at}\n"})
        for at in places
    }


def costly_history(history):
    """200 commits. Ten are compiled, two of those do not build, and number 117 costs 3%."""
    dummy = history.read(history.base, DUMMY)
    changes = unrelated(history, range(1, 201))
    for at in (9, 41, 58, 90, 133, 161, 188):
        changes[at] = (f"dummy: change {at}", {DUMMY: f"{dummy}int made_{at} = {at};\n"})
    for at in (89, 132):
        changes[at] = (f"dummy: break {at}", {DUMMY: f"{dummy}#error planted\n"})
    changes[117] = ("veth: do more", history.plant(history.base, *VETH_XMIT, nops(105)))
    return [history.base, *history.line(history.base, changes.values(), branch="costly")]


def stalling_history(history, series, numbers):
    """These patches among other commits. Returns the last commit, and the last patch's."""
    patches, tip = load_series(str(series)).patches, history.base
    for number in numbers:
        others = unrelated(history, range(10 * number, 10 * number + 5)).values()
        tip = history.line(tip, others, branch="stalling")[-1]
        tip = history.apply(tip, patches[number - 1], branch="stalling")
    return history.line(tip, unrelated(history, range(5)).values(), branch="stalling")[-1], tip


def command(history, bad, out, *args):
    ends = ("--good", history.base, "--bad", bad)
    return ("bisect", "--tree", history.path, *ends, "--accel", "tcg", "--out", out, *args)


def test_three_percent_is_found_in_8_steps_under_load_and_across_a_kill(history, tmp_path):
    ids = costly_history(history)
    # With a confidence of its own, it cannot resume what an aborted test left in the cache.
    own = ("--confidence", f"0.99{os.getpid()}")
    args = command(history, ids[-1], tmp_path / "out", "-k", "packet_cost path=veth", *own)
    with Child(["nice", "-n", "5", sys.executable, "-c", "while True: pass"]):
        first, said = Background(*args), ""
        try:
            for line in first.process.stdout:
                said += line
                finished = re.findall(r"^(\w{12}) is (?:good|bad)", said, re.MULTILINE)
                if len(finished) == 2:
                    break
        finally:
            first.process.kill()
            first.process.communicate()
        assert len(finished) == 2, said
        done = netvet(*args)
    assert done.returncode == 0, done.stdout + done.stderr
    result = json.loads((tmp_path / "out/bisect.json").read_text())
    assert result["first_bad"] == ids[117]
    assert len(result["steps"]) <= 8, done.stdout
    assert result["relevant"] == 10
    assert (result["reach"]["lines"], result["reach"]["ran"]) == (1, 1)
    levels = result["symptom"]["bad_level"], result["symptom"]["good_level"]
    assert levels[0] - levels[1] == pytest.approx(105, abs=10)

    tried = re.findall(r"^Trying (\w{12})", done.stderr, re.MULTILINE)
    assert "Resumed after" in done.stderr
    assert not {*finished, ids[0][:12], ids[-1][:12]} & set(tried)
    booted = [step for step in result["steps"][4:] if step["boots"]]
    assert len(re.findall(r"^Round .*: done", done.stderr, re.MULTILINE)) == len(booted) + 1


@pytest.mark.parametrize(
    ("series", "numbers", "subject"),
    [
        ("tun-backpressure", (1, 2, 4), "stop the queue when the ring is full"),
        ("tun-backpressure-v11.mbox", (1, 3, 4), "avoid ptr_ring tail-drop"),
    ],
)
def test_the_tun_patch_that_stalls_vhost_net_is_named(
    history, find, tmp_path, series, numbers, subject
):
    """Each series lacks its patch that wakes the queue for vhost-net."""
    tip, culprit = stalling_history(history, find(series), numbers)
    case = "vhost_xdp_drop and fq_codel and threads1"
    done = netvet(*command(history, tip, tmp_path / "out", "-k", case))
    assert done.returncode == 0, done.stdout + done.stderr
    result = json.loads((tmp_path / "out/bisect.json").read_text())
    assert (result["first_bad"], result["symptom"]["kind"]) == (culprit, "stall")
    assert subject in result["fixes"]
