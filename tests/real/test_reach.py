"""Reach on real kernels."""

import io
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest

from netvet.host.progress import Progress
from netvet.model.footprint import Watchlist
from netvet.model.request import KernelRequest, RunRequest
from netvet.plugin.guests import KernelUnderTest
from netvet.reach.binary import Binary
from netvet.runner.collect import collect
from netvet.runner.local import LocalRunner
from netvet.runner.suite import Suite
from netvet.validate.command import validate
from running import BASE
from standin import diff

pytestmark = pytest.mark.kernel
VETH = "drivers/net/veth.c"
VETH_XMIT = (VETH, "static netdev_tx_t veth_xmit(")
ONE_CASE = ("--case", "packet_cost path=veth", "--rounds", 1)


def marked(done):
    return [
        line for hunk in done.result["reach"]["diff"] for line in hunk["lines"] if line["state"]
    ]


@pytest.fixture
def edit(linux, tmp_path):
    """A patch file from (path, old, new) edits."""

    def edit(*edits):
        texts = {}
        for path, old, new in edits:
            text = texts.get(path) or linux.read(path).data.decode()
            assert old in text
            texts[path] = text.replace(old, new, 1)
        parts = (diff(path, linux.read(path).data.decode(), text) for path, text in texts.items())
        (tmp_path / "edit.patch").write_text("".join(parts))
        return tmp_path / "edit.patch"

    return edit


#: No packet is shorter than its Ethernet header, and a running device has a peer.
NO_CHECK = (
    VETH,
    "\tif (unlikely(!rcv) || !pskb_may_pull(skb, ETH_HLEN)) {\n"
    "\t\tkfree_skb(skb);\n\t\tgoto drop;\n\t}\n",
    "",
)


def test_a_function_that_no_scenario_calls_is_undecided_until_it_is_accepted(run, edit, tmp_path):
    patch = edit((VETH, "\t*timestamp = skb_hwtstamps(_ctx->skb)->hwtstamp;", "\t*timestamp = 1;"))
    done = run(patch, "--rounds", 1, "--quick")
    assert done.status == 3, done.said
    [reason] = done.result["undecided"]
    assert "veth_xdp_rx_timestamp" in reason
    assert {place["function"] for place in done.result["reach"]["not_run"]} == {
        "veth_xdp_rx_timestamp"
    }

    pasted = done.done.stdout[done.done.stdout.index("\nunrun:\n") :].partition("\n\n")[0]
    (tmp_path / "claims.yaml").write_text(pasted)
    done = run(patch, "--claims", tmp_path / "claims.yaml", *ONE_CASE)
    assert done.status == 0, done.said
    assert [entry["function"] for entry in done.result["reach"]["accepted"]] == [
        "veth_xdp_rx_timestamp"
    ]


@pytest.mark.extended
def test_removing_an_error_path_that_is_never_taken_is_undecided(run, edit):
    done = run(edit(NO_CHECK), "--rounds", 1, "--minutes", 0.3)
    assert done.status == 3, done.said
    assert ["veth_xmit" in reason for reason in done.result["undecided"]] == [True]
    assert {place["side"] for place in done.result["reach"]["not_run"]} == {"base"}


@pytest.mark.extended
def test_the_main_path_a_header_a_macro_and_init_code_all_run(run, edit):
    patch = edit(
        (
            VETH,
            "\tskb_tx_timestamp(skb);\n",
            "\tskb->mark++;\n\tskb_tx_timestamp(skb);\n\tskb->mark--;\n",
        ),
        (VETH, "#define VETH_RING_SIZE\t\t256", "#define VETH_RING_SIZE\t\t255"),
        (VETH, "\treturn rtnl_link_register(", "\tcond_resched();\n\treturn rtnl_link_register("),
        ("include/linux/ptr_ring.h", "\tsmp_wmb();\n", "\tsmp_wmb();\n\tcpu_relax();\n"),
    )
    done = run(patch, *ONE_CASE)
    reach = done.result["reach"]
    assert (reach["ran"], reach["not_run"]) == (reach["lines"], []), done.said
    cases = {line["function"]: line["cases"] for line in marked(done)}
    assert cases["veth_xmit"] == cases["__ptr_ring_produce"] == ["packet_cost path=veth"]
    assert cases["veth_init"] == ["boot"]
    assert any("VETH_RING_SIZE" in line["text"] for line in marked(done))
    assert f"{reach['lines']} of {reach['lines']} changed lines ran" in done.done.stdout
    assert f"SF:{VETH}" in (done.out / "reach.lcov").read_text()


def test_code_under_an_ifdef_that_is_off_is_not_compiled(run, plant):
    """No config can turn on another architecture's option."""
    done = run(plant(*VETH_XMIT, "\n#ifdef CONFIG_S390\n\tskb->mark++;\n#endif"), *ONE_CASE)
    assert done.status == 3, done.said
    assert any("`#ifdef CONFIG_S390` is off" in each for each in done.result["undecided"])


class AsIfOnKvm(LocalRunner):
    """Its guests are emulated, but say that they are not, and show only what KVM would."""

    @contextmanager
    def rounds(self, suite, subjects, out, logs="logs"):
        hidden = [one if one.emulated else replace(one, watchlist=None) for one in subjects]
        with super().rounds(suite, hidden, out, logs) as rounds:
            yield SimpleNamespace(accel="kvm", host=rounds.host, run_round=rounds.run_round)


def test_guests_on_kvm_get_one_more_pass(plant, tmp_path, monkeypatch, progress):
    monkeypatch.setattr("netvet.runner.choice.LocalRunner", AsIfOnKvm)
    kernels = KernelRequest([str(plant(*VETH_XMIT, "skb->mark++;"))], BASE, accel="tcg")
    request = RunRequest(kernels, "veth_reconfigure and unequal", rounds=1, out=tmp_path / "out")
    result, out = validate(request, progress)
    assert (result.reach.lines, result.reach.ran, len(result.trials)) == (1, 1, 2)
    assert (out / "logs/reach/round-1-patched").is_dir()


@pytest.mark.extended
def test_fail_fast_spares_guests_on_kvm_that_pass(plant, tmp_path, monkeypatch, progress):
    monkeypatch.setattr("netvet.runner.choice.LocalRunner", AsIfOnKvm)
    kernels = KernelRequest([str(plant(*VETH_XMIT, "WARN_ON(skb->len);"))], BASE, accel="tcg")
    request = RunRequest(kernels, "packet_cost and veth", fail_fast=True, out=tmp_path / "out")
    result, out = validate(request, progress)
    assert result.verdict == "fail"
    assert "--fail-fast" in result.reach.unknown
    assert not (out / "logs/reach").exists()


_TAP = "tun_net_xmit tun_do_read"
_VETH_RING = "veth_xmit veth_poll"
_FQ_CODEL = "fq_codel_enqueue fq_codel_dequeue"
#: Words of a case's label -> the functions that its description promises, on stock 7.2.
RUNS = {
    "tap_flood": _TAP,
    "tap_shaping": f"{_TAP} tun_get_user",
    "tap_reconfigure": _TAP,
    "tap_reconfigure action=detach": "__tun_detach tun_attach",
    "tap_reconfigure action=resize": "dev_qdisc_change_tx_queue_len",
    "tap_reconfigure action=qdisc": "sfq_init dev_graft_qdisc",
    "tap_reconfigure action=link": "tun_net_close",
    "vhost_xdp_drop": "tun_net_xmit handle_rx tun_recvmsg",
    "vhost_tcp": "handle_rx handle_tx tun_sendmsg tcp_sendmsg",
    "vhost_tx": "handle_tx tun_sendmsg",
    "vhost_tx iommu=true": "vhost_chr_write_iter",
    "veth_latency": f"{_VETH_RING} ipt_do_table",
    "veth_latency qdisc=fq_codel": _FQ_CODEL,
    "veth_latency qdisc=sfq": "sfq_enqueue sfq_dequeue",
    "veth_reorder": f"{_VETH_RING} pfifo_enqueue tcp_gso_segment",
    "veth_reconfigure": _VETH_RING,
    "veth_reconfigure action=qdisc": "fq_codel_init sfq_init",
    "veth_reconfigure action=gro": "veth_set_features",
    "veth_reconfigure action=xdp": "veth_xdp",
    "veth_reconfigure action=unequal": "veth_set_channels",
    "veth_reconfigure action=channels": "veth_set_channels",
    "veth_reconfigure action=delete": "veth_dellink",
    "veth_drain": "veth_xmit veth_set_features veth_napi_del_range",
    "veth_tx_timeout": f"{_VETH_RING} napi_watchdog",
    "packet_cost path=veth": f"{_VETH_RING} veth_xdp",
    "packet_cost path=tap": _TAP,
    "packet_cost path=qdisc": "sch_direct_xmit dummy_xmit",
    "packet_cost path=shaped": "fq_codel_enqueue fq_codel_peek tbf_enqueue dummy_xmit",
    "packet_cost path=backlog": "fq_codel_enqueue qdisc_watchdog_schedule_range_ns",
    "packet_cost path=redirect": f"{_VETH_RING} xdp_do_redirect veth_ndo_xdp_xmit",
    "packet_cost path=write": "tun_get_user",
    "packet_cost path=vhost_rx": "tun_net_xmit handle_rx tun_recvmsg",
    "packet_cost path=vhost_tx": "handle_tx tun_sendmsg",
    "packet_cost path=veth_tcp": f"{_VETH_RING} tcp_gso_segment tcp_gro_receive",
    "packet_cost path=tap_tcp": f"{_TAP} tun_get_user tcp_sendmsg",
    "packet_cost path=veth_stopping": f"{_VETH_RING} pfifo_enqueue netif_tx_wake_queue",
    "packet_cost path=tap_stopping": _TAP,
    "packet_cost path=vhost_stopping": "tun_net_xmit handle_rx",
    "packet_sharing path=tap": _TAP,
    "packet_sharing path=veth": _VETH_RING,
    "packet_sharing path=vhost": "tun_net_xmit handle_rx",
    "races path=veth": _VETH_RING,
    "races path=tap": _TAP,
    "sequences area=tun": f"{_TAP} tun_get_user tun_napi_poll __tun_detach",
    "sequences area=veth": f"{_VETH_RING} veth_xdp veth_set_channels",
    "sequences area=vhost": "handle_rx handle_tx vhost_net_release",
    "sequences area=qdisc": "htb_enqueue tbf_change cake_enqueue mqprio_init",
}
#: Only the nested guest has such a card, and its kernel has the same addresses.
NESTED_ONLY = "virtnet_poll"


@pytest.mark.extended
def test_every_scenario_runs_what_its_description_says(kernel, tmp_path):
    binary = Binary(kernel.vmlinux)
    names = {NESTED_ONLY, *" ".join(RUNS.values()).split()}
    assert [name for name in names if not binary.named(name)] == []
    entries = {symbol.address: name for name in names for symbol in binary.named(name)}
    senders = (*binary.named("veth_xmit"), *binary.named("tun_net_xmit"))
    spans = {name: range(address, address + size) for address, size, name in senders}
    watchlist = Watchlist(binary.symbols[0].address, tuple(sorted(entries)), spans)
    cases = [one.case for one in collect(Suite(), None)]
    runner = LocalRunner("qemu", "tcg", Progress(io.StringIO()))
    with runner.rounds(
        Suite(), [KernelUnderTest("base", kernel, kernel, watchlist)], tmp_path
    ) as rounds:
        trials = rounds.run_round(cases, 1)
    assert all(trial.facts["pauses"] >= 10 for trial in trials if trial.scenario == "races")
    missed = {}
    for trial in trials:
        ran = {entries[address] for address in trial.footprint.in_case & entries.keys()}
        words = set(trial.label.split())
        promised = " ".join(RUNS[key] for key in RUNS if words >= set(key.split())).split()
        assert promised, f"say in RUNS what {trial.label} runs"
        assert NESTED_ONLY not in ran
        missed[trial.label] = set(promised) - ran
    assert {label: names for label, names in missed.items() if names} == {}
