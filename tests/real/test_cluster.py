"""A real scheduler and two workers give a local run's verdict, also if one is killed."""

import json
from contextlib import suppress

import psutil
import pytest

from loopback import alive, loopback_cluster
from netvet.host.paths import cache_dir
from running import BASE, Background, Run, eventually

pytestmark = [pytest.mark.kernel, pytest.mark.extended]

VETH_XMIT = ("drivers/net/veth.c", "static netdev_tx_t veth_xmit(")
NO_CHANGE = ("same", "inconclusive")


def seed(cache):
    """With links to the ordinary cache's sources and kernels, which spares a cold build."""
    for kind in ("sources", "kernels"):
        (cache / kind).mkdir(parents=True)
        for entry in (cache_dir() / kind).glob("*/"):
            if entry.suffix != ".partial":
                (cache / kind / entry.name).symlink_to(entry)


def assert_same_verdict(out, local):
    result = json.loads((out / "result.json").read_text())
    assert (result["verdict"], result["kernels"]) == ("fail", local["kernels"])
    assert [(f["kind"], f["blame"], f["params"]) for f in result["failures"]] == [
        ("regression", "series", {"path": "veth"})
    ]
    for row, expected in zip(result["comparisons"], local["comparisons"], strict=True):
        assert row["params"] == expected["params"]
        # A run that has failed spends no round on clearing the other path.
        assert row["change"] in (["worse"] if expected["change"] == "worse" else NO_CHANGE)
        for side in ("base", "patched"):
            assert row[side]["median"] == pytest.approx(expected[side]["median"], rel=0.005)
    for trial in result["trials"]:
        assert "netvet: checkpoint" in (out / trial["log"] / "console.log").read_text()


def test_the_verdict_is_a_local_runs(plant, tmp_path, monkeypatch):
    args = [plant(*VETH_XMIT, 'asm volatile(".rept 50; nop; .endr");'), "--base", BASE]
    args += ["--case", "packet_cost path=veth", "--case", "packet_cost path=tap"]
    local = Run(tmp_path / "local", *args)
    assert local.status == 1, local.said

    with loopback_cluster(tmp_path) as cluster:
        # `b` starts with nothing, so whatever it boots has reached it through the client.
        seed(cluster.cache("a"))
        cluster.add_workers("a", "b")
        for name, value in cluster.environment.items():
            monkeypatch.setenv(name, value)
        args += ["--cluster", cluster.address]

        whole = Run(tmp_path / "whole", *args)
        assert whole.status == 1, whole.said
        assert "[a] Round 2" in whole.said and "[b]" not in whole.said
        assert_same_verdict(whole.out, local.result)

        client = Background("run", *args, "--accel", "tcg", "--out", tmp_path / "killed").process
        try:
            said = ""
            while "[a] Round 2" not in said:
                said += (line := client.stdout.readline())
                assert line, said
            programs = eventually(lambda: with_qemu(cluster.programs("a")), 120)
            cluster.kill("a")
            said += client.stdout.read()
            assert client.wait() == 1, said
        finally:
            client.kill()
        assert "Worker a was lost" in said and "[b] Round 2" in said
        assert "[b] Round 1" not in said and "Traceback" not in said
        assert not alive(programs)
        assert_same_verdict(tmp_path / "killed", local.result)


def with_qemu(programs):
    """The programs, if a guest is among them."""
    with suppress(psutil.Error):
        if any(program.name().startswith("qemu-system") for program in programs):
            return programs
    return []
