"""Kernels that clang has built, and kernels of the other architecture."""

import pytest

from netvet.host.arch import ARCHES

pytestmark = [pytest.mark.kernel, pytest.mark.extended]

[FOREIGN] = (arch.name for arch in ARCHES.values() if arch.foreign)
BUILDS = pytest.mark.parametrize("build", ["--llvm", f"--arch={FOREIGN}"])
XMIT = ("drivers/net/veth.c", "static netdev_tx_t veth_xmit(")


@BUILDS
def test_planted_instructions_are_counted(run, plant, build):
    patch = plant(*XMIT, r'asm volatile(".rept 100\nnop\n.endr");')
    done = run(patch, build, "--case", "packet_cost path=veth")
    assert done.status == 1, done.said
    base, patched = done.medians("packet_cost", "instructions_per_packet")
    assert patched - base == pytest.approx(100, abs=5)
    assert done.result["reach"]["ran"] == done.result["reach"]["lines"] == 1
    assert ("clang" in done.result["kernels"]["base"]["toolchain"]) == (build == "--llvm")


@BUILDS
def test_a_branch_that_no_packet_takes_has_not_run(run, plant, build):
    patch = plant(*XMIT, 'if (skb->mark == 0x7654321)\n\t\tpr_info("marked\\n");')
    reach = run(patch, build, "--case", "veth_tx_timeout", "--rounds", 1).result["reach"]
    assert (reach["lines"], reach["ran"]) == (2, 1)


@BUILDS
def test_a_warning_fails_with_its_line(run, plant, build):
    done = run(plant(*XMIT, "WARN_ON(skb->len);"), build, "--case", "veth_tx_timeout")
    assert (done.status, done.failures[0]["kind"]) == (1, "kernel-fault"), done.said
    assert "veth_xmit at drivers/net/veth.c:" in done.failures[0]["trace"]


def test_the_posted_tun_series_ends_ring_loss_on_the_other_architecture(run, find):
    case = "tap_flood qdisc=fq_codel threads=1"
    done = run(find("tun-backpressure-v11.mbox"), "--arch", FOREIGN, "--case", case, "--rounds", 3)
    assert done.status == 0, done.said
    base, patched = done.medians("tap_flood", "ring_loss")
    assert base > 0.05 and patched == 0
