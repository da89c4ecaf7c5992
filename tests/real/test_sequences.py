"""Generated sequences on real kernels, with bugs that no scenario was written for."""

from pathlib import Path

import pytest

from standin import diff

pytestmark = pytest.mark.kernel

TUN, VETH = "drivers/net/tun.c", "drivers/net/veth.c"
PLANTED = Path(__file__).parents[2] / "benchmarks/planted"
TUN_ONLY = ("-k", "sequences and tun", "--minutes", "0.7")


@pytest.fixture
def edited(linux, tmp_path):
    def edited(path, old, new):
        text = linux.read(path).data.decode()
        assert text.count(old) == 1
        (tmp_path / "edit.patch").write_text(diff(path, text, text.replace(old, new)))
        return tmp_path / "edit.patch"

    return edited


def blamed(run):
    """The sequences may also meet a bug that the base has."""
    return [failure for failure in run.failures if failure["blame"] != "base"]


def steps_in(run, finding):
    return (run.out / finding["reproducer"]).read_text().count("        step(")


def test_a_wrong_counter_is_a_difference_until_it_is_accepted(run, edited, tmp_path):
    count = "dev_sw_netstats_tx_add(tun->dev, 1, skb->len + vlan_hlen);"
    patch = edited(TUN, count, count.replace(" + vlan_hlen", ""))
    found = run(patch, "-k", "sequences and tun")
    assert (found.status, blamed(found)) == (3, []), found.said
    [difference] = found.result["differences"]
    assert difference["observations"] == ["tap tx_bytes"]
    assert (int(difference["base"]) - int(difference["patched"])) % 4 == 0
    assert steps_in(found, difference) <= 3

    scenario = tmp_path / "test_found.py"
    scenario.write_text((found.out / difference["reproducer"]).read_text())
    again = run(patch, "--scenarios", scenario, "-k", "test_found")
    assert again.status == 1 and "tap tx_bytes" in again.failures[0]["message"], again.said

    claims = tmp_path / "claims.yaml"
    claims.write_text("differs: [{observation: tap tx_bytes, reason: Tags are not counted.}]")
    accepted = run(patch, *TUN_ONLY, "--claims", claims)
    assert accepted.status == 0 and "Tags are not counted." in accepted.said, accepted.said


UNUSUAL_BACKENDS = """
import pytest
from netvet.sequences.play import replay
from netvet.sequences.steps import step

@pytest.mark.counted
@pytest.mark.parametrize("kind", ["tun", "tap"])
@pytest.mark.parametrize("info", [False, True])
def test_own(guest, kind, info):
    steps = [step("add_tap", kind=kind, packet_info=info), step("add_vhost"), step("give_buffers")]
    replay(guest, [*steps, step("send", count=5), step("transmit", count=5)])
"""


def test_a_backend_that_vhost_net_is_not_made_for_raises_no_alarm(run, scenarios):
    done = run(*scenarios(UNUSUAL_BACKENDS))
    assert [trial["outcome"] for trial in done.result["trials"]] == ["passed"] * 4, done.said


SHORTENED_LATE = """
import pytest
from netvet.sequences.play import replay
from netvet.sequences.steps import step

SHORTEN = step("set_txqueuelen")
FAIL = step("fail_in", function="dev_qdisc_change_tx_queue_len")
IN_VAIN = {"refused": [FAIL, step("add_tap"), SHORTEN], "early": [SHORTEN, step("add_tap")]}

@pytest.mark.counted
@pytest.mark.parametrize("first", IN_VAIN)
def test_shorten(guest, first):
    # The stack holds in pfifo_fast what does not fit the ring, and Linux then miscounts it.
    flood = [step("send", count=400)] * 3
    replay(guest, [*IN_VAIN[first], *flood, step("set_clsact"), SHORTEN])
"""


def test_a_queue_that_shrinks_only_at_the_second_try_raises_no_alarm(run, tmp_path):
    (tmp_path / "test_shorten.py").write_text(SHORTENED_LATE)
    done = run("--scenarios", tmp_path / "test_shorten.py", "-k", "shorten", "--rounds", 1)
    assert [trial["outcome"] for trial in done.result["trials"]] == ["passed"] * 4, done.said


EVERY_PROGRAM = """
from itertools import product
import pytest
from netvet.sequences.bpf import XDP_ACTIONS, XDP_EDITS
from netvet.sequences.play import replay
from netvet.sequences.steps import step

@pytest.mark.counted
def test_own(guest):
    kinds = product(XDP_ACTIONS, ("none", *XDP_EDITS))
    steps = [step("add_tap"), *(step("set_xdp", action=a, edit=e) for a, e in kinds)]
    replay(guest, steps, {(n, "result of set_xdp", ""): "0, 0" for n in range(1, len(steps))})
    # 66 bytes are written.
    for edit, size in (("pop", 62), ("push", 70), ("trim", 58), ("pad", 74), ("mixed", 62)):
        steps = [step("add_tap"), step("set_xdp", edit=edit), step("write")]
        replay(guest, steps, {(2, "packets received by tap", "tap0"): f"1 of {size} bytes in all"})
"""


def test_each_xdp_program_loads_and_makes_its_edit(run, scenarios):
    done = run(*scenarios(EVERY_PROGRAM))
    assert [trial["outcome"] for trial in done.result["trials"]] == ["passed"], done.said


EVERY_VARIANT = """
import pytest
from netvet.sequences.play import replay
from netvet.sequences.qdisc_options import VARIANTS, options_of
from netvet.sequences.qdiscs import LEAVES, PARENTS
from netvet.sequences.steps import step

@pytest.mark.counted
def test_own(guest):
    for kind in (*LEAVES, *PARENTS):
        # The kernel has no estimator for a qdisc that only holds one for each queue.
        refused = "estimator" if kind.startswith("mq") else None
        variants = [n for n in range(VARIANTS + 1) if refused not in options_of(kind, 9, "slow", n)]
        usual = step("set_qdisc", device="veth0", kind=kind, rate="slow")
        steps = [usual.changed(variant=n) for n in variants]
        done = ", ".join("0000" if kind == "htb" else "0")
        expected = {(n, "result of set_qdisc", ""): done for n in range(1, len(steps) + 1)}
        steps += [step(name, device="veth0") for name in ("spread", "set_departures")]
        expected[len(steps) - 1, "result of spread", ""] = "2 x 0"
        expected[len(steps), "result of set_departures", ""] = "2 x 0"
        replay(guest, [step("add_veth", queues=2), *steps], expected)
    refusals = {"a new sfq with limit 0x1": "EINVAL", "a new sfq with depth 0x1": "0"}
    expected = {(0, "result of misuse_qdisc", what): said for what, said in refusals.items()}
    replay(guest, [step("misuse_qdisc", kind="sfq", value=1)], expected)
"""


def test_the_kernel_takes_each_variant_of_each_qdisc(run, scenarios):
    done = run(*scenarios(EVERY_VARIANT))
    assert [trial["outcome"] for trial in done.result["trials"]] == ["passed"], done.said


@pytest.mark.extended
@pytest.mark.parametrize(
    ("bug", "sign"),
    [("14-netem-segment-backlog", "backlog"), ("17-tbf-early-return", "misuse_qdisc")],
)
def test_a_bug_behind_an_unusual_option_of_a_qdisc_fails(run, bug, sign):
    found = run(PLANTED / f"{bug}.patch", "-k", "sequences")
    assert found.status == 1, found.said
    assert sign in blamed(found)[0]["message"] + blamed(found)[0]["trace"]


@pytest.mark.extended
def test_a_writer_that_is_not_woken_is_a_difference(run):
    found = run(PLANTED / "19-tun-writer-sleeps-on.patch", "-k", "sequences and tun")
    assert (found.status, blamed(found)) == (3, []), found.said
    [difference] = found.result["differences"]
    assert (difference["base"], difference["patched"]) == ("nothing", "writable")


@pytest.mark.extended
def test_a_backlog_that_is_not_given_back_fails(run, edited):
    line = "\tqdisc_tree_reduce_backlog(sch, 0, prev_backlog - sch->qstats.backlog);\n"
    patch = edited(
        "net/sched/sch_fifo.c", line, line.replace("prev_backlog -", "0 * prev_backlog *")
    )
    found = run(patch, "-k", "sequences and qdisc")
    assert found.status == 1, found.said
    assert "backlog" in blamed(found)[0]["message"] and steps_in(found, blamed(found)[0]) <= 6


@pytest.mark.extended
def test_a_fault_on_an_error_path_is_found_by_failing_its_allocation(run, edited):
    check = "\trings = kmalloc_objs(*rings, n);\n\tif (!rings)\n"
    found = run(edited(TUN, check, check.replace("!rings", "WARN_ON(!rings)")), "-k", "sequences")
    assert found.status == 1, found.said
    [failure] = blamed(found)
    assert failure["kind"] == "kernel-fault" and "fail_in(" in failure["trace"]


@pytest.mark.extended
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_patch_that_only_shifts_the_clock_passes(run, plant, seed):
    nops = 'asm volatile(".rept 300; nop; .endr");'
    patch = plant("net/core/dev.c", "int __dev_queue_xmit(struct sk_buff", nops)
    found = run(patch, "-k", "sequences", "--seed", seed)
    assert (found.status, found.result["differences"]) == (0, []), found.said


@pytest.mark.extended
def test_a_page_that_an_error_path_does_not_free_fails(run, edited, tmp_path):
    put = "\t\tput_page(virt_to_head_page(xdp->data));\n"
    patch = edited(TUN, f"\tif (!skb) {{\n{put}", "\tif (!skb) {\n")
    found = run(patch, "-k", "sequences")
    assert found.status == 1, found.said
    [failure] = blamed(found)
    assert "memory is leaked" in failure["message"] and "fail_in(" in failure["trace"]

    scenario = tmp_path / "test_found.py"
    scenario.write_text((found.out / failure["reproducer"]).read_text())
    again = run(patch, "--scenarios", scenario, "-k", "test_found")
    assert again.status == 1 and "memory is leaked" in again.failures[0]["message"], again.said


@pytest.mark.extended
def test_a_kernel_that_lacks_newer_features_raises_no_alarm(run):
    done = run("--no-series", "-k", "sequences", "--rounds", 1, base="debian:6.12")
    assert [trial["outcome"] for trial in done.result["trials"]] == ["passed"] * 4, done.said
