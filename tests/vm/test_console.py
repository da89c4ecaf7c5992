import socket
import threading

import pytest

from netvet.vm import splats
from netvet.vm.console import Console
from netvet.vm.errors import KernelFault


def watch(tmp_path, *chunks):
    ours, theirs = socket.socketpair()
    console = Console(ours, tmp_path / "console.log", lambda: None)
    with theirs:
        for chunk in chunks:
            theirs.sendall(chunk)
    console.wait_for_end()
    console.close()
    assert (tmp_path / "console.log").read_bytes() == b"".join(chunks)
    console.check("guest")


@pytest.mark.parametrize(
    "line",
    [
        "Kernel panic - not syncing: planted",
        "Oops: general protection fault, probably for non-canonical address",
        "kernel BUG at lib/dynamic_queue_limits.c:99!",
        "BUG: KASAN: slab-use-after-free in tun_net_xmit+0x1/0x2",
        "UBSAN: shift-out-of-bounds in drivers/net/tun.c:1:2",
        "WARNING: CPU: 1 PID: 5 at drivers/net/tun.c:7 tun_net_xmit+0x1/0x2",
        "WARNING: drivers/net/tun.c:7 at tun_net_xmit+0x1/0x2, CPU#0: ping/5",
        "watchdog: BUG: soft lockup - CPU#1 stuck for 11s! [ping:5]",
        "rcu: INFO: rcu_sched self-detected stall on CPU",
        "INFO: task ip:5 blocked in I/O wait for more than 20 seconds.",
        "veth veth0: NETDEV WATCHDOG: CPU: 0: transmit queue 1 timed out 10240 ms",
        "unregister_netdevice: waiting for veth0 to become free. Usage count = 2",
        "Virtual device left0 asks to queue packet!",
        "bpf: recursion limit reached on datapath, buggy bpf program?",
        "Internal error: Oops: 0000000096000004 [#1] SMP",
    ],
)
def test_a_fault_is_found_with_its_trace_however_it_is_cut_up(tmp_path, line):
    text = f"\xff noise\r\n[    3.141592] {line}\r\n[    3.2]  caller+0x1/0x2\r\n".encode("latin-1")
    with pytest.raises(KernelFault) as fault:
        watch(tmp_path, text[:25], text[25:30], text[30:])
    assert str(fault.value) == f"guest: {line}"
    assert "caller+0x1" in fault.value.trace


def test_a_pause_within_a_stack_does_not_cut_it_short(tmp_path):
    ours, theirs = socket.socketpair()
    arrived = threading.Event()
    console = Console(ours, tmp_path / "console.log", arrived.set, slowness=100)
    rest = b"[ 1.1]  sfq_reset+0x1/0x2\n[ 1.1]  </TASK>\n[ 1.1] ---[ end trace 0 ]---\n"
    with theirs, pytest.raises(KernelFault) as fault:
        theirs.sendall(b"[ 1.0] BUG: scheduling while atomic: tc/9/0x2\n[ 1.0] Call Trace:\n")
        arrived.wait()
        console.last_output -= 3
        threading.Timer(0.3, theirs.sendall, [rest]).start()
        console.check("guest")
    console.close()
    assert fault.value.signature == "guest: BUG: scheduling while atomic (sfq_reset)"


def test_harmless_lines_are_no_fault(tmp_path):
    watch(
        tmp_path,
        b"[    0.1] Spectre V2 : WARNING: Unprivileged eBPF is enabled\n",
        b"[    0.2] [Firmware Bug]: TSC doesn't count with P0 frequency!\n",
        b"WARNING: a program said this\n",
    )


def test_a_signature_outlasts_moved_lines_but_tells_functions_apart():
    def of(line, function, task):
        return splats.signature(
            f"WARNING: net/x.c:{line} at {function}+0x{line}/0x90, CPU#0: {task}"
        )

    assert of(10, "send", "ping/5") == of(25, "send", "ip/77") != of(10, "poll", "ping/5")


def test_only_some_taints_are_faults():
    assert splats.taint_faults(1 | 4 | 1024 | 4096 | 8192 | 262144) == []
    assert splats.taint_faults(512 | 128 | 4096) == ["an oops", "a warning"]
