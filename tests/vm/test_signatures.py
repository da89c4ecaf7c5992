import subprocess
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netvet.vm import splats
from netvet.vm.decode import decode, undecoded
from netvet.vm.old_signatures import same_failure
from splat_texts import OLD_HUNG, fault, hung, sign, splat


def warn(place, function, stack, before=""):
    return splat(f"{before}WARNING: {place} at {function}+0x9/0x40, CPU#0: tc/88", stack)


def refcount(reason, stack):
    return warn("lib/refcount.c:30", "refcount_warn_saturate", stack, f"refcount_t: {reason}.\n")


def bug(function, stack):
    return splat(f"kernel BUG at net/core/skbuff.c:99!\nRIP: 0010:{function}+0x4/0x9", stack)


def lockup(function, stack):
    head = "watchdog: BUG: soft lockup - CPU#0 stuck for 12s! [tc:88]"
    return splat(f"{head}\nRIP: 0010:{function}+0x4/0x9", stack)


def lockdep(taken, held, function="htb_change", chain="sfq_init"):
    head = (
        "WARNING: possible circular locking dependency detected\n"
        f"ffff888001234560 ({taken}){{+.-.}}-{{3:3}}, at: {function}+0x4/0x9\n\n"
        f"ffff888001234a60 ({held}){{+.-.}}-{{3:3}}, at: tc_modify_qdisc+0x4/0x9\n\n"
        f"-> #1 ({held}){{+.-.}}-{{3:3}}:\n       {chain}+0x4/0x9\n"
    )
    return splat(head, f"dump_stack_lvl check_noncircular lock_acquire _raw_spin_lock {function}")


def arm64(function):
    head = "Unable to handle kernel paging request at virtual address ffff800012345678"
    frames = f" __memcpy+0x4/0x9 (P)\n {function}+0x4/0x9"
    return splat(f"{head}\npc : __memcpy+0x4/0x9\nlr : stale+0x4/0x9\nCall trace:\n{frames}")


WATCHDOG = "left0: NETDEV WATCHDOG: CPU: 0: transmit queue 2 timed out 6000 ms"
TICK = "rcu_dump_cpu_stacks rcu_sched_clock_irq __hrtimer_run_queues sysvec_apic_timer_interrupt"

#: The reports in a row are of one bug, and each row is of another.
BUGS = [
    [refcount("underflow; use", "htb_destroy"), refcount("underflow; use", "?x htb_destroy.cold")],
    [refcount("underflow; use", "sfq_destroy")],
    [refcount("saturated; leaking memory", "sfq_destroy")],
    [bug("skb_pull", "gre_rcv ip_rcv"), bug("skb_pull", "gre_rcv.isra.0 ip6_input")],
    [bug("skb_pull", "vxlan_rcv")],
    [bug("skb_segment", "vxlan_rcv")],
    [warn("net/a.c:1", "nat4_in", "x"), warn("net/a.c:75", "nat4_in.part.0", "y")],
    [warn("net/a.c:1", "nat6_in", "x")],
    [lockdep("&q->lock", "&sch->lock"), lockdep("&q->lock#2", "&sch->lock", chain="red_init")],
    [lockdep("&q->lock", "slock-AF_INET")],
    [lockdep("&q->lock", "slock-AF_INET6")],
    [lockdep("&q->lock", "&sch->lock", "red_change")],
    [
        hung("__schedule schedule napi_disable gre_stop"),
        hung("schedule msleep gre_stop", "kworker/u4:2") + hung("schedule vxlan_stop"),
    ],
    [hung("__schedule schedule napi_disable vxlan_stop")],
    [
        lockup("gro_cell_poll", "__napi_poll net_rx_action"),
        lockup("ip_rcv", "<IRQ> ?watchdog_timer_fn </IRQ> gro_receive gro_cell_poll __napi_poll"),
        splat("rcu: INFO: rcu_sched self-detected stall on CPU", f"{TICK} gro_cell_poll napi_poll"),
    ],
    [lockup("ip_rcv", "process_backlog __napi_poll net_rx_action")],
    [
        splat(f"BUG: scheduling while atomic: {task}/0x00000101", "__schedule_bug msleep gre_stop")
        for task in ("tc/88", "kworker/0:1H/12", "my prog/7")
    ],
    [splat("BUG: scheduling while atomic: tc/88/0x00000101", "__schedule_bug msleep sit_stop")],
    [splat(f"BUG: spinlock bad magic on CPU#0, {task}/5", "spin_bug gre_rcv") for task in "ab"],
    [splat(f"WARNING: {task}/5 still has locks held!", "dump_stack_lvl do_exit") for task in "ab"],
    [splat("BUG: KASAN: double-free in kfree+0x1/0x2", "kasan_report kfree gre_rcv")],
    [splat("BUG: KASAN: double-free in kfree+0x1/0x2", "kasan_report kfree sit_rcv")],
    [
        warn("kernel/time/timer.c:5", "add_timer", f"handle_softirqs {interrupted}")
        for interrupted in ("tcp_sendmsg", "udp_recvmsg")
    ],
    [arm64("gre_rcv")],
    [arm64("sit_rcv")],
    [splat(WATCHDOG), splat(WATCHDOG.replace("6000", "7")) + hung("schedule gre_stop")],
]


def test_one_signature_for_each_bug():
    signatures = [{sign(text) for text in reports} for reports in BUGS]
    assert [each for each in signatures if len(each) > 1] == []
    assert len(set.union(*signatures)) == len(BUGS)


@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(st.sampled_from(BUGS), st.integers(0, 600), st.text(max_size=30))
def test_a_report_that_is_cut_off_still_has_a_signature(reports, length, noise):
    headline = splats.FAULT.search(reports[0])[1]
    signature = splats.signature(headline, reports[0][:length] + noise)
    assert signature.partition(" (")[0] == sign(reports[0]).partition(" (")[0]


def leak(*functions):
    return "".join(
        "unreferenced object 0xffff888001234560 (size 8):\n  backtrace (crc 1):\n"
        f"    kmemleak_alloc+0x1/0x2\n    skb_clone+0x1/0x2\n    {function}+0x1/0x2\n"
        for function in functions
    )


def test_leaks_are_known_by_who_asked():
    assert splats.leak_signature(leak("sit_rcv", "gre_rcv", "sit_rcv")) == (
        "memory leak (gre_rcv, sit_rcv)"
    )


def compiled(folder, inline):
    """A program laid out and built like a kernel, and the frames of its call to `report`."""
    for name in ("include", "net", ".obj-default"):
        (folder / name).mkdir(parents=True)
    (folder / "include/put.h").write_text(
        "void report(void);\n"
        "static inline __attribute__((always_inline)) void put(void) { report(); }\n"
    )
    (folder / "net/gre.c").write_text(
        '#include "../include/put.h"\n'
        f"static inline __attribute__(({inline})) void gre_drop(void) {{ put(); }}\n"
        "int main(void) { gre_drop(); return 0; }\n"
        "void report(void) {}\n"
    )
    objects = folder / ".obj-default"
    flags = ["-g1", f"-fdebug-prefix-map={objects}=.", "-o", "vmlinux"]
    subprocess.run(["gcc", "-w", *flags, "../net/gre.c"], cwd=objects, check=True)
    code = subprocess.check_output(["objdump", "-d", objects / "vmlinux"], text=True)
    functions = [part.splitlines() for part in code.split("\n\n") if part.startswith("0")]
    for lines, following in pairwise(functions):
        for call, after in pairwise(lines):
            if call.endswith("<report>"):
                start, name = int(lines[0].split()[0], 16), lines[0].split()[1].strip("<>:")
                offset = int(after.split(":")[0], 16) - start
                size = int(following[0].split()[0], 16) - start
                text = splat(f"BUG: planted\nCall Trace:\n {name}+{offset:#x}/{size:#x}")
                return text, decode(text, objects / "vmlinux")
    raise AssertionError(code)


def test_a_decoded_signature_outlasts_inlining(tmp_path):
    plain, decoded = compiled(tmp_path / "one", "always_inline")
    assert (
        "(put at include/put.h:2, inlined in gre_drop at net/gre.c:2, "
        "inlined in main at net/gre.c:3)\n"
    ) in decoded
    assert undecoded(decoded) == plain
    apart = compiled(tmp_path / "other", "noinline")[1]
    assert sign(decoded) == sign(apart) == "BUG: planted (gre_drop)"
    assert same_failure(fault(plain, "BUG: planted"), fault(decoded))


GRE, SIT = hung("schedule gre_stop"), hung("schedule sit_stop")
KASAN = splat("BUG: KASAN: use-after-free in gre_rcv+0x1/0x2", "kasan_report gre_rcv")
ATOMIC = splat("BUG: scheduling while atomic: tc/88/0x00000101", "schedule gre_stop")


@pytest.mark.parametrize(
    ("signature", "trace", "tonight", "same"),
    [
        (OLD_HUNG, GRE, hung("schedule gre_stop", "ip"), True),
        (OLD_HUNG, GRE, SIT, False),
        (OLD_HUNG, hung(""), SIT, True),
        (OLD_HUNG, hung("schedule"), SIT, True),
        (OLD_HUNG, "", SIT, True),
        (OLD_HUNG, "", KASAN, False),
        ("BUG: scheduling while atomic: tc//", ATOMIC, ATOMIC.replace("tc/", "ip/"), True),
        (
            "BUG: KASAN: use-after-free in gre_rcv",
            KASAN.replace("/0x2\n", "/0x2 (net/gre.h:4, inlined at net/gre.c:9)\n"),
            KASAN,
            True,
        ),
        (
            "left: NETDEV WATCHDOG: CPU: : transmit queue  timed out  ms",
            *[splat(WATCHDOG)] * 2,
            True,
        ),
    ],
)
def test_a_fault_under_an_old_signature(signature, trace, tonight, same):
    assert same_failure(fault(trace, signature), fault(tonight)) == same


def test_an_old_leak_and_another_guests_fault():
    old = fault(leak("gre_rcv"), "kmemleak in skb_clone")
    for function, same in (("gre_rcv", True), ("sit_rcv", False)):
        new = fault(leak(function), splats.leak_signature(leak(function)))
        assert same_failure(old, new) == same
    nested = fault(GRE).model_copy(update={"signature": f"nested guest: {sign(GRE)}"})
    assert not same_failure(fault(GRE, OLD_HUNG), nested)
