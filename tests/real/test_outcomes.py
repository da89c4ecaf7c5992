"""What a user's scenario does, and the trial that it becomes."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from running import BASE

pytestmark = pytest.mark.kernel

OUTCOMES = """
import pytest
from netvet.model.metrics import RECEIVED_PPS

def test_panic(guest, record):
    record(RECEIVED_PPS, 1)
    guest.write("/proc/sysrq-trigger", "c")

def test_quiet_taint(guest):
    guest.write("/proc/sys/kernel/tainted", "512")

def test_fine(guest, record):
    record(RECEIVED_PPS, 2)

def test_swallowed_error(guest, record):
    record(RECEIVED_PPS, 3)
    guest.write("/dev/kmsg", "<4>veth0: NETDEV WATCHDOG: planted")
    pytest.skip("hiding it")

def test_missing_qdisc(guest, record):
    record(RECEIVED_PPS, 4)
    guest.run("tc", "qdisc", "add", "dev", "lo", "root", "hfsc")

def test_missed(record):
    record.reached(False, "the ring filled")

def test_not_a_number(record):
    record(RECEIVED_PPS, float("nan"))

def test_assertion():
    assert 1 == 2
"""

NESTED = """
import dataclasses
from netvet.net.vhost import VhostTap

def test_inner_panic(nested):
    nested().guest.write("/proc/sysrq-trigger", "c")

def test_inner_never_boots(guest, tmp_path):
    (tmp_path / "image").write_bytes(b"not a kernel")
    (tmp_path / "config").touch()
    kernel = dataclasses.replace(guest.machine.kernel, folder=tmp_path)
    VhostTap(guest).boot(kernel, queues=1, iommu=False, accel=None)

def test_multiqueue(guest, nested):
    tap = nested(queues=2)
    assert tap.guest.run("nproc").stdout == "2\\n"
    assert guest.pin_threads("vhost-", 0) == 2
    with tap.xdp_drop():
        tap.assert_still_transmits()
"""


def first_round(run):
    return {trial["scenario"]: trial for trial in run.result["trials"] if trial["round"] == 1}


def test_every_way_to_end(run, scenarios):
    done = run(*scenarios(OUTCOMES))
    trials = first_round(done)
    assert {name: trial["outcome"] for name, trial in trials.items()} == {
        "panic": "kernel-fault",
        "quiet_taint": "kernel-fault",
        "fine": "passed",
        "swallowed_error": "kernel-fault",
        "missing_qdisc": "error",
        "missed": "missed",
        "not_a_number": "error",
        "assertion": "assertion",
    }
    assert "sysrq_handle_crash" in trials["panic"]["trace"]
    assert trials["panic"]["signature"].endswith("(sysrq_handle_crash)")
    assert trials["panic"]["log"] != trials["quiet_taint"]["log"] != trials["fine"]["log"]
    assert [row["base"]["samples"] for row in done.result["comparisons"]] == [[2]]
    assert {failure["blame"] for failure in done.failures} == {"base"}
    assert done.status == 1


def test_the_nested_guest_is_watched_like_the_outer(run, scenarios):
    trials = first_round(run(*scenarios(NESTED)))
    assert trials["inner_panic"]["outcome"] == "kernel-fault"
    assert trials["inner_panic"]["message"].startswith("nested guest: Kernel panic")
    assert trials["inner_never_boots"]["outcome"] == "error"
    assert "the nested guest's QEMU ended" in trials["inner_never_boots"]["message"]
    assert trials["multiqueue"]["outcome"] == "passed", trials["multiqueue"]


def manuals_example():
    page = (Path(__file__).parents[2] / "docs/writing-scenarios.md").read_text()
    return re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]


def test_the_manuals_example(run, scenarios):
    done = run(*scenarios(manuals_example()))
    assert done.status == 0, done.said
    assert done.row("tap_burst", "ring_loss", ring=100)["base"]["median"] == 0.9


@pytest.mark.usefixtures("kernel")
def test_plain_pytest_runs_a_scenario_and_sees_faults(tmp_path):
    taint = 'def test_taint(guest):\n    guest.write("/proc/sys/kernel/tainted", "512")\n'
    (tmp_path / "test_own.py").write_text(f"{manuals_example()}\n{taint}")
    argv = [sys.executable, "-m", "pytest", "--netvet-base", BASE, "--netvet-accel", "tcg", "-rP"]
    said = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 failed, 2 passed" in said and "tainted by a warning" in said
    assert "('ring_loss', 0.9)" in said


SLOW_SENDER = """
from netvet.net import udp
from netvet.net.link import PEER_IP
from netvet.net.veth import Veth

def test_own(guest):
    with Veth(guest) as veth:
        veth.set_qdisc("pfifo")
        veth.slow_consumer(rules=5000)
        with udp.flood(guest, PEER_IP, usecs_apart=300):
            assert veth.fills(lambda: veth.qdisc().queued)
"""


@pytest.mark.extended
def test_a_consumer_that_keeps_up_with_a_slow_sender_is_slowed_further(run, scenarios):
    done = run(*scenarios(SLOW_SENDER))
    assert [trial["outcome"] for trial in done.result["trials"]] == ["passed"], done.said
