"""From a failure to its cause, on a real kernel."""

import re
import shlex
import subprocess

import pytest

from running import BASE, Background, netvet

pytestmark = pytest.mark.kernel


def test_the_channel_stall_names_its_queue_and_the_command_that_repeats_it(run):
    case = "veth_reconfigure action=channels"
    done = run("--no-series", "--case", case, "--rounds", 1)
    [failure] = done.failures
    assert re.search(r"veth0 queue 1: stopped by the driver; \w+ holds [1-9]", failure["trace"])
    assert "veth0 queue 0: running" in failure["trace"]
    assert failure["repeat"] == f"netvet run --base {BASE} --no-series --accel tcg --case '{case}'"


def test_a_capture_holds_the_packets_that_were_asked_for(run):
    case = "tap_flood qdisc=noqueue threads=1 size=100 ipv6=true flows=3"
    done = run("--no-series", "--case", case, "--pcap")
    assert (done.status, done.result["comparisons"]) == (0, []), done.said
    [capture] = done.out.rglob("*.pcap")
    read = ["tcpdump", "-n", "-c", "300", "-r", "-"]
    said = subprocess.run(read, input=capture.read_bytes(), capture_output=True, check=True).stdout
    ports = re.findall(rb"Out IP6 2001:2::1\.(\d+) > 2001:2::2\.9: UDP, length 38", said)
    assert (len(ports), len(set(ports))) == (300, 3)


def test_a_shell_in_a_case_sees_its_devices():
    case = ("--case", "tap_shaping qdisc=sfq", "--base", BASE, "--accel", "tcg")
    done = netvet("shell", *case, "--", "tc", "qdisc", "show", "dev", "tun0")
    assert (done.returncode, done.stdout.split()[:2]) == (0, ["qdisc", "sfq"]), done.stderr


def test_each_optional_parameter_reaches_the_kernel(run):
    usual = ["path=veth", "path=tap", "path=shaped", "path=veth_tcp", "path=tap_tcp"]
    varied = [
        *("path=veth ipv6=true", "path=veth queues=2 flows=8", "path=tap size=1500"),
        *("path=shaped qdisc=sfq", "path=veth_tcp gso=false", "path=tap_tcp gso=false"),
    ]
    cases = " or ".join(f"packet_cost {words}" for words in usual + varied)
    done = run("--no-series", "-k", cases, "--rounds", 1)
    assert done.status == 0, done.said
    costs = {
        frozenset(f"{k}={v}".lower() for k, v in row["params"].items()): row["base"]["median"]
        for row in done.result["comparisons"]
    }
    assert len(costs) == len(usual + varied)
    for words in map(str.split, varied):
        assert abs(costs[frozenset(words)] - costs[frozenset(words[:1])]) > 10, words


@pytest.mark.extended
def test_ftrace_keeps_events_and_functions(run):
    done = run("--no-series", "--case", "veth_drain", "--trace", "net:*", "--trace", "veth_pol*")
    assert done.status == 0, done.said
    [trace] = done.out.rglob("*.trace")
    assert "net_dev_xmit: dev=veth0" in trace.read_text() and "veth_poll <-" in trace.read_text()
    wrong = netvet(
        "shell", "--base", BASE, "--accel", "tcg", "--case", "veth_drain", "--trace", "x"
    )
    assert wrong.returncode == 2 and "no such event or function" in wrong.stderr


@pytest.mark.extended
def test_gdb_stops_in_a_case_for_longer_than_any_time_limit():
    case = ("--case", "veth_drain", "--base", BASE, "--accel", "tcg", "--gdb")
    running = Background("shell", *case, "--", "true").process
    try:
        command = next(line for line in running.stdout if line.startswith("gdb "))
        orders = ["break veth_xmit", "continue", "print dev->name", "list", "lx-version"]
        orders += ["shell sleep 35", "delete", "detach"]
        gdb = [*shlex.split(command), "-batch", *(w for each in orders for w in ("-ex", each))]
        said = subprocess.run(gdb, capture_output=True, text=True, timeout=600).stdout
        assert "Breakpoint 1, veth_xmit" in said and '"veth0' in said, said
        assert "struct veth_priv" in said and "Linux version 7.2" in said, said
        assert running.wait(600) == 0, running.stdout.read()
    finally:
        running.kill()
