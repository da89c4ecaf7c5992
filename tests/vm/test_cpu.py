"""Hosts whose programs need more than the first x86-64 CPUs had."""

import subprocess
from functools import partial

import pytest

from netvet.errors import MachineError
from netvet.host.arch import X86_64, host_arch
from netvet.host.progress import Progress
from netvet.kernel.bases import open_base
from netvet.kernel.build import Builder
from netvet.kernel.config import load_config
from netvet.net.vhost import VhostTap
from netvet.vm.boot import Hypervisor
from netvet.vm.cpu import emulated_cpu
from running import BASE

pytestmark = pytest.mark.skipif(host_arch() is not X86_64, reason="the levels are x86-64's")


def built_for(level, folder):
    """The loader refuses to start it on a CPU of a lower level."""
    command = ["gcc", f"-march={level}", "-mneeded", "-x", "c", "-", "-o", folder / level]
    subprocess.run(command, input=b"int main(void) { return 0; }", check=True)
    return folder / level


def test_an_ordinary_host_keeps_the_plain_cpu_and_so_its_counts(tmp_path):
    assert emulated_cpu(str(built_for("x86-64", tmp_path))) == X86_64.emulated_cpu


def test_a_level_that_cannot_be_emulated_is_refused(tmp_path):
    with pytest.raises(MachineError, match="need x86-64-v4"):
        emulated_cpu(str(built_for("x86-64-v4", tmp_path)))


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("host", "runs", "nested"),
    [(2, [True, False], "kvm"), pytest.param(3, [True, True], "tcg", marks=pytest.mark.extended)],
)
def test_both_guests_run_the_hosts_programs(tmp_path, monkeypatch, host, runs, nested):
    programs = {level: built_for(f"x86-64-v{level}", tmp_path) for level in (2, 3)}
    monkeypatch.setattr("netvet.vm.qemu.emulated_cpu", partial(emulated_cpu, str(programs[host])))
    linux = open_base(BASE, Progress())
    kernel = Builder(linux, load_config(X86_64), X86_64, Progress()).base()

    def starts(guest, program):
        guest.write("/tmp/program", program.read_bytes())
        guest.run("chmod", "+x", "/tmp/program")
        return guest.run("/tmp/program", check=False).status == 0

    with Hypervisor("qemu", "tcg").boot(kernel, tmp_path / "logs") as outer:
        tap = VhostTap(outer)
        tap.boot(kernel, queues=1, iommu=False, accel=None)
        with tap.guest:
            assert tap.guest.machine.accel == nested
            for guest in (outer, tap.guest):
                assert [starts(guest, program) for program in programs.values()] == runs
