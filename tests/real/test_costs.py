"""Where a cost lies, and how little a run need do to find it."""

from contextlib import ExitStack

import pytest

from netvet.host.process import Child
from standin import diff

pytestmark = pytest.mark.kernel
COST = ("packet_cost", "instructions_per_packet")
TUN, VETH, VHOST = "drivers/net/tun.c", "drivers/net/veth.c", "drivers/vhost/net.c"


@pytest.fixture
def slowed(linux, tmp_path):
    """A patch that spends so many instructions after each of some lines."""

    def slowed(name, *places):
        texts = {path: linux.read(path).data.decode() for path, _, _ in places}
        edited = dict(texts)
        for path, line, count in places:
            assert edited[path].count(line) == 1
            nops = f'asm volatile(".rept {count}; nop; .endr");\n'
            edited[path] = edited[path].replace(line, line + nops)
        (tmp_path / name).write_text("".join(diff(p, texts[p], edited[p]) for p in texts))
        return tmp_path / name

    return slowed


IN_XMIT = (VETH, "\tskb_tx_timestamp(skb);\n", 100)
IN_POLL = (VETH, "\txdp_set_return_frame_no_direct();\n", 40)


def moved(row):
    changes = {each["name"]: each["patched"] - each["base"] for each in row["functions"]}
    return {name: change for name, change in changes.items() if abs(change) > 2 and name[0] != "("}


def test_instructions_are_laid_on_their_functions_and_lines(run, slowed):
    done = run(slowed("v1.patch", IN_XMIT, IN_POLL), "--case", "packet_cost path=veth")
    assert done.status == 1, done.said
    row = done.row(*COST)
    assert moved(row) == pytest.approx({"veth_xmit": 100, "veth_poll": 40}, abs=2)
    for side in ("base", "patched"):
        shares = {each["name"]: each[side] for each in row["functions"]}
        assert sum(shares.values()) == pytest.approx(row[side]["median"], abs=0.01)
        assert abs(shares["(elsewhere)"]) < 10
    lines = [line for hunk in done.result["reach"]["diff"] for line in hunk["lines"]]
    added = [line["costs"]["packet_cost path=veth"] for line in lines if line["kind"] == "added"]
    assert added == pytest.approx([100, 40], abs=2)


def test_one_revision_is_compared_with_another(run, slowed):
    older, newer = slowed("v1.patch", IN_XMIT, IN_POLL), slowed("v2.patch", IN_POLL)
    done = run(newer, "--against", older, "--case", "packet_cost path=veth")
    assert (done.status, done.row(*COST)["change"]) == (0, "better"), done.said
    assert moved(done.row(*COST)) == pytest.approx({"veth_xmit": -100}, abs=2)


def test_each_patch_gets_its_own_cost(run, slowed):
    patches = slowed("1.patch", IN_XMIT), slowed("2.patch", IN_POLL)
    done = run(*patches, "--each-patch", "--case", "packet_cost path=veth")
    assert [moved(cost) for cost in done.result["patch_costs"]] == [
        pytest.approx({"veth_xmit": 100}, abs=2),
        pytest.approx({"veth_poll": 40}, abs=2),
    ], done.said


def test_quick_finds_a_cost_and_times_nothing(run, slowed):
    done = run(slowed("v1.patch", IN_XMIT, IN_POLL), "--quick", "--fail-fast")
    assert done.status == 1, done.said
    assert {trial["scenario"] for trial in done.result["trials"]} <= {COST[0], "veth_tx_timeout"}
    assert "--quick leaves these to the full run" in done.said


def test_a_case_that_cannot_meet_the_change_is_left_out_once_that_is_known(run, slowed):
    patch = slowed(
        "redirect.patch", (VETH, "\tmax_len = rcv->mtu + rcv->hard_header_len + VLAN_HLEN;\n", 1)
    )
    run(patch, "--quick")
    done = run(patch, "--quick")
    assert done.status == 0, done.said
    cases = {t["params"].get("path") for t in done.result["trials"] if t["scenario"] != "sequences"}
    assert cases == {"redirect"}


#: Each is 3% of its path.
LOSSES = {
    "vhost_rx": (VHOST, "\t\tsock_len += sock_hlen;\n", 109),
    "vhost_tx": (VHOST, "\t\t\terr = vhost_net_build_xdp(nvq, &msg.msg_iter);\n", 56),
    "write": (TUN, "\tgood_linear = SKB_MAX_HEAD(align);\n", 65),
    "veth_stopping": (VETH, "\t\tnetif_tx_stop_queue(txq);\n", 7400),
    "veth_tcp": ("net/ipv4/tcp_offload.c", "\tlen = skb_gro_len(skb);\n", 90),
}


@pytest.mark.extended
@pytest.mark.parametrize("path", LOSSES)
def test_a_loss_of_three_percent_fails_while_the_host_is_busy(run, slowed, path):
    """One loss to a series: once another has failed it, a noisy count gets no more rounds."""
    with ExitStack() as others:
        for _ in range(2):
            others.enter_context(Child(["sh", "-c", "while :; do :; done"]))
        done = run(slowed("loss.patch", LOSSES[path]), "--quick")
    assert done.status == 1, done.said
    assert path in {failure["params"]["path"] for failure in done.failures}, done.said
    assert done.row(*COST, path=path)["estimate"] == pytest.approx(1.03, abs=0.004)


@pytest.mark.parametrize(
    ("apart", "change"),
    [("", "worse"), pytest.param("__aligned(64)", "same", marks=pytest.mark.extended)],
)
def test_two_counters_in_one_cache_line_are_named(run, linux, tmp_path, apart, change):
    text = linux.read(TUN).data.decode()
    counters = f"static struct {{ volatile int in, out {apart}; }} seen __aligned(64);\n"
    reads = text.index("\tif (tun_is_xdp_frame(ptr)) {", text.index("static ssize_t tun_do_read("))
    sends = text.index("\tskb_tx_timestamp(skb);")
    top = text.index("struct tun_page {")
    pieces = [text[:top], counters, text[top:sends], "\tseen.in = 1;\n", text[sends:reads]]
    edited = "".join([*pieces, "\tseen.out = 1;\n", text[reads:]])
    (tmp_path / "seen.patch").write_text(diff(TUN, text, edited))
    done = run(tmp_path / "seen.patch", "--case", "packet_sharing path=tap")
    row = done.row("packet_sharing", "line_transfers_per_packet")
    assert (done.status, row["change"]) == (0, change), done.said
    named = {line for each in row["functions"] for line in each["lines"]}
    writes = {f"{TUN}:{n}" for n, line in enumerate(edited.split("\n"), 1) if "\tseen." in line}
    assert writes & named == (writes if change == "worse" else set())
