"""Each detector, proved with a patch that breaks a real kernel."""

import shutil
from contextlib import ExitStack

import pytest

from netvet.host.arch import host_arch
from netvet.host.process import Child
from netvet.host.progress import Progress
from netvet.kernel.config import load_config
from netvet.kernel.options import OptionFinder
from netvet.kernel.tree import Blob
from standin import diff

pytestmark = pytest.mark.kernel
TUN_XMIT = ("drivers/net/tun.c", "static netdev_tx_t tun_net_xmit(")
TUN_INIT = ("drivers/net/tun.c", "static int __init tun_init(")
VETH_XMIT = ("drivers/net/veth.c", "static netdev_tx_t veth_xmit(")
ONE_FLOOD = ("-k", "tap_flood and noqueue and threads1")


def only_failure(run):
    assert run.status == 1, run.said
    [failure] = run.failures
    assert failure["blame"] == "series"
    assert "<failure" in (run.out / "junit.xml").read_text()
    return failure


def test_a_conflict(run, plant):
    patch = plant(*TUN_XMIT, "barrier();")
    patch.write_text(patch.read_text().replace("rcu_read_lock", "no_such_line"))
    failure = only_failure(run(patch))
    assert (failure["kind"], failure["patch"]) == ("conflict", 1)
    assert "drivers/net/tun.c, hunk 1" in failure["message"]


def test_a_compile_error(run, plant):
    failed = run(plant(*TUN_XMIT, "first_mistake++; second_mistake++;"))
    failure = only_failure(failed)
    assert (failure["kind"], failure["patch"]) == ("build", 1)
    assert "error: 'first_mistake' undeclared" in failure["message"]
    assert "first_mistake" in failed.done.stdout


def test_a_panic_at_boot(run, plant):
    failure = only_failure(run(plant(*TUN_INIT, 'panic("planted");'), *ONE_FLOOD))
    assert failure["kind"] == "kernel-fault"
    assert "not syncing: planted" in failure["message"]
    assert "tun_init" in failure["trace"]


def test_a_warning_under_load(run, plant):
    failure = only_failure(run(plant(*TUN_XMIT, "WARN_ON_ONCE(len == 64);"), *ONE_FLOOD))
    assert (failure["kind"], failure["scenario"]) == ("kernel-fault", "tap_flood")
    assert "tun_net_xmit" in failure["message"]
    assert "pktgen_thread_worker" in failure["trace"]


@pytest.mark.extended
def test_a_hung_task_is_known_by_its_stack(run, plant, tmp_path):
    sleep = "schedule_timeout_uninterruptible(600 * HZ);"
    patch = plant("drivers/net/tun.c", "static int tun_chr_open(", sleep)
    opens = 'guest.run("sh", "-c", ": < /dev/net/tun", timeout=90)'
    (tmp_path / "test_own.py").write_text(f"def test_own(guest):\n    {opens}\n")
    done = run(patch, "--scenarios", tmp_path / "test_own.py", "-k", "own")
    assert "tun_chr_open at drivers/net/tun.c:" in only_failure(done)["trace"]
    [signature] = {t["signature"] for t in done.result["trials"] if t["side"] == "patched"}
    assert signature.endswith("(tun_chr_open)")


@pytest.mark.extended
def test_a_guest_that_hangs_without_a_word(run, plant):
    hang = "smp_send_stop(); local_irq_disable(); while (READ_ONCE(dev)) cpu_relax();"
    failure = only_failure(run(plant(*TUN_XMIT, hang), *ONE_FLOOD))
    assert failure["kind"] == "stall"
    assert "hangs" in failure["message"]
    assert "CPU#1" in failure["trace"]


@pytest.mark.parametrize(
    ("count", "busy_cores"),
    [
        (50, 0),
        *(
            pytest.param(*case, marks=pytest.mark.extended)
            for case in ((500, 0), (50, 2), (500, 2))
        ),
    ],
)
def test_extra_instructions_are_counted_and_fail(run, plant, count, busy_cores):
    nops = f'asm volatile(".rept {count}; nop; .endr");'
    with ExitStack() as others:
        for _ in range(busy_cores):
            others.enter_context(Child(["sh", "-c", "while :; do :; done"]))
        cases = ("--case", "packet_cost path=veth", "--case", "packet_cost path=tap")
        failed = run(plant(*VETH_XMIT, nops), *cases)
    failure = only_failure(failed)
    assert (failure["kind"], failure["params"]) == ("regression", {"path": "veth"})
    base, patched = failed.medians("packet_cost", "instructions_per_packet", path="veth")
    assert patched - base == pytest.approx(count, abs=5)
    assert failed.row("packet_cost", "instructions_per_packet", path="tap")["change"] == "same"


def test_instructions_in_fq_codel_are_counted_where_it_queues(run, plant):
    enqueue = ("net/sched/sch_fq_codel.c", "static int fq_codel_enqueue(")
    cases = "packet_cost and (shaped or backlog)"
    failed = run(plant(*enqueue, 'asm volatile(".rept 70; nop; .endr");'), "-k", cases)
    assert failed.status == 1, failed.said
    for path in ("shaped", "backlog"):
        base, patched = failed.medians("packet_cost", "instructions_per_packet", path=path)
        assert patched - base == pytest.approx(70, abs=5)


def waking_too_soon(text):
    """The reader is woken before the queue is stopped, and may be done by then."""
    stop, wake = "\t\tnetif_tx_stop_queue(txq);\n", "\t\t__veth_xdp_flush(rq);\n"
    before, _, after = text.partition(stop)
    return before + wake + stop + after.replace(wake, "", 1)


def test_a_wake_up_that_is_lost_in_a_narrow_window_is_a_stall(run, linux, tmp_path):
    text = linux.read(VETH_XMIT[0]).data.decode()
    (tmp_path / "race.patch").write_text(diff(VETH_XMIT[0], text, waking_too_soon(text)))
    failure = only_failure(run(tmp_path / "race.patch", "--case", "races path=veth"))
    assert (failure["kind"], failure["scenario"]) == ("stall", "races")


@pytest.mark.extended
def test_a_race_that_a_later_patch_mends_is_laid_on_its_own_patch(run, linux, tmp_path):
    text = linux.read(VETH_XMIT[0]).data.decode()
    racy, mended = waking_too_soon(text), text.replace('"veth"', '"veth" ""', 1)
    (folder := tmp_path / "series").mkdir()
    (folder / "1.patch").write_text(diff(VETH_XMIT[0], text, racy))
    (folder / "2.patch").write_text(diff(VETH_XMIT[0], racy, mended))
    failure = only_failure(run(folder, "--each-patch", "--case", "races path=veth"))
    assert (failure["kind"], failure["patch"]) == ("stall", 1)


def test_a_reverted_patch_leaves_nothing_behind(builder, kernel, linux, tmp_path):
    """Each overlay is new to the cache, so both kernels are really built, one after the other."""
    fresh = {"Documentation/unique": Blob(str(tmp_path.stat().st_ctime_ns).encode())}
    veth = linux.read(VETH_XMIT[0]).data.replace(b'"veth"', b'"htev"')
    unused = {"drivers/net/macvlan.c": Blob(b"/* not in the config */\n")}
    patched = builder.patched(fresh | unused | {VETH_XMIT[0]: Blob(veth)})
    reverted = builder.patched(fresh)
    try:
        assert patched.build_id != kernel.build_id
        assert patched.not_compiled == {"drivers/net/macvlan.c": "CONFIG_MACVLAN"}
        assert reverted.image.read_bytes() == kernel.image.read_bytes()
        assert reverted.build_log.read_text().count("  CC ") < 30
    finally:
        shutil.rmtree(patched.folder)
        shutil.rmtree(reverted.folder)


@pytest.mark.extended
def test_an_option_that_the_series_adds_is_turned_on(run, linux, plant, tmp_path):
    patch = plant(*TUN_INIT, 'if (IS_ENABLED(CONFIG_PLANTED)) panic("planted");')
    kconfig = linux.read("drivers/net/Kconfig").data.decode()
    option = 'config PLANTED\n\tbool "planted"\n'
    patch.write_text(patch.read_text() + diff("drivers/net/Kconfig", kconfig, kconfig + option))
    assert "planted" in only_failure(run(patch, *ONE_FLOOD))["message"]
    (tmp_path / "off.config").write_text("CONFIG_PLANTED=n\n")
    off = run(patch, *ONE_FLOOD, "--rounds", 1, "--kconfig", tmp_path / "off.config")
    assert off.status == 3 and "CONFIG_PLANTED, which is off" in off.result["summary"]


@pytest.mark.extended
def test_a_file_that_the_config_leaves_out_is_compiled_and_tested(run, plant):
    patch = plant("drivers/net/macvtap.c", "static int __init macvtap_init(", 'panic("planted");')
    done = run(patch, *ONE_FLOOD)
    assert "planted" in only_failure(done)["message"]
    assert "both kernels have CONFIG_MACVTAP, CONFIG_MACVLAN on" in " ".join(done.result["notes"])
    assert "CONFIG_MACVTAP=y" in (done.out / "base.config").read_text()


@pytest.mark.parametrize(
    ("asked", "found"),
    [
        ("NET_SCH_RED", "NET_SCH_RED"),
        ("NET_EMATCH_CMP", "NET_EMATCH_CMP NET_EMATCH"),
        ("TAP", "TAP MACVTAP MACVLAN"),  # It has no prompt.
        ("NO_SUCH_OPTION", ""),
        ("MODULES", ""),
    ],
)
def test_what_an_option_needs_is_found(linux, kernel, asked, found):
    finder = OptionFinder(linux, load_config(host_arch()), host_arch(), Progress())
    assert list(finder.enabling([f"CONFIG_{asked}"], {})) == [f"CONFIG_{n}" for n in found.split()]


SEEDED = """
def test_seeded(pauses, record):
    record.fact("seed", pauses.seed)
"""


@pytest.mark.extended
def test_the_seed_of_a_run_is_that_of_its_pauses(run, plant, tmp_path):
    (tmp_path / "test_seeded.py").write_text(SEEDED)
    patch = plant(*VETH_XMIT, 'asm volatile("nop");')
    done = run(patch, "--scenarios", tmp_path / "test_seeded.py", "-k", "seeded", "--seed", 7)
    assert {trial["facts"]["seed"] for trial in done.result["trials"]} == {7}, done.said
