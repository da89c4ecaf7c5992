import dataclasses
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pexpect
import pytest

from netvet.errors import MachineError
from netvet.host.arch import host_arch
from netvet.vm import boot, qemu
from netvet.vm.boot import Hypervisor, choose_accel
from netvet.vm.errors import CommandFailed, Stall
from running import BASE, NETVET, Background, netvet

pytestmark = pytest.mark.kernel
QEMU = Hypervisor("qemu", "tcg")
SHELL = ["shell", "--base", BASE, "--accel", "tcg"]


@pytest.fixture(scope="module")
def guest(kernel, tmp_path_factory):
    with QEMU.boot(kernel, tmp_path_factory.mktemp("guest")) as guest:
        yield guest


def test_arguments_stay_words_and_failure_raises(guest):
    assert guest.run("echo", "a  b; $(id)", "é").stdout == "a  b; $(id) é\n"
    with pytest.raises(CommandFailed, match="status 7: why"):
        guest.run("sh", "-c", "echo why >&2; exit 7")
    assert guest.run("no-such-program", check=False).status == 127


def test_much_data_passes_both_ways(guest):
    data = os.urandom(3 << 20)
    guest.write("/tmp/data", data)
    assert guest.read_bytes("/tmp/data") == data


def test_the_console_loses_nothing_while_the_host_is_late(guest, monkeypatch):
    scan = guest.console._scan
    monkeypatch.setattr(guest.console, "_scan", lambda lines: (time.sleep(0.5), scan(lines)))
    text = "".join(f"{number:04} " for number in range(160))
    for _ in range(4):
        guest.write("/dev/kmsg", f"<2>{text}\n")
    guest.verify()
    assert guest.console.recent.count(text) == 4


def test_a_command_times_out_and_the_guest_goes_on(guest):
    with pytest.raises(Stall, match="did not end within"):
        guest.run("sleep", 600, timeout=0.5)
    with guest.start("cat") as job:
        assert job.ask('{"alive": true}') == {"alive": True}
    assert not job.running


def test_a_namespace_has_its_own_devices(guest):
    with guest.namespace("other") as other:
        other.run("ip", "link", "add", "only-here", "type", "dummy")
        assert other.run("ls", "/sys/class/net").stdout.split() == ["lo", "only-here"]
        assert "only-here" not in guest.read("/proc/net/dev")


def test_no_way_out_and_no_sight_of_home(guest):
    assert {link["ifname"] for link in guest.json("ip", "-j", "link")} <= {"lo", "dummy0"}
    assert guest.run("ls", "-A", Path.home(), check=False).stdout == ""
    shared = [line.split() for line in guest.read("/proc/mounts").splitlines() if " 9p " in line]
    assert [(mount[1], mount[3][:3]) for mount in shared] == [("/usr", "ro,")]
    guest.run("mount", "-o", "remount,rw", "/usr", check=False)
    assert guest.run("touch", "/usr/netvet-was-here", check=False).status


def test_ipv6_works(guest):
    assert "1 received" in guest.run("ping", "-c1", "::1").stdout


def test_a_boot_without_fine_timers_is_made_again(kernel, tmp_path, monkeypatch):
    usual, extra = qemu.kernel_arguments, iter(["highres=off"])
    monkeypatch.setattr(qemu, "kernel_arguments", lambda m: [*usual(m), *extra])
    with QEMU.boot(kernel, tmp_path) as guest:
        assert "highres" not in guest.read("/proc/cmdline")
    assert "highres=off" in (tmp_path / "console.log").read_text()


def test_the_wrong_kernel_is_noticed(kernel, tmp_path):
    with pytest.raises(MachineError, match="not running the kernel"):
        QEMU.boot(dataclasses.replace(kernel, build_id="ab" * 20), tmp_path)


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already run without privilege")
def test_a_guest_boots_without_root(kernel, tmp_path, monkeypatch):
    qemu = host_arch().qemu
    # A user can read their own cache and their own netvet's open files, where the plugins are.
    # These two let nobody read root's. They give no device, mount or network.
    rights = "+dac_read_search,+sys_ptrace"
    drop = "--reuid=nobody --regid=nogroup --clear-groups"
    keep = f"--inh-caps={rights} --ambient-caps={rights}"
    (tmp_path / qemu).write_text(
        f'#!/bin/sh\nexec setpriv {drop} {keep} {shutil.which(qemu)} "$@"\n'
    )
    (tmp_path / qemu).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with QEMU.boot(kernel, tmp_path) as guest:
        assert guest.run("id", "-u").stdout == "0\n"
        subprocess.run(["pgrep", "-u", "nobody", "qemu-system"], check=True)


def test_kvm_that_opens_but_boots_nothing_is_not_used(kernel, tmp_path, monkeypatch, progress):
    silent = tmp_path / host_arch().qemu
    silent.write_text("#!/bin/sh\nexec sleep 600\n")
    silent.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(boot, "KVM_DEVICE", Path(os.devnull))
    accel, [note] = choose_accel("auto", kernel, tmp_path)
    assert (accel, "did not boot" in str(note)) == ("tcg", True)
    with pytest.raises(MachineError, match="cannot use KVM"):
        choose_accel("kvm", kernel, tmp_path)


def test_kvm_that_has_been_mended_is_used_again(kernel, tmp_path, monkeypatch):
    monkeypatch.setenv("NETVET_CACHE", str(tmp_path))
    monkeypatch.setattr(boot, "KVM_DEVICE", Path(os.devnull))
    failures = iter(["it broke"])
    monkeypatch.setattr(boot, "_kvm_failure", lambda *_: next(failures, None))
    choices = ("auto", "auto", "kvm", "auto")
    chosen = [choose_accel(choice, kernel, tmp_path)[0] for choice in choices]
    assert chosen == ["tcg", "tcg", "kvm", "kvm"]


@pytest.mark.usefixtures("kernel")
def test_shell_passes_streams_and_status():
    done = netvet(*SHELL, "--", "sh", "-c", "cat; uname -r; echo e >&2; exit 5", input="in\n")
    assert (done.returncode, done.stderr[-2:]) == (5, "e\n")
    assert done.stdout.startswith("in\n7.2.")


def test_the_same_command_boots_the_series_as_it_is_now(plant):
    for word in ("first", "first", "second"):
        series = plant("drivers/net/tun.c", "tun_init(void)", f'pr_info("planted {word}\\n");')
        assert f"planted {word}" in netvet(*SHELL, "--series", series, "--", "dmesg").stdout


@pytest.mark.usefixtures("kernel")
def test_shell_on_a_terminal():
    shell = pexpect.spawn(NETVET[0], NETVET[1:] + SHELL, timeout=300)
    shell.expect("# ")
    shell.sendline("test -t 0 && echo $((6 * 7)); exit 4")
    shell.expect("42")
    shell.expect(pexpect.EOF)
    assert shell.wait() == 4


@pytest.mark.usefixtures("kernel")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=str)
def test_a_stopped_run_leaves_no_qemu(tmp_path, number):
    run = Background("run", "--no-series", *SHELL[1:], "-k", "tap_flood", "--out", tmp_path)
    assert "Traceback" not in run.signal_when_running("qemu-system", number)
    assert not (tmp_path / "result.json").exists()
