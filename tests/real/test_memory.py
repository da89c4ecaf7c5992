"""What is kept of a real base, and how many guests run at once."""

import sys
import time

import pytest

import running
from running import BASE, Background
from standin import diff

pytestmark = pytest.mark.kernel

VETH, LINE = "drivers/net/veth.c", "\tskb_tx_timestamp(skb);\n"


def test_the_base_is_recalled_with_its_reach_but_not_to_blame_a_series(run, linux, tmp_path):
    def quick(line):
        text = linux.read(VETH).data.decode()
        assert text.count(LINE) == 1
        (tmp_path / "edit.patch").write_text(diff(VETH, text, text.replace(LINE, line)))
        done = run(tmp_path / "edit.patch", "--quick")
        return done, [trial for trial in done.result["trials"] if trial["side"] == "base"]

    for _ in range(2):
        done, on_base = quick("")  # A line that is removed must be seen to run on the base.
        assert done.status == 0, done.said
    assert any(trial["recalled"] for trial in on_base if trial["scenario"] == "packet_cost")
    assert on_base[-1]["facts"]["recalled"] >= 20
    assert done.result["reach"]["ran"] == done.result["reach"]["lines"] > 0

    done, on_base = quick(LINE + '\tasm volatile(".rept 100\\nnop\\n.endr");\n')
    assert (done.status, done.failures[0]["kind"]) == (1, "regression"), done.said
    blamed = [trial for trial in on_base if trial["params"] == done.failures[0]["params"]]
    assert blamed and not any(trial["recalled"] for trial in blamed)


def test_with_memory_for_one_guest_only_one_runs(plant, tmp_path, monkeypatch):
    (tmp_path / "meminfo").write_text("MemAvailable: 2000000 kB\n")
    start = f"""if True:
        from netvet.cli.main import main
        from netvet.host import memory
        memory.PROC = memory.Path({str(tmp_path)!r})
        main()
    """
    monkeypatch.setattr(running, "NETVET", [sys.executable, "-c", start])
    patch = plant(VETH, "netdev_tx_t veth_xmit(", 'asm volatile("nop");')
    where = ("--base", BASE, "--accel", "tcg", "--out", tmp_path / "out")
    run, most = Background("run", patch, "--quick", "--seed", 17, *where), 0
    while run.process.poll() is None:
        most = max(most, sum(name.startswith("qemu-system") for name in run.programs()))
        time.sleep(0.05)
    assert (run.process.returncode, most) == (0, 1), run.process.communicate()[0]


@pytest.mark.extended
def test_a_case_with_a_nested_guest_is_chosen_by_its_own_traffic_and_the_guests_start(run, plant):
    def nested(path, function):
        done = run(plant(path, function, 'asm volatile("nop");'))
        assert done.status == 0, done.said
        return {trial["scenario"] for trial in done.result["trials"] if trial.get("nested_accel")}

    everything = {"vhost_tcp", "vhost_tx", "vhost_xdp_drop"}
    assert nested("drivers/vhost/net.c", "static int vhost_net_open(") == everything
    assert nested("drivers/net/tun.c", "netdev_tx_t tun_net_xmit(") == everything - {"vhost_tx"}
