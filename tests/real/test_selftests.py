"""tdc and the Python selftests in a real guest. None needs more than the base kernel."""

import pytest

from netvet.host.progress import Progress
from netvet.kernel.selftest_archive import ROOT
from netvet.kernel.selftests import build_selftests, parse_selftests
from netvet.kernel.tree import EXECUTABLE, Blob
from netvet.vm.boot import Hypervisor
from selftest_bench import trials_of

pytestmark = [pytest.mark.kernel, pytest.mark.extended]
OWN = b"""#!/usr/bin/env python3
import os
from lib.py import NetdevFamily, ksft_eq, ksft_exit, ksft_run

def loopback():
    ksft_eq(NetdevFamily().dev_get({"ifindex": 1})["ifindex"], 1)

def slow():
    ksft_eq(os.environ["KSFT_MACHINE_SLOW"], "yes")

def wrong():
    ksft_eq("up", "down")

ksft_run([loopback, slow, wrong])
ksft_exit()
"""
OVERLAY = {f"{ROOT}/{folder}/own.py": Blob(OWN, EXECUTABLE) for folder in ("net", "drivers/net")}
PYTHON = ["net:own.py", "drivers/net:own.py"]
#: A case of fq_codel needs scapy, and one of sfq pyroute2.
TDC = [f"tc-testing:qdiscs/{name}" for name in ("pfifo_fast", "mqprio", "fq_codel", "sfq")]


@pytest.fixture(scope="module")
def archive(linux):
    return build_selftests(parse_selftests(PYTHON + TDC), linux, OVERLAY, Progress(), sandbox=False)


@pytest.fixture(scope="module")
def guest(kernel, tmp_path_factory):
    with Hypervisor("qemu", "tcg").boot(kernel, tmp_path_factory.mktemp("guest")) as guest:
        yield guest


@pytest.mark.parametrize("test", TDC)
def test_tdc_runs_one_file(guest, archive, test):
    trials = trials_of(guest, archive, test)
    assert len(trials) > 5 and [t.trace for t in trials if t.outcome != "passed"] == []


@pytest.mark.parametrize("test", PYTHON)
def test_a_python_test_has_its_libraries(guest, archive, test):
    whole, *cases = trials_of(guest, archive, test)
    assert {case.params["case"]: case.outcome for case in cases} == {
        "own.loopback": "passed",
        "own.slow": "passed",
        "own.wrong": "assertion",
    }, whole.trace
